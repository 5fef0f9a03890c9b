"""Makes the stack table of a profile."""

import os
from typing import NamedTuple

import numpy as np

from offperf.analysis.call_stacks import FrameTable, StackOptions, call_stacks, expand_locations
from offperf.analysis.stack_table import (
    UNKNOWN_BINARY,
    NamedBinary,
    NamedEvent,
    NamedFrames,
    NamedFunction,
    NamedThread,
    StackTable,
    Weights,
)
from offperf.model.columns import I32, I64, NO_ID, distinct_values, group_rows, take_runs
from offperf.model.errors import unknown_name
from offperf.model.runs import Runs
from offperf.model.strings import valid_text
from offperf.model.tables import AddressKind, CpuMode
from offperf.query.filters import Filters, select_samples
from offperf.resolve.profile import ResolvedProfile


class TableOptions(NamedTuple):
    filters: Filters = Filters()
    stacks: StackOptions = StackOptions()
    """`lines` also keeps the addresses of frames."""
    event: str | None = None
    """None means all of them."""


def stack_table(profile: ResolvedProfile, options: TableOptions) -> StackTable:
    """With one row of weights per sample; `Weights.summed` makes it smaller."""
    samples, rows = profile.samples, chosen_samples(profile, options)
    leaves = profile.stacks.of_sample[rows] if profile.has_stacks else np.full(len(rows), NO_ID, np.int32)
    sites = group_rows(leaves, samples.location[rows])
    runs, frame_table = _stacks(profile, leaves[sites.first_row], samples.location[rows[sites.first_row]], options)
    binaries, functions, function_of_frame = _functions(profile, frame_table)
    files, frames, frame_ids = _frames(profile, frame_table, function_of_frame, detailed=options.stacks.lines)
    stacks, stack_of_site = runs.mapped(frame_ids).distinct()
    events, event = _events(profile, rows)
    threads, thread = _threads(profile, rows)
    stack, counts = stack_of_site[sites.of_row], np.ones(len(rows), np.uint64)
    weights = Weights(event, thread, stack, samples.period[rows], counts, samples.time_ns[rows], samples.cpu[rows])
    features = profile.recording.features
    facts = {"host": features.hostname, "kernel": features.os_release, "arch": features.arch}
    facts = {name: valid_text(fact) for name, fact in facts.items() if fact}
    title = valid_text(os.path.basename(os.path.normpath(profile.recording.path)))
    return StackTable(title, facts, events, binaries, functions, files, threads, frames, stacks, weights)


def chosen_samples(profile: ResolvedProfile, options: TableOptions) -> I64:
    """The sample behind each row of the table's weights."""
    rows = select_samples(profile, options.filters)
    if options.event is None:
        return rows
    return rows[np.isin(profile.samples.event[rows], events_named(profile, options.event))]


def events_named(profile: ResolvedProfile, wanted: str) -> list[int]:
    """Modifiers may be left out: `cycles` finds `cycles:P`."""
    names = [event.name for event in profile.recording.events]
    found = [number for number, name in enumerate(names) if name == wanted]
    found = found or [number for number, name in enumerate(names) if name.startswith((f"{wanted}:", f"{wanted}/"))]
    if not found:
        raise unknown_name("event", wanted, names)
    return found


def _stacks(profile: ResolvedProfile, leaves: I32, sampled: I32, options: TableOptions) -> tuple[Runs, FrameTable]:
    """A chain may be missing or start elsewhere than its sample; the sampled location then goes in front of it."""
    own = expand_locations(profile, sampled, options.stacks)
    positions, starts = take_runs(own.starts, sampled)
    own_runs = Runs(starts, positions.astype(np.int32))
    if not profile.has_stacks:
        return own_runs, own
    starts, frame_ids, chained = call_stacks(profile, leaves, options.stacks)
    has_chain = np.flatnonzero(np.diff(starts))
    first, symbols = chained.location[frame_ids[starts[has_chain]]], profile.symbols
    lacks_leaf = np.ones(len(leaves), bool)
    lacks_leaf[has_chain] = (symbols.function_of(first) != symbols.function_of(sampled[has_chain])) | (
        symbols.binary_of(first) != symbols.binary_of(sampled[has_chain])
    )
    padded = Runs(np.append(own_runs.starts, own_runs.starts[-1]), own_runs.items)
    fronts = padded.take(np.where(lacks_leaf, np.arange(len(leaves)), len(leaves)))
    both = FrameTable._make(np.append(getattr(own, name), getattr(chained, name)) for name in FrameTable._fields)
    return fronts.followed_by(Runs(starts, frame_ids + np.int32(len(own.location)))), both


