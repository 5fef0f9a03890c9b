"""Turns the code that jitdump files log into mappings, as `perf inject --jit` would, and keeps such code in sight."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from offperf.model.columns import NO_ID, U64_MASK
from offperf.model.tables import Binary, BinaryKind
from offperf.objfile.jitdump import Jitdump
from offperf.perfdata.chunks import Chunk
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import RecordType
from offperf.resolve.files.locator import Locator
from offperf.resolve.files.places import DELETED_SUFFIX, shared_tail
from offperf.resolve.files.search import Place
from offperf.resolve.mapping_log import CHANGE_COLUMNS, COPY, MAP, MappingLog, SpaceChange, SpaceChanges

_DUMP = re.compile(r"(.*/)?jit-\d+\.dump( \(deleted\))?", re.DOTALL)
_INJECTED = re.compile(r"jitted-\d+-\d+\.so")
_CLOCK_MONOTONIC = 1
_PLAUSIBLE_WAIT_NS = 3600 * 10**9


class _Loads:
    """The code of one jitdump, in time order, and how much of it has been mapped."""

    def __init__(self, pid: int, binary: int, dump: Jitdump, times: list[int]) -> None:
        rows = [
            SpaceChange(0, 0, time_ns, MAP, pid, at, min(at + load.size, U64_MASK), NO_ID, load.file_offset, binary)
            for load, time_ns in zip(dump.loads, times, strict=True)
            for at in [load.runtime_addr]
        ]
        self._changes = np.array(sorted(rows, key=lambda change: change.time_ns), CHANGE_COLUMNS)
        self.begin_after(None)

    def begin_after(self, change: SpaceChange | None) -> None:
        self._done = 0
        self._earliest = (change.place + 1, change.position) if change else (0, 0)

    def due_in(self, chunk: Chunk, until_ns: int) -> SpaceChanges:
        """Each takes effect before the first sample, and among the side records, that its time calls for."""
        side = chunk.side
        sample_times, side_times = np.maximum.accumulate(chunk.samples["time_ns"]), np.maximum.accumulate(side.time_ns)
        latest = max(sample_times[-1:].max(initial=until_ns), side_times[-1:].max(initial=until_ns))
        due = self._changes[self._done : np.searchsorted(self._changes["time_ns"], latest, "right")].copy()
        self._done += len(due)
        position = np.maximum(chunk.first_sample + np.searchsorted(sample_times, due["time_ns"]), self._earliest[1])
        bounds = (np.searchsorted(side.position, position, end) for end in ("left", "right"))
        records_before = chunk.first_side_record + np.searchsorted(side_times, due["time_ns"], "right").clip(*bounds)
        due["place"], due["position"] = np.maximum(2 * records_before, self._earliest[0]), position
        return due


class JitCode:
    """Adds a mapping for each function in a process's jitdumps, at the time when it was compiled."""

    def __init__(self, recording: Recording, log: MappingLog, locator: Locator) -> None:
        self._recording = recording
        self._log = log
        self._files = locator.jit_files
        self._bound = self._files.bound_dumps()
        self._loads: dict[int, dict[str | Place, _Loads | None]] = {
            pid: dict.fromkeys(places) for pid, places in self._bound.items()
        }
        """Each process's dumps, by recorded path or, until a mapping names one, by place. None if it is not read."""
        self._injected: set[int] = set()
        self._forks: dict[int, SpaceChange] = {}
        self._code_of_pid: dict[int, _AddressSet] = {}
        self._markers: set[int] = set()
        self._objects: set[int] = set()
        """The binaries that hold JIT code: dumps, and what perf inject made of them."""
        self._known_binaries = 0

    def add_to(self, changes: SpaceChanges, chunk: Chunk, until_ns: int = 0) -> SpaceChanges:
        """A chunk's changes, with the code that was compiled meanwhile, or up to a later time."""
        self._sort_new_binaries()
        is_news = np.isin(changes["binary"], [*self._markers, *self._objects])
        is_news |= (changes["action"] == COPY) & np.isin(changes["space"], [*self._bound])
        for change in map(SpaceChange._make, changes[is_news].tolist()):
            self._follow(change)
        self._read_unnamed_dumps()
        every_dump = (loads for dumps in self._loads.values() for loads in dumps.values() if loads)
        due = [self._log.numbered(loads.due_in(chunk, until_ns)) for loads in every_dump]
        changes = np.concatenate([changes, *due])
        is_concerned = np.isin(changes["space"], [*self._loads])
        concerned = changes[is_concerned][np.lexsort([changes[name][is_concerned] for name in ("position", "place")])]
        beneath = self._beneath_jit_code(map(SpaceChange._make, concerned.tolist()))
        return np.concatenate([changes[~is_concerned], np.array(list(beneath), CHANGE_COLUMNS)])

    def _sort_new_binaries(self) -> None:
        for number, binary in enumerate(self._log.binaries[self._known_binaries :], self._known_binaries):
            if _DUMP.fullmatch(binary.path) and binary.kind is not BinaryKind.JIT:
                self._markers.add(number)
            elif _INJECTED.fullmatch(binary.name):
                self._objects.add(number)
        self._known_binaries = len(self._log.binaries)

    def _follow(self, change: SpaceChange) -> None:
        pid, dumps = change.space, self._loads.setdefault(change.space, {})
        if change.binary in self._objects and pid not in self._bound:
            self._injected.add(pid)
            dumps.clear()
        elif change.binary in self._markers and pid not in self._injected:
            # A JIT compiler maps its dump, so that the recording names it.
            path = self._log.binaries[change.binary].path.removesuffix(DELETED_SUFFIX)
            if path not in dumps:
                unnamed = [key for key in dumps if isinstance(key, Place)]
                bound = max(unnamed, key=lambda place: shared_tail(path, place.path), default=None)
                dumps.pop(bound or path, None)
                dumps[path] = self._read_loads(pid, path, bound, change)
            elif pid in self._bound and (loads := dumps[path]):
                loads.begin_after(change)
        elif change.action == COPY:
            self._forks[pid] = change
            for loads in filter(None, dumps.values()):
                loads.begin_after(change)

    def _read_unnamed_dumps(self) -> None:
        """Those that were given for a process, and that no mapping has named so far."""
        for pid, places in self._bound.items():
            dumps = self._loads[pid]
            for number, place in enumerate(places):
                if place in dumps and dumps[place] is None:
                    # Each needs a path of its own, or they would be one binary.
                    path = f"/tmp/{number}/jit-{pid}.dump" if number else f"/tmp/jit-{pid}.dump"
                    if loads := self._read_loads(pid, path, place, None):
                        loads.begin_after(self._forks.get(pid))
                    dumps[place] = loads

    def _read_loads(self, pid: int, path: str, bound: Place | None, marker: SpaceChange | None) -> _Loads | None:
        binary = Binary(BinaryKind.JIT, path, path.rpartition("/")[2], pid=pid)
        if (dump := self._files.dump(binary, bound)) is None:
            return None
        self._objects.add(number := self._log.id_of(binary))
        loads = _Loads(pid, number, dump, _load_times(self._recording, binary, dump, marker))
        loads.begin_after(marker)
        return loads

    def _beneath_jit_code(self, changes: Iterator[SpaceChange]) -> Iterator[SpaceChange]:
        """Runtimes map and reprotect whole code areas again and again; that must not hide the functions in them."""
        for change in changes:
            if change.action == COPY:
                self._code_of_pid.pop(change.space, None)
            elif change.binary in self._markers or change.binary in self._objects:
                self._code_of_pid.setdefault(change.space, _AddressSet())
            if (code := self._code_of_pid.get(change.space)) is None or change.binary == NO_ID:
                yield change
                continue
            kind, is_object = self._log.binaries[change.binary].kind, change.binary in self._objects
            if kind in (BinaryKind.JIT, BinaryKind.ANONYMOUS) and not is_object:
                yield from (change._replace(start=start, end=end) for start, end in code.gaps(change.start, change.end))
            else:
                yield change
            if kind is BinaryKind.JIT or is_object:
                code.add(change.start, change.end)
            elif kind is not BinaryKind.ANONYMOUS:
                code.remove(change.start, change.end)


