"""Turns the code that jitdump files log into mappings, as `perf inject --jit` would, and keeps such code in sight."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from offperf.model.columns import NO_ID, U64, U64_MASK
from offperf.model.errors import SymbolFileError
from offperf.model.tables import Binary, BinaryKind
from offperf.objfile.jitdump import Jitdump
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import RecordType
from offperf.resolve.files.locator import Locator
from offperf.resolve.files.places import DELETED_SUFFIX
from offperf.resolve.files.search import Place, Role
from offperf.resolve.jit.images import holds_jitdump, parsed_jitdump
from offperf.resolve.timeline.mapping_log import COPY, Change, MappingLog

_DUMP = re.compile(r"(.*/)?jit-\d+\.dump( \(deleted\))?", re.DOTALL)
_INJECTED = re.compile(r"jitted-\d+-\d+\.so")
_CLOCK_MONOTONIC = 1
_PLAUSIBLE_WAIT_NS = 3600 * 10**9


def add_jit_code(log: MappingLog, locator: Locator, sample_times: U64) -> None:
    binaries = log.binaries
    markers = {number for number, binary in enumerate(binaries) if _DUMP.fullmatch(binary.path)}
    objects = {number for number, binary in enumerate(binaries) if _INJECTED.fullmatch(binary.name)}
    injected = {change.space for change in log.changes if change.binary in objects}
    # A JIT compiler maps its dump, so that the recording names it.
    marker_of_pid = {change.space: change for change in reversed(log.changes) if change.binary in markers}
    bound = {pid: place for pid, place in locator.places.jit_files if holds_jitdump(place)}
    dumps = set()
    born = {change.space: change.position for change in log.changes if change.action == COPY}
    for pid in sorted((marker_of_pid.keys() - injected) | bound.keys()):
        marker = marker_of_pid.get(pid)
        path = binaries[marker.binary].path.removesuffix(DELETED_SUFFIX) if marker else f"/tmp/jit-{pid}.dump"
        binary = Binary(BinaryKind.JIT, path, path.rpartition("/")[2], pid=pid)
        if dump := _read_dump(binary, locator, bound.get(pid)):
            dumps.add(binary)
            times = _load_times(log.recording, binary, dump, marker)
            positions = np.searchsorted(np.maximum.accumulate(sample_times), np.array(times, np.uint64))
            positions = positions.clip(marker.position if marker else born.get(pid, 0))
            for load, time_ns, position in zip(dump.loads, times, positions.tolist(), strict=True):
                log.map_at((NO_ID, position, time_ns), pid, load.runtime_addr, load.size, load.file_offset, binary)
    if pids := injected | {binary.pid for binary in dumps}:
        log.changes = list(_beneath_jit_code(log, pids, dumps))


def _read_dump(binary: Binary, locator: Locator, bound: Place | None) -> Jitdump | None:
    search, places = locator.search(binary), locator.places
    for place in [bound] if bound else places.recorded_or_named(binary.path):
        if (data := search.read(place)) is None:
            continue
        try:
            dump = parsed_jitdump(locator, place, data)
        except SymbolFileError as error:
            search.note_damage(place.shown, error)
            continue
        search.use(Role.JITDUMP, place, data, asked_as=binary.path)
        if dump.whole_bytes < len(data):
            problem = f"it is cut short or damaged at offset {dump.whole_bytes:#x}; the code logged before that is used"
            locator.diagnostics.add("jitdump-cut", problem, path=place.shown)
        return dump
    locator.diagnostics.add(
        "jitdump-missing",
        f"the jitdump of process {binary.pid} is missing or unreadable",
        path=binary.path,
        remedy=f"Copy it from the recorded machine and pass --jit-map {binary.pid}=FILE.",
        warn=False,
    )
    return None


def _load_times(recording: Recording, binary: Binary, dump: Jitdump, marker: Change | None) -> list[int]:
    times = _exact_times(recording, dump)
    if times is None:
        times = _estimated_times(dump, marker)
        if any(times):
            recording.diagnostics.add(
                "jitdump-clock",
                "its clock is not the recording's, so where code addresses were reused the names are estimates",
                path=binary.path,
                remedy="Record with -k mono.",
            )
    return times


def _exact_times(recording: Recording, dump: Jitdump) -> list[int] | None:
    if not dump.counts_cycles:
        attrs = [event.attr for event in recording.events]
        same_clock = all(attr.flag("use_clockid") and attr.clockid == _CLOCK_MONOTONIC for attr in attrs)
        return [load.timestamp for load in dump.loads] if same_clock else None
    for _, record in recording.side_records(RecordType.TIME_CONV):
        with suppress(ShortData):
            shift, multiplier, zero = record.reader().words(3)
            return [(zero + (load.timestamp * multiplier >> shift % 64)) & U64_MASK for load in dump.loads]
    return None


def _estimated_times(dump: Jitdump, marker: Change | None) -> list[int]:
    """The first code at an address has it from the start. For later code, the dump began when it was mapped."""
    first = min((load.timestamp for load in dump.loads), default=0)
    began = dump.created if 0 <= first - dump.created < _PLAUSIBLE_WAIT_NS else first  # V8 puts the date there.
    mapped = marker.time_ns if marker and not dump.counts_cycles else 0
    taken, times = _Ranges(), []
    for load in dump.loads:
        span = (load.runtime_addr, load.runtime_addr + load.size)
        unused = list(taken.gaps(*span)) == [span]
        times.append(0 if unused else min(mapped + load.timestamp - began, U64_MASK) if mapped else 1)
        taken.add(*span)
    return times


def _beneath_jit_code(log: MappingLog, pids: set[int], dumps: set[Binary]) -> Iterator[Change]:
    """Runtimes map and reprotect whole code areas again and again; that must not hide the functions in them."""
    binaries, code_of_pid = log.binaries, {pid: _Ranges() for pid in pids}
    is_object = [binary in dumps or bool(_INJECTED.fullmatch(binary.name)) for binary in binaries]
    for change in log.ordered_changes():
        code = code_of_pid.get(change.space)
        if code is not None and change.action == COPY:
            code_of_pid[change.space] = _Ranges()
        if code is None or change.binary == NO_ID:
            yield change
            continue
        kind = binaries[change.binary].kind
        if kind in (BinaryKind.JIT, BinaryKind.ANONYMOUS) and not is_object[change.binary]:
            yield from (change._replace(start=start, end=end) for start, end in code.gaps(change.start, change.end))
        else:
            yield change
        if kind is BinaryKind.JIT or is_object[change.binary]:
            code.add(change.start, change.end)
        elif kind is not BinaryKind.ANONYMOUS:
            code.remove(change.start, change.end)


class _Ranges:
    """A set of addresses. Its bounds ascend, and each at an even place starts a range."""

    def __init__(self) -> None:
        self._bounds: list[int] = []

    def add(self, start: int, end: int) -> None:
        self._set(start, end, 0)

    def remove(self, start: int, end: int) -> None:
        self._set(start, end, 1)

    def gaps(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        first, last = bisect_right(self._bounds, start), bisect_left(self._bounds, end)
        cuts = [start, *self._bounds[first:last], end][first % 2 :]
        return zip(cuts[::2], cuts[1::2], strict=False)

    def _set(self, start: int, end: int, parity: int) -> None:
        if start < end:
            first, last = bisect_left(self._bounds, start), bisect_right(self._bounds, end)
            self._bounds[first:last] = [start] * (first % 2 == parity) + [end] * (last % 2 == parity)
