"""Replays the side records to learn each thread's name and each process's mappings over time.

Every record that may change one of those, and every piece of code in a jitdump, starts a new *epoch*. Names and
mappings are kept for all epochs, so a sample needs only its epoch to be resolved, whenever and wherever it was made.
"""

from typing import TYPE_CHECKING

import numpy as np

from offperf import _native
from offperf.model.catalog import Catalog
from offperf.model.columns import I32, I64, U64, U64_MASK, GrowingTable, group_rows
from offperf.model.tables import CPU_MODE_MASK, Binary, BinaryKind, CpuMode
from offperf.perfdata.chunks import Chunk
from offperf.perfdata.features import Feature, Features
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import (
    MISC_COMM_EXEC,
    MISC_FORK_SYNTHESIZED,
    Record,
    RecordType,
    parse_comm,
    parse_ksymbol,
    parse_mmap,
    parse_task,
)
from offperf.perfdata.side_records import SideRecords
from offperf.perfdata.user_mmaps import UserMmaps
from offperf.resolve.files.locator import Locator
from offperf.resolve.mapping_log import CHANGE_COLUMNS, KSYMBOL_SPACE, MAP, MappingLog, SpaceChange, SpaceChanges
from offperf.resolve.timeline.kernel_maps import add_kernel_mapping, add_ksymbol
from offperf.resolve.timeline.thread_names import ThreadNames
from offperf.resolve.timeline.user_maps import UserMappings

if TYPE_CHECKING:
    from offperf.resolve.jit.code import JitCode

_MMAPS = (RecordType.MMAP, RecordType.MMAP2)
_CHANGING = (*_MMAPS, RecordType.COMM, RecordType.FORK, RecordType.KSYMBOL, RecordType.BUILD_ID)


class _Beginnings(GrowingTable):
    """Row E is where epoch E + 1 begins. All the columns ascend."""

    place: I64
    position: I64
    time_ns: U64


