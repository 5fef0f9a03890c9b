"""Collects binaries, mappings and the changes that they make to each address space."""

from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offperf import _native
from offperf.model.columns import NO_ID, U64_MASK
from offperf.model.tables import Binary, CpuMode, Mappings
from offperf.perfdata.recording import Recording

# As in native/stacks/address_spaces.hpp.
KERNEL_SPACE = -(1 << 31)
KSYMBOL_SPACE = KERNEL_SPACE + 1
MAP, COPY = range(2)


class Change(NamedTuple):
    row: int
    """Among the side records, or -1."""
    position: int
    time_ns: int
    action: int
    space: int
    start: int
    end: int
    value: int
    """The mapping (-1 unmaps), or the space to copy."""
    file_offset: int = 0
    binary: int = NO_ID


_COLUMNS = np.dtype(
    list(zip(Change._fields, ("i8", "i8", "u8", "i4", "i4", "u8", "u8", "i4", "u8", "i4"), strict=True))
)


class MappingLog:
    """Takes the changes in delivery order, each with its row among the side records."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        host_entries = [entry for entry in recording.features.build_ids if entry.cpu_mode < CpuMode.GUEST_KERNEL]
        self.build_id_of_path = {entry.path: entry.build_id for entry in host_entries}
        self.inodes_without_id: defaultdict[str, set[tuple[int, ...]]] = defaultdict(set)
        self._id_of_binary: dict[Binary, int] = {}
        self._mappings: list[Change] = []
        self.changes: list[Change] = []

    @property
    def binaries(self) -> list[Binary]:
        return list(self._id_of_binary)

    def map(self, row: int, space: int, start: int, size: int, file_offset: int, binary: Binary) -> None:
        self.map_at(self._moment(row), space, start, size, file_offset, binary)

    def map_at(
        self, moment: tuple[int, int, int], space: int, start: int, size: int, file_offset: int, binary: Binary
    ) -> None:
        """`moment` is a row, a position and a time. Mappings that no record announces may come in any order."""
        number, end = self._id_of_binary.setdefault(binary, len(self._id_of_binary)), min(start + size, U64_MASK)
        change = Change(*moment, MAP, space, start, end, len(self._mappings), file_offset, number)
        self._mappings.append(change)
        self.changes.append(change)

    def unmap(self, row: int, space: int, start: int, size: int) -> None:
        self.changes.append(Change(*self._moment(row), MAP, space, start, min(start + size, U64_MASK), NO_ID))

    def fork(self, row: int, pid: int, parent_pid: int) -> None:
        self.changes.append(Change(*self._moment(row), COPY, pid, 0, 0, parent_pid))

    def replace_binaries(self, replacements: dict[Binary, Binary]) -> None:
        if not replacements:
            return
        kept: dict[Binary, int] = {}
        new_ids = [kept.setdefault(replacements.get(binary, binary), len(kept)) for binary in self._id_of_binary]
        self._id_of_binary = kept
        for changes in (self._mappings, self.changes):
            changes[:] = (one if one.binary == NO_ID else one._replace(binary=new_ids[one.binary]) for one in changes)

    def ordered_changes(self) -> list[Change]:
        return sorted(self.changes, key=attrgetter("position"))

    def tables(self) -> tuple[Mappings, _native.AddressSpaces]:
        made, changes = np.array(self._mappings, _COLUMNS), np.array(self.ordered_changes(), _COLUMNS)
        mappings = Mappings(
            pid=np.where(made["space"] <= KSYMBOL_SPACE, np.int32(NO_ID), made["space"]),
            **{name: made[name].copy() for name in ("start", "end", "file_offset", "binary", "position", "time_ns")},
        )
        return mappings, _spaces(changes, "position")

    def kernel_spaces_by_row(self) -> _native.AddressSpaces:
        """The kernel's mappings by side row: a trampoline can come and go between two samples."""
        return _spaces(np.array([change for change in self.changes if change.space <= KSYMBOL_SPACE], _COLUMNS), "row")

    def _moment(self, row: int) -> tuple[int, int, int]:
        side = self.recording.side
        return row, side.position.item(row), side.time_ns.item(row)


def _spaces(changes: NDArray[np.void], order: str) -> _native.AddressSpaces:
    columns = (changes[name].copy() for name in (order, "action", "space", "start", "end", "value"))
    return _native.AddressSpaces(*columns)
