"""Makes an aggregate go by names alone, as exports, the page and merged profiles need it.

The result refers to no recording or file, so it can be pickled and merged, and its text is valid Unicode.
"""

import os

import numpy as np

from offperf.model.aggregate import Aggregate
from offperf.model.catalog import UNKNOWN_BINARY, Catalog, EventName, Frames, ThreadName
from offperf.model.columns import I32, NO_ID, U16, distinct_ids, distinct_values, group_rows, sorted_distinct
from offperf.model.strings import valid_text
from offperf.model.tables import AddressKind, Binary, CpuMode, Function
from offperf.query.events import names_across_cores
from offperf.resolve.profile import ResolvedProfile


def by_name(
    profile: ResolvedProfile, found: Aggregate, *, detailed: bool = False, join_cores: bool = True
) -> Aggregate:
    """Unless `detailed`, a function has one frame, with no line or address. The rows keep the profile's locations.

    With `join_cores`, an event that was recorded on several types of core is one event.
    """
    catalog, rows, features = Catalog(), found.rows, profile.recording.features
    catalog.title = valid_text(os.path.basename(os.path.normpath(profile.recording.path)))
    facts = {"host": features.hostname, "kernel": features.os_release, "arch": features.arch}
    catalog.facts = {name: valid_text(fact) for name, fact in facts.items() if fact}
    tree, stacks = found.tree.only(rows.stack)
    used = distinct_ids(np.append(tree.frame, found.own_frame), len(found.catalog.frames))
    new_frame = np.full(len(found.catalog.frames), NO_ID, np.int32)
    new_frame[used] = _add_frames(catalog, profile, found.catalog.frames, used, detailed=detailed)
    tree, stacks = tree.relabelled(stacks, new_frame)
    event = _add_events(catalog, profile, rows.event, join_cores=join_cores)
    rows = rows._replace(stack=stacks, event=event, thread=_add_threads(catalog, profile, rows.thread))
    return Aggregate(catalog, tree, rows._replace(records=None, side=None), new_frame[found.own_frame])


def _add_frames(catalog: Catalog, profile: ResolvedProfile, frames: Frames, used: I32, *, detailed: bool) -> I32:
    location, inlined = frames.location[used], frames.inlined[used]
    both = np.append(frames.function[used], frames.symbol[used])
    function, symbol = np.split(_add_functions(catalog, profile, np.tile(location, 2), both), 2)
    file, offset = frames.file[used], np.zeros(len(used), np.uint64)
    if detailed:
        is_return = profile.locations.kind[location] == AddressKind.RETURN
        offset = profile.symbols.file_offset_of(location) - is_return.astype(np.uint64)
    files = sorted_distinct(file[file >= 0])
    catalog.source_files = [valid_text(profile.symbols.source_files[number]) for number in files.tolist()]
    file = np.where(file < 0, NO_ID, np.searchsorted(files, file)).astype(np.int32)
    columns = (function, symbol, inlined, file, frames.line[used], offset)
    alike = group_rows(*columns)
    catalog.frames.extend_by([np.full(alike.size, NO_ID), *(column[alike.first_row] for column in columns)])
    return alike.of_row


def _add_functions(catalog: Catalog, profile: ResolvedProfile, location: I32, function: I32) -> I32:
    """Code with no symbol is named after its binary and offset. Addresses in no binary are one function."""
    symbols = profile.symbols
    binary = symbols.binary_of(location)
    used = group_rows(binary)
    catalog.binaries, named = distinct_values(_binary(profile, number) for number in binary[used.first_row].tolist())
    offset = np.where((function < 0) & (binary >= 0), symbols.file_offset_of(location), np.uint64(0))
    in_kernel = np.isin(profile.locations.cpu_mode[location], (CpuMode.KERNEL, CpuMode.GUEST_KERNEL))
    columns = (function, named[used.of_row], offset, in_kernel)
    groups = group_rows(*columns)

    def describe(number: int, binary: int, offset: int, in_kernel: bool) -> Function:
        if number >= 0:
            known = symbols.functions[number]
            return Function(valid_text(known.name), binary, inlined=known.inlined, in_kernel=in_kernel)
        owner = catalog.binaries[binary]
        name = owner.name if owner == UNKNOWN_BINARY else f"{owner.name}+{offset:#x}"
        return Function(name, binary, in_kernel=in_kernel, resolved=False)

    catalog.functions, ids = distinct_values(map(describe, *(column[groups.first_row].tolist() for column in columns)))
    return ids[groups.of_row]


def _binary(profile: ResolvedProfile, number: int) -> Binary:
    if number < 0:
        return UNKNOWN_BINARY
    binary = profile.binaries[number]
    return Binary(binary.kind, valid_text(binary.path), valid_text(binary.name), binary.build_id)


def _add_events(catalog: Catalog, profile: ResolvedProfile, recorded: U16, *, join_cores: bool) -> U16:
    """Only those with samples."""
    events = profile.recording.events
    used = distinct_ids(recorded, len(events))
    names = [valid_text(events[number].name) for number in used.tolist()]
    is_clock = (events[number].attr.is_clock or events[number].is_bpf_wait for number in used.tolist())
    catalog.events, ids = distinct_values(map(EventName, names_across_cores(names) if join_cores else names, is_clock))
    return ids.astype(np.uint16)[np.searchsorted(used, recorded)]


def _add_threads(catalog: Catalog, profile: ResolvedProfile, thread: I32) -> I32:
    used, threads = group_rows(thread), profile.threads
    first = thread[used.first_row]
    comms = (valid_text(profile.comms[comm]) for comm in profile.timeline.names.settled_comms()[first].tolist())
    names, ids = distinct_values(map(ThreadName, comms, threads.pid[first].tolist(), threads.tid[first].tolist()))
    catalog.set_threads(names)
    return ids[used.of_row]