def _functions(profile: ResolvedProfile, frames: FrameTable) -> tuple[list[NamedBinary], list[NamedFunction], I32]:
    symbols = profile.symbols
    binary = symbols.binary_of(frames.location)
    used = group_rows(binary)
    binaries, named = distinct_values(_binary(profile, number) for number in binary[used.first_row].tolist())
    offset = np.where((frames.function < 0) & (binary >= 0), symbols.file_offset_of(frames.location), np.uint64(0))
    in_kernel = np.isin(profile.locations.cpu_mode[frames.location], (CpuMode.KERNEL, CpuMode.GUEST_KERNEL))
    columns = (frames.function, named[used.of_row], offset, in_kernel.view(np.uint8), frames.inlined.view(np.uint8))
    groups = group_rows(*columns)

    def describe(function: int, binary: int, offset: int, in_kernel: int, inlined: int) -> NamedFunction:
        unnamed = binaries[binary].name + f"+{offset:#x}" * (binaries[binary] != UNKNOWN_BINARY)
        name = symbols.functions[function].name if function >= 0 else unnamed
        return NamedFunction(valid_text(name), binary, bool(in_kernel), bool(inlined), function >= 0)

    functions, ids = distinct_values(map(describe, *(column[groups.first_row].tolist() for column in columns)))
    return binaries, functions, ids[groups.of_row]


def _binary(profile: ResolvedProfile, number: int) -> NamedBinary:
    if number < 0:
        return UNKNOWN_BINARY
    name, path = profile.symbols.binary_name(number), profile.symbols.binary_path(number)
    return NamedBinary(valid_text(name), valid_text(path), profile.binaries[number].build_id.hex())


def _frames(
    profile: ResolvedProfile, frames: FrameTable, function: I32, *, detailed: bool
) -> tuple[list[str], NamedFrames, I32]:
    offset = np.zeros(len(function), np.uint64)
    if detailed:
        is_return = profile.locations.kind[frames.location] == AddressKind.RETURN
        offset = profile.symbols.file_offset_of(frames.location) - is_return.astype(np.uint64)
    groups = group_rows(function, frames.file, frames.line, offset)
    first = groups.first_row
    used = np.unique(frames.file[frames.file >= 0])
    file = np.where(frames.file[first] < 0, NO_ID, np.searchsorted(used, frames.file[first])).astype(np.int32)
    files = [valid_text(profile.symbols.source_files[number]) for number in used.tolist()]
    return files, NamedFrames(function[first], file, frames.line[first], offset[first]), groups.of_row


def _events(profile: ResolvedProfile, rows: I64) -> tuple[list[NamedEvent], I32]:
    """Only those with samples."""
    recorded = profile.samples.event[rows]
    used = np.flatnonzero(np.bincount(recorded))
    events, ids = distinct_values(
        NamedEvent(valid_text(name), attr.is_clock)
        for name, attr, *_ in (profile.recording.events[number] for number in used.tolist())
    )
    return events, ids[np.searchsorted(used, recorded)]


def _threads(profile: ResolvedProfile, rows: I64) -> tuple[list[NamedThread], I32]:
    thread, comm = profile.samples.thread[rows], profile.comms.settled[profile.samples.comm[rows]]
    groups = group_rows(thread, comm)
    first = thread[groups.first_row]
    names = [valid_text(profile.comms.names[number]) for number in comm[groups.first_row].tolist()]
    threads = map(NamedThread, names, profile.threads.pid[first].tolist(), profile.threads.tid[first].tolist())
    return list(threads), groups.of_row
