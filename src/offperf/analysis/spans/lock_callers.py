"""Finds the function that took a lock, under the frames of the lock itself.

A fixed number of frames cannot be skipped, since how many of them are inlined differs by lock and by kernel.
"""

import re

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID, group_rows
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.spans.kernel import LOCKS, SPINNING_LOCKS
from offperf.sources.spans.pairing import SpanNames

_SPINNING = r"""
    \w*trace\w*_contention_begin | (?:native_|pv_|resilient_)?queued_(?:spin|read|write)_lock\w*
    | (?:do_)?raw_(?:res_)?(?:spin|spin_rq|read|write)_(?:try)?lock\w* | spin_lock\w*
"""
_SLEEPING = r"""
    (?:ww_|rt_)?mutex_(?:\w+_)?(?:slow|try)?lock\w* | rt_(?:spin|read|write)_lock\w* | rtlock_\w+ | rwbase_\w+
    | rwsem_\w+ | percpu_(?:down|rwsem)_\w+ | mmap_(?:read|write)_lock\w*
    | down(?:_read|_write)?(?:_(?:common|interruptible|killable|timeout|nested|nest_lock|non_owner))*
"""
# A sleeping lock guards its list of waiters with a spinning one, whose caller is then the sleeping lock's own code.
_PART_OF_A_SPINNING_LOCK = re.compile(rf"_*(?:{_SPINNING})(?:\..*)?", re.VERBOSE)
_PART_OF_A_SLEEPING_LOCK = re.compile(rf"_*(?:{_SPINNING}|{_SLEEPING})(?:\..*)?", re.VERBOSE)


def stacks_from_callers(profile: ResolvedProfile, spans: SampleBatch, names: SpanNames) -> I32:
    """Each wait's stack from the function that took the lock outwards; -1 if not known, and for other spans."""
    stacks = np.full(spans.size, NO_ID, np.int32)
    for spins, own_frames in ((True, _PART_OF_A_SPINNING_LOCK), (False, _PART_OF_A_SLEEPING_LOCK)):
        is_such = [kind == LOCKS.name and (name in SPINNING_LOCKS) == spins for kind, name in names.rows]
        rows = np.array(is_such, bool)[spans.extra["name"]]
        stacks[rows] = _without_inner_frames(profile, spans.stack[rows], own_frames)
    return stacks


def _without_inner_frames(profile: ResolvedProfile, stacks: I32, pattern: re.Pattern[str]) -> I32:
    distinct, tree, symbols = group_rows(stacks), profile.stacks, profile.symbols
    nodes = stacks[distinct.first_row]
    inside = np.flatnonzero(nodes >= 0)
    # Without the kernel's symbols, the lock's own frames cannot be told from its caller.
    nodes[inside[symbols.function_of(tree.frame[nodes[inside]]) < 0]] = NO_ID
    inside = np.flatnonzero(nodes >= 0)
    while len(inside):
        functions = symbols.function_of(tree.frame[nodes[inside]])
        inside = inside[symbols.functions_named(lambda name: bool(pattern.fullmatch(name)))[functions]]
        nodes[inside] = tree.parent[nodes[inside]]
        inside = inside[nodes[inside] >= 0]
    return nodes[distinct.of_row]