def _load_times(recording: Recording, binary: Binary, dump: Jitdump, marker: SpaceChange | None) -> list[int]:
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
    for _, record in recording.stream.side_band.kept().records(RecordType.TIME_CONV):
        with suppress(ShortData):
            shift, multiplier, zero = record.reader().words(3)
            return [(zero + (load.timestamp * multiplier >> shift % 64)) & U64_MASK for load in dump.loads]
    return None


def _estimated_times(dump: Jitdump, marker: SpaceChange | None) -> list[int]:
    """The first code at an address has it from the start. For later code, the dump began when it was mapped."""
    first = min((load.timestamp for load in dump.loads), default=0)
    began = dump.created if 0 <= first - dump.created < _PLAUSIBLE_WAIT_NS else first  # V8 puts the date there.
    mapped = marker.time_ns if marker and not dump.counts_cycles else 0
    taken, times = _AddressSet(), []
    for load in dump.loads:
        span = (load.runtime_addr, load.runtime_addr + load.size)
        unused = list(taken.gaps(*span)) == [span]
        times.append(0 if unused else min(mapped + load.timestamp - began, U64_MASK) if mapped else 1)
        taken.add(*span)
    return times


class _AddressSet:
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
            self._bounds[first:last] = [bound for bound, at in ((start, first), (end, last)) if at % 2 == parity]
