"""Every call of every function, from the branches of an Intel PT trace.

The decoder knows how many calls each thread has open, even after a longjmp. A span's subject is that level with its
function, so that a return can end all that lie above the level it leads to. A jump to the start of another function is
a call too, within the level of its caller, and ends with it.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID, U64, GrowingTable, Mask, RowGrouper
from offperf.model.traces import BranchFlag
from offperf.perfdata.attr import SampleField
from offperf.perfdata.aux_trace import TraceKind, trace_kind
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.choice import SourceOptions, with_chosen_source
from offperf.sources.spans.kind import SpanKind, task_of
from offperf.sources.spans.pairing import Pairer, Role, SpanNames, as_edges
from offperf.sources.traces.itrace import Itrace

FUNCTIONS = SpanKind("function", "-e intel_pt/cyc/u", lambda _: {})

_EVERY_BRANCH = Itrace(branches=True, errors=True, is_for_listing=True)
_LEVEL_SHIFT = np.uint64(32)
_FROM_OUTSIDE = np.uint64(0xFFFFFFFF)
"""In a subject, for a function whose caller was not traced: a signal handler, or one behind an address filter."""
_COLD_PART = re.compile(r"\.cold(?:\.\d+)?$")
_BINDER = re.compile(r"\.plt$|_dl_runtime_resolve")
"""It ends when it jumps on, since the function that it has found is no part of its work."""


def has_traced_calls(profile: ResolvedProfile) -> bool:
    return trace_kind(profile.recorded.recording) == TraceKind.INTEL_PT


def with_every_branch(profile: ResolvedProfile) -> ResolvedProfile:
    return with_chosen_source(profile, None, SourceOptions(itrace=_EVERY_BRANCH))


def has_timed_calls(profile: ResolvedProfile) -> bool:
    events = with_every_branch(profile).recording.events
    return any(event.attr.is_branch_trace and event.attr.has(SampleField.TIME) for event in events)


def traced_calls(profile: ResolvedProfile, names: SpanNames, *, stacks: bool, announce: bool) -> Iterator[SampleBatch]:
    """One pass. A span's location is the start of its function, and its stack is the calls that it lies within."""

    def below(callers: I32, locations: I32) -> I32:
        return profile.add_stacks(callers, np.arange(len(locations) + 1), locations)

    traced = with_every_branch(profile)
    if not has_timed_calls(profile):
        message = "its trace has no usable timestamps, so calls are counted but not timed"
        profile.diagnostics.add("trace-timeless", message, path=profile.recording.path, remedy="Record with tsc=1.")
    edges, pairer, last_ns = _Edges(traced, names), Pairer(announces=announce, stacker=below if stacks else None), 0
    for batch in traced.batches():
        if (decoded := batch.take(batch.event >= len(profile.recorded.recording.events))).size:
            last_ns = max(last_ns, int(decoded.time_ns.max()))
            yield pairer.add(edges.of(decoded._replace(records=None, side=None)))
    yield pairer.finish(last_ns)


class _LastBranches(GrowingTable):
    depth: I32
    flags: I32
    location: I32


class _Targets(GrowingTable):
    name: I32


class _Functions(GrowingTable):
    is_whole: Mask
    """False for a part that the compiler has moved out of a function, and which is therefore not called."""
    binder: I32
    """Its name, if it binds other functions on their first call; otherwise -1."""


