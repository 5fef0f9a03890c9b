"""Who waited for the kernel's locks, and for how long."""

import re
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from offperf.analysis.spans.lengths import LengthCounter, Lengths
from offperf.analysis.spans.lock_callers import stacks_from_callers
from offperf.analysis.spans.reading import chosen_kinds, span_batches
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, U64, Mask, RowGrouper, group_rows, look_up
from offperf.model.errors import UsageError
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.tracepoints import kernel_names
from offperf.sources.spans.kernel import LOCKS
from offperf.sources.spans.pairing import Seen, SpanNames

_SECTION_MARKER = re.compile(r"__(?:start|stop|end|bss|init|per_cpu)_\w+|_(?:[se](?:data|text|inittext)|end)")
"""A kernel that lists no variables still lists these, and one of them is then the last name before any lock."""


class LockGrouping(Enum):
    CALLER = "caller"
    THREAD = "thread"
    ADDRESS = "address"


class LockChoice(NamedTuple):
    grouping: LockGrouping = LockGrouping.CALLER
    types: Sequence[str] = ()
    """Such as `rwsem:R`, or `rwsem` for both its modes."""
    locks: Sequence[str] = ()
    """Addresses in hex, or the names of global locks."""
    functions: Sequence[str] = ()
    """A stack must have a function whose name contains one of these."""
    depth: int = 1
    """How many frames of a caller's stack are named."""


class LockRow(NamedTuple):
    lengths: Lengths
    number: int
    """The thread's id or the lock's address."""
    name: str
    """The caller with its offset, the thread's name or the lock's."""
    type: str
    stack: list[tuple[int, str]]
    """For a caller, that of its first wait, from the caller outwards: addresses and their names."""


def lock_contention(profile: ResolvedProfile, query: Query, choice: LockChoice) -> list[LockRow]:
    kinds = chosen_kinds(profile, [LOCKS.name])
    stacks = choice.grouping is LockGrouping.CALLER or bool(choice.functions)
    if stacks and not profile.has_stacks:
        remedy = f"Use -t or -l, or record with: perf record {LOCKS.record_with}"
        raise UsageError("callers need stacks, which were not recorded", path=profile.recording.path, remedy=remedy)
    names, lengths, grouper = SpanNames(), LengthCounter(), RowGrouper()
    firsts, partial = [], 0
    for waits in span_batches(profile, query, kinds, names, stacks=stacks):
        is_whole = waits.extra["seen"] == Seen.WHOLE
        partial += waits.size - int(is_whole.sum())
        waits = waits.take(is_whole)
        waits = waits.take(_are_chosen(profile, waits, names, choice))
        if choice.grouping is LockGrouping.CALLER:
            waits = waits._replace(stack=stacks_from_callers(profile, waits, names))
            groups = grouper.add(_sites(profile, waits.stack), waits.extra["name"])
        elif choice.grouping is LockGrouping.THREAD:
            groups = grouper.add(profile.threads.tid[waits.thread])
        else:
            groups = grouper.add(waits.extra["subject"])
        firsts.append(waits.take(groups.first_row))
        lengths.add(groups.of_row, waits.period)
    if partial:
        message = f"{partial} waits are left out, since only their start or only their end was recorded"
        profile.diagnostics.add("partial-spans", message, path=profile.recording.path, warn=False)
    first = SampleBatch.joined(firsts)
    return [_row(profile, first.take(slice(n, n + 1)), own, names, choice) for n, own in lengths.by_group().items()]


def _are_chosen(profile: ResolvedProfile, waits: SampleBatch, names: SpanNames, choice: LockChoice) -> Mask:
    chosen = np.ones(waits.size, bool)
    if choice.types:
        of_name = [row.name in choice.types or row.name.partition(":")[0] in choice.types for row in names.rows]
        chosen &= np.array(of_name)[waits.extra["name"]]
    if choice.locks and waits.size:
        locks = group_rows(waits.extra["subject"])
        addresses = waits.extra["subject"][locks.first_row]
        wanted = {*choice.locks, *(text.lower().removeprefix("0x") for text in choice.locks)}
        known = zip(addresses.tolist(), _lock_names(profile, waits.epoch.item(-1), addresses), strict=True)
        chosen &= np.array([f"{address:x}" in wanted or name in wanted for address, name in known])[locks.of_row]
    if choice.functions:
        tree, stacks = profile.stacks.only(waits.stack)
        functions = profile.symbols.function_of(tree.frame)
        matches = profile.symbols.functions_named(lambda name: any(part in name for part in choice.functions))
        chosen &= look_up(tree.nearest(matches[functions]), stacks) >= 0
    return chosen


def _sites(profile: ResolvedProfile, stacks: I32) -> U64:
    return look_up(profile.locations.runtime_addr, look_up(profile.stacks.frame, stacks), 0)


def _lock_names(profile: ResolvedProfile, epoch: int, addresses: U64) -> list[str]:
    names = (found[0] if found else "" for found in kernel_names(profile, epoch, addresses))
    return ["" if _SECTION_MARKER.fullmatch(name) else name for name in names]


def _row(
    profile: ResolvedProfile, wait: SampleBatch, lengths: Lengths, names: SpanNames, choice: LockChoice
) -> LockRow:
    lock_type = names.rows[wait.extra["name"].item()].name
    if choice.grouping is LockGrouping.THREAD:
        tid = profile.threads.tid[wait.thread]
        return LockRow(lengths, tid.item(), profile.comms[profile.timeline.names.last_comms(tid).item()], "", [])
    if choice.grouping is LockGrouping.ADDRESS:
        address = wait.extra["subject"]
        name = _lock_names(profile, wait.epoch.item(), address)[0]
        return LockRow(lengths, address.item(), name, lock_type.partition(":")[0], [])
    symbols, locations = profile.symbols, profile.stacks.flatten(wait.stack)[1][: max(choice.depth, 1)]
    columns = (profile.locations.runtime_addr[locations], symbols.function_of(locations))
    stack = [
        (address, f"{symbols.functions[function].name}+{offset:#x}" if function >= 0 else f"{address:#x}")
        for address, function, offset in zip(
            *(column.tolist() for column in columns), symbols.symbol_offset_of(locations).tolist(), strict=True
        )
    ]
    return LockRow(lengths, 0, stack[0][1] if stack else "Unknown", lock_type, stack)
