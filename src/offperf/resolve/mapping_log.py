"""Collects binaries, mappings and the changes that they make to each address space."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offperf.model.catalog import Catalog
from offperf.model.columns import NO_ID, U64_MASK, interned
from offperf.model.tables import Binary, CpuMode
from offperf.perfdata.features import BuildId
from offperf.perfdata.recording import Recording
from offperf.perfdata.side_records import SideRecords

# As in native/stacks/address_spaces.hpp.
KERNEL_SPACE = -(1 << 31)
KSYMBOL_SPACE = KERNEL_SPACE + 1
MAP, COPY = range(2)


class SpaceChange(NamedTuple):
    place: int
    """Orders the changes. Side record N has the place 2N + 1, and what no record announces goes in between."""
    position: int
    """How many samples came before it."""
    time_ns: int
    action: int
    space: int
    start: int
    end: int
    value: int
    """The mapping (-1 unmaps), or the space to copy."""
    file_offset: int = 0
    binary: int = NO_ID


CHANGE_COLUMNS = np.dtype(
    list(zip(SpaceChange._fields, ("i8", "i8", "u8", "i4", "i4", "u8", "u8", "i4", "u8", "i4"), strict=True))
)
SpaceChanges: TypeAlias = NDArray[np.void]
"""Many of `SpaceChange`, as columns."""


class MappingLog:
    """Numbers binaries and mappings, and collects changes to address spaces until the timeline takes them.

    Takes the changes that some side records make, each with its row among them.
    """

    def __init__(self, recording: Recording, catalog: Catalog) -> None:
        self.recording = recording
        self.binaries = catalog.binaries
        self.build_ids: list[BuildId] = []
        self.build_id_of_path: dict[str, bytes] = {}
        self._mappings = catalog.mappings
        self._id_of_binary: dict[Binary, int] = {}
        self._changes: list[SpaceChange] = []
        self.learn_build_ids(recording.features.build_ids)

    def learn_build_ids(self, entries: list[BuildId]) -> None:
        """A stream may give a file's id after its mapping, but before the first sample in it."""
        new = {entry.path: entry.build_id for entry in entries if entry.cpu_mode < CpuMode.GUEST_KERNEL}
        self.build_ids += entries
        self.build_id_of_path |= new
        for number, binary in enumerate(self.binaries):
            if not binary.build_id and binary.path in new:
                self.binaries[number] = binary._replace(build_id=new[binary.path])
                self._id_of_binary.setdefault(self.binaries[number], number)

    def id_of(self, binary: Binary) -> int:
        return interned(binary, self.binaries, self._id_of_binary)

    def map(self, row: int, space: int, start: int, size: int, file_offset: int, binary: Binary) -> None:
        end = min(start + size, U64_MASK)
        self._changes.append(SpaceChange(row, 0, 0, MAP, space, start, end, NO_ID, file_offset, self.id_of(binary)))

    def unmap(self, row: int, space: int, start: int, size: int) -> None:
        self._changes.append(SpaceChange(row, 0, 0, MAP, space, start, min(start + size, U64_MASK), NO_ID))

    def fork(self, row: int, pid: int, parent_pid: int) -> None:
        self._changes.append(SpaceChange(row, 0, 0, COPY, pid, 0, 0, parent_pid))

    def take(self, side: SideRecords, others: SpaceChanges) -> SpaceChanges:
        """The changes since the last call, with `others`, whose `place` is also still their row."""
        changes = np.concatenate([np.array(self._changes, CHANGE_COLUMNS), others])
        self._changes.clear()
        changes = changes[np.argsort(changes["place"], kind="stable")]
        rows = changes["place"].copy()
        changes["place"], changes["position"] = 2 * side.number[rows] + 1, side.position[rows]
        changes["time_ns"] = side.time_ns[rows]
        return self.numbered(changes)

    def numbered(self, changes: SpaceChanges) -> SpaceChanges:
        """Adds the mappings that these changes make to the catalog, and fills in their ids."""
        maps = changes["binary"] >= 0
        made = changes[maps]
        columns = {name: made[name] for name in ("start", "end", "file_offset", "binary", "time_ns")}
        pids = np.where(made["space"] <= KSYMBOL_SPACE, NO_ID, made["space"])
        changes["value"][maps] = self._mappings.extend(len(made), pid=pids, **columns)
        return changes