class Timeline:
    """The thread names and address spaces of every epoch, built up as the chunks of a recording arrive."""

    def __init__(self, recording: Recording, catalog: Catalog, locator: Locator) -> None:
        self.names = ThreadNames(catalog)
        self.spaces = _native.AddressSpaces()
        self.malformed_records = 0
        self._recording = recording
        self._locator = locator
        self._log = MappingLog(recording, catalog)
        self._user_mappings = UserMappings(self._log, locator)
        self._beginnings = _Beginnings(place="i8", position="i8", time_ns="u8")
        self._jit_code: JitCode | None = None
        self._stand_ins: dict[str, tuple[int, int]] = {}
        self._samples_seen = self._side_records_seen = 0

    @property
    def last_epoch(self) -> int:
        return len(self._beginnings)

    @property
    def epoch_ends_ns(self) -> U64:
        """For each epoch but the last."""
        return self._beginnings.time_ns

    def advance(self, chunk: Chunk) -> None:
        """Takes in what is new in a chunk. On a later pass nothing is."""
        side = chunk.side.take(slice(max(self._side_records_seen - chunk.first_side_record, 0), None))
        if not side.size and chunk.first_sample + chunk.size <= self._samples_seen:
            return
        self._samples_seen = chunk.first_sample + chunk.size
        self._side_records_seen = chunk.first_side_record + chunk.side.size
        side, known_binaries = side.take(side.rows_of(*_CHANGING)), len(self._log.binaries)
        changes = self._replay(side) if side.size else np.empty(0, CHANGE_COLUMNS)
        new_names = (binary.name for binary in self._log.binaries[known_binaries:])
        if not self._jit_code and (
            self._locator.places.jit_files or any(name.startswith(("jit-", "jitted-")) for name in new_names)
        ):
            from offperf.resolve.jit.code import JitCode

            self._jit_code = JitCode(self._recording, self._log, self._locator)
        if self._jit_code:
            changes = self._jit_code.add_to(changes, chunk)
        if side.size or len(changes):
            self._begin_epochs(side, changes)

    def advance_past_the_records(self) -> None:
        """A hardware trace may go on after the last record, through code that was compiled only then."""
        if self._jit_code:
            side, nothing = self._recording.side.take(slice(0)), np.empty(0, np.uint64)
            seen = self._samples_seen, self._side_records_seen
            chunk = Chunk(side.buffer, *seen, {"time_ns": nothing}, side, nothing, nothing, False)
            if len(changes := self._jit_code.add_to(np.empty(0, CHANGE_COLUMNS), chunk, U64_MASK)):
                self._begin_epochs(side, changes)

    def epochs_of_samples(self, first: int, count: int) -> I32:
        """For the recording's samples from the `first` on."""
        positions = self._beginnings.position
        low, high = np.searchsorted(positions, (first, first + count - 1), "right").tolist()
        lengths = np.diff(positions[low:high], prepend=first, append=first + count)
        return np.repeat(np.arange(low, max(low, high) + 1, dtype=np.int32), lengths)

    def epochs_after(self, side: SideRecords) -> I32:
        """For each record, the epoch in which it has taken effect."""
        return self.epochs_after_numbers(side.number)

    def epochs_after_numbers(self, numbers: I64) -> I32:
        return np.searchsorted(self._beginnings.place, 2 * numbers + 1, "right").astype(np.int32)

    def epochs_at(self, times_ns: U64) -> I32:
        """For samples that are no records. The recording must have been read up to those times."""
        return np.searchsorted(self._beginnings.time_ns, times_ns, "right").astype(np.int32)

    def stand_in(self, name: str) -> tuple[int, int]:
        """An address space of its own, and an epoch, in which address 0 lies in a function called `name`."""
        if name not in self._stand_ins:
            space = KSYMBOL_SPACE + 1 + len(self._stand_ins)
            binary = self._log.id_of(Binary(BinaryKind.KSYMBOL, name, name))
            changes = self._log.numbered(
                np.array([SpaceChange(0, 0, 0, MAP, space, 0, 1, -1, 0, binary)], CHANGE_COLUMNS)
            )
            columns = (changes[column].copy() for column in ("action", "space", "start", "end", "value"))
            self.spaces.apply(np.full(1, self.last_epoch, np.int32), *columns)
            self._stand_ins[name] = space, self.last_epoch
        return self._stand_ins[name]

    def _replay(self, side: SideRecords) -> SpaceChanges:
        is_mmap = np.isin(side.type, _MMAPS)
        for row in np.flatnonzero(~is_mmap | (side.misc & CPU_MODE_MASK == CpuMode.KERNEL)).tolist():
            try:
                self._replay_record(side, row, side.record(row))
            except ShortData:
                self.malformed_records += 1
        mmaps = UserMmaps.among(side)
        self.malformed_records += mmaps.too_short
        return self._log.take(side, self._user_mappings.changes(mmaps))

    def _replay_record(self, side: SideRecords, row: int, record: Record) -> None:
        if record.type == RecordType.COMM:
            comm = parse_comm(record)
            self.names.rename(row, comm.tid, comm.name)
            if record.misc & MISC_COMM_EXEC:
                self._user_mappings.moved_text.begin(comm.pid, side.number.item(row), by_fork=False)
        elif record.type == RecordType.FORK:
            task = parse_task(record)
            self.names.inherit(row, task.tid, task.parent_tid)
            # A fork made up for a task that was already running says nothing about its mappings.
            if task.pid != task.parent_pid and task.pid == task.tid and not record.misc & MISC_FORK_SYNTHESIZED:
                self._log.fork(row, task.pid, task.parent_pid)
                self._user_mappings.moved_text.begin(task.pid, side.number.item(row), by_fork=True)
        elif record.type == RecordType.KSYMBOL:
            add_ksymbol(self._log, row, parse_ksymbol(record))
        elif record.type in _MMAPS:
            add_kernel_mapping(self._log, row, parse_mmap(record))
        elif self._recording.stream.files.rest is not None:
            entry = side.buffer.copies_of(side.record_offset[row : row + 1]).data.tobytes()
            self._log.learn_build_ids(Features({Feature.BUILD_ID: entry}, record.big_endian).build_ids)

    def _begin_epochs(self, side: SideRecords, changes: SpaceChanges) -> None:
        place, position, time_ns = (
            np.append(own, changes[name])
            for own, name in ((2 * side.number + 1, "place"), (side.position, "position"), (side.time_ns, "time_ns"))
        )
        moments = group_rows(place, position, time_ns)
        place, position, time_ns = (column[moments.first_row] for column in (place, position, time_ns))
        order = np.lexsort((time_ns, position, place))
        epochs = (self.last_epoch + 1 + np.argsort(order)).astype(np.int32)[moments.of_row]
        time_ns = np.maximum(np.maximum.accumulate(time_ns[order]), self._beginnings.time_ns[-1:].max(initial=0))
        self._beginnings.extend_by([place[order], position[order], time_ns])
        self.names.take_effect(epochs[: side.size].tolist())
        order = np.argsort(epochs[side.size :], kind="stable")
        columns = (changes[name][order] for name in ("action", "space", "start", "end", "value"))
        self.spaces.apply(epochs[side.size :][order], *columns)
