"""Collects binaries, mappings and the changes that they make to each address space."""

import numpy as np
from numpy.typing import NDArray

from offperf import _native
from offperf.model.columns import I64, NO_ID, U64_MASK
from offperf.model.tables import Binary, CpuMode, Mappings
from offperf.perfdata.recording import Recording

# As in native/stacks/address_spaces.hpp.
KERNEL_SPACE = -(1 << 31)
KSYMBOL_SPACE = KERNEL_SPACE + 1
_MAP, _COPY = range(2)

_CHANGE = np.dtype(
    [
        ("row", "i8"),
        ("action", "i4"),
        ("space", "i4"),
        ("start", "u8"),
        ("end", "u8"),
        ("value", "i4"),
        ("offset", "u8"),
    ]
)


class MappingLog:
    """Takes the changes in delivery order, each with its row among the side records."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        host_entries = [entry for entry in recording.features.build_ids if entry.cpu_mode < CpuMode.GUEST_KERNEL]
        self.build_id_of_path = {entry.path: entry.build_id for entry in host_entries}
        self._id_of_binary: dict[Binary, int] = {}
        self._binary_of_mapping: list[int] = []
        self._changes: list[tuple[int, int, int, int, int, int, int]] = []

    @property
    def binaries(self) -> list[Binary]:
        return list(self._id_of_binary)

    def map(self, row: int, space: int, start: int, size: int, file_offset: int, binary: Binary) -> None:
        mapping = len(self._binary_of_mapping)
        self._binary_of_mapping.append(self._id_of_binary.setdefault(binary, len(self._id_of_binary)))
        self._changes.append((row, _MAP, space, start, min(start + size, U64_MASK), mapping, file_offset))

    def unmap(self, row: int, space: int, start: int, size: int) -> None:
        self._changes.append((row, _MAP, space, start, min(start + size, U64_MASK), NO_ID, 0))

    def fork(self, row: int, pid: int, parent_pid: int) -> None:
        self._changes.append((row, _COPY, pid, 0, 0, parent_pid, 0))

    def tables(self) -> tuple[Mappings, _native.AddressSpaces]:
        side = self.recording.side
        changes = np.array(self._changes, _CHANGE)
        made = changes[(changes["action"] == _MAP) & (changes["value"] != NO_ID)]
        mappings = Mappings(
            start=made["start"].copy(),
            end=made["end"].copy(),
            file_offset=made["offset"].copy(),
            binary=np.array(self._binary_of_mapping, np.int32),
            pid=np.where(made["space"] <= KSYMBOL_SPACE, np.int32(NO_ID), made["space"]),
            position=side.position[made["row"]],
            time_ns=side.time_ns[made["row"]],
        )
        return mappings, _spaces(changes, side.position[changes["row"]])

    def kernel_spaces_by_row(self) -> _native.AddressSpaces:
        """The kernel's mappings by side row: a trampoline can come and go between two samples."""
        changes = np.array([change for change in self._changes if change[2] <= KSYMBOL_SPACE], _CHANGE)
        return _spaces(changes, changes["row"].copy())


def _spaces(changes: NDArray[np.void], moments: I64) -> _native.AddressSpaces:
    columns = (changes[name].copy() for name in ("action", "space", "start", "end", "value"))
    return _native.AddressSpaces(moments, *columns)