class _Edges:
    def __init__(self, profile: ResolvedProfile, names: SpanNames) -> None:
        self._profile, self._names = profile, names
        self._is_branch = np.array([event.attr.is_branch_trace for event in profile.recording.events])
        self._tasks, self._last = RowGrouper(), _LastBranches(depth="i4", flags="i4", location="i4")
        self._known_targets, self._targets = RowGrouper(), _Targets(name="i4")
        self._functions = _Functions(is_whole="?", binder="i4")
        self._functions.extend(1, binder=NO_ID)

    def of(self, rows: SampleBatch) -> SampleBatch:
        """The rows are branches and errors."""
        profile, task, depth = self._profile, task_of(self._profile, rows), rows.extra["depth"]
        is_error = ~self._is_branch[rows.event]
        flags = np.where(is_error, 0, rows.extra["flags"]).astype(np.int32)
        depth_before, flags_before, left_from = self._before(task, depth=depth, flags=flags, location=rows.location)
        target = profile.locate(rows, rows.extra["addr"])

        def having(flag: BranchFlag, of: I32 = flags) -> Mask:
            return (of & flag.value).astype(bool)

        is_return, is_begin, is_lower = having(BranchFlag.RETURN), having(BranchFlag.TRACE_BEGIN), depth < depth_before
        had_called = having(BranchFlag.CALL, flags_before)
        had_called &= ~having(BranchFlag.SYSCALL | BranchFlag.ASYNC, flags_before)
        comes_back = is_lower & (is_return | (is_begin & had_called))
        is_lost = is_error | (is_lower & ~comes_back)
        goes_outside = is_return & (depth == depth_before)
        function, source_function = self._functions_at(target), self._functions_at(rows.location)
        at_start = self._functions.is_whole[function + 1] & (profile.symbols.symbol_offset_of(target) == 0)
        goes_elsewhere = (function != source_function) | (function < 0)
        is_call = having(BranchFlag.CALL) & (depth > depth_before) & (at_start | goes_elsewhere)
        # An interrupt may have come at a function's first instruction, and going on there is no second call.
        is_entry = is_begin & at_start & (target != left_from) & ~comes_back
        is_jump = at_start & goes_elsewhere & ~goes_outside & ~is_error
        is_jump &= ~having(BranchFlag.CALL | BranchFlag.TRACE_BEGIN | BranchFlag.INTERRUPT | BranchFlag.SYSCALL)

        starts = np.flatnonzero(is_call | is_entry | is_jump)
        name = np.zeros(rows.size, np.int32)
        name[starts] = self._name_ids(target[starts])
        binder = self._functions.binder[source_function + 1]
        level = depth.astype(np.uint64) << _LEVEL_SHIFT
        own = level | np.where(is_entry, _FROM_OUTSIDE, name.astype(np.uint64))
        # In the order in which they happen at one branch.
        steps: list[tuple[Mask, Role, U64]] = [
            (is_lost, Role.BREAK, level),
            (comes_back, Role.END_FROM, level + (np.uint64(1) << _LEVEL_SHIFT)),
            (goes_outside & (depth == 0), Role.END_FROM, level),
            (goes_outside & (depth > 0), Role.END_IF_OPEN, level | _FROM_OUTSIDE),
            (is_jump & (binder >= 0), Role.END_IF_OPEN, level | binder.astype(np.uint32)),
            # Functions that jump to each other in a ring would otherwise pile up.
            (is_jump, Role.END_IF_OPEN, own),
            (is_call | is_entry | is_jump, Role.START, own),
        ]
        chosen = [np.flatnonzero(mask) for mask, _, _ in steps]
        order = np.argsort(at := np.concatenate(chosen), kind="stable")
        role = np.repeat([role for _, role, _ in steps], list(map(len, chosen)))[order]
        subject = np.concatenate([subjects[own] for (_, _, subjects), own in zip(steps, chosen, strict=True)])[order]
        at = at[order]
        # The recording's own events do not include the decoded ones.
        edges = rows._replace(location=target, event=np.zeros(rows.size, np.uint16), extra={}).take(at)
        return as_edges(edges, role, task[at], name[at], subject)

    def _before(self, task: NDArray[Any], **columns: I32) -> list[I32]:
        """For each column, its value at the branch before in the same thread."""
        lane, new = self._tasks.add(task)
        self._last.extend(len(new), location=NO_ID)
        order = np.argsort(lane, kind="stable")
        firsts = np.flatnonzero(np.diff(lane[order], prepend=-1))
        lanes, lasts, earlier = lane[order[firsts]], order[np.append(firsts[1:], len(lane)) - 1], np.empty_like(order)
        earlier[order] = np.roll(order, 1)
        found = [column[earlier] for column in columns.values()]
        for (name, column), before in zip(columns.items(), found, strict=True):
            kept = getattr(self._last, name)
            before[order[firsts]], kept[lanes] = kept[lanes], column[lasts]
        return found

    def _functions_at(self, locations: I32) -> I32:
        """Also describes any new ones in `_functions`, which has each in the row after its id."""
        ids = self._profile.symbols.function_of(locations)
        new = [function.name for function in self._profile.symbols.functions[len(self._functions) - 1 :]]
        binder = [self._names.id_of(FUNCTIONS.name, name) if _BINDER.match(name) else NO_ID for name in new]
        self._functions.extend(len(new), is_whole=[not _COLD_PART.search(name) for name in new], binder=binder)
        return ids

    def _name_ids(self, targets: I32) -> I32:
        symbols, (ids, new) = self._profile.symbols, self._known_targets.add(targets)

        def spell(function: int, offset: int, binary: int, file_offset: int) -> str:
            if function >= 0:
                return symbols.functions[function].name + (f"+{offset:#x}" if offset else "")
            return f"{symbols.binary_name(binary)}+{file_offset:#x}" if binary >= 0 else "[unknown]"

        columns = (symbols.function_of, symbols.symbol_offset_of, symbols.binary_of, symbols.file_offset_of)
        self._targets.extend_by([self._names.ids_of(FUNCTIONS.name, spell, *(of(targets[new]) for of in columns))])
        return self._targets.name[ids]
