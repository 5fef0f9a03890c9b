"""The records of user mappings, as columns, and what each says about the kind of memory that it maps."""

from typing import NamedTuple

import numpy as np

from offperf.model.columns import I32, I64, U64, U64_MASK, Groups, group_rows
from offperf.model.strings import Strings
from offperf.model.tables import CPU_MODE_MASK, CpuMode
from offperf.perfdata.records import (
    MAP_HUGETLB,
    MAP_SHARED,
    PROT_EXEC,
    PROT_WRITE,
    Mmap,
    RecordType,
    parse_mmap,
)
from offperf.perfdata.side_records import SideRecords

NAMED_MEMORY = ("[anon:", "[anon_shmem:")
_FILELESS = ("//anon", "/dev/zero", "/anon_hugepage", "[heap]", "[stack", "/SYSV", *NAMED_MEMORY)
_FILES_IN_MEMORY = ("/memfd:", "/dev/shm/", "/dev/ashmem")
_ARCHIVES = (".apk", ".apex", ".hap", ".hsp", ".jar", ".zip")
LIMIT_OF_32_BITS = 1 << 32
# Offsets in a record. The longer kind has more about the file between the extent and the path.
_PID_AT, _START_AT, _SIZE_AT, _FILE_OFFSET_AT, _ABOUT_FILE_AT, _LONGER_PATH_AT = 8, 16, 24, 32, 40, 72


class UserMmaps(NamedTuple):
    """The records of user mappings. There may be millions, so only one of each group is looked at in Python."""

    side: SideRecords
    rows: I64
    pid: I32
    start: U64
    alike: Groups
    """Groups of records that name the same file in the same way, so that one of each can stand for all."""
    too_short: int

    @classmethod
    def among(cls, side: SideRecords) -> "UserMmaps":
        rows = side.rows_of(RecordType.MMAP, RecordType.MMAP2)
        rows = rows[~np.isin(side.misc[rows] & CPU_MODE_MASK, (CpuMode.KERNEL, CpuMode.GUEST_KERNEL))]
        path_at = np.where(side.type[rows] == RecordType.MMAP, _ABOUT_FILE_AT, _LONGER_PATH_AT)
        room = side.buffer.sizes_at(side.record_offset[rows]) - path_at
        is_whole = room >= 0
        rows, path_at, room = rows[is_whole], path_at[is_whole], room[is_whole]
        buffer, at = side.buffer, side.record_offset[rows].view(np.int64)
        paths = Strings.cut(buffer.data, at + path_at, room, stop_at_nul=True).ids()
        about_file = Strings.cut(buffer.data, at + _ABOUT_FILE_AT, path_at - _ABOUT_FILE_AT).ids()
        pid, start = buffer.integers_at(at + _PID_AT, 4).astype(np.int32), buffer.integers_at(at + _START_AT)
        alike = group_rows(paths, about_file, side.misc[rows], start < LIMIT_OF_32_BITS)
        return cls(side, rows, pid, start, alike, int(np.count_nonzero(~is_whole)))

    @property
    def end(self) -> U64:
        end: U64 = self.start + np.minimum(self._word_at(_SIZE_AT), U64_MASK - self.start)
        return end

    @property
    def file_offset(self) -> U64:
        return self._word_at(_FILE_OFFSET_AT)

    def _word_at(self, offset: int) -> U64:
        return self.side.buffer.integers_at(self.side.record_offset[self.rows] + np.uint64(offset))

    def examples(self) -> list[Mmap]:
        """One of each group."""
        return [parse_mmap(self.side.record(row)) for row in self.rows[self.alike.first_row].tolist()]


def may_hold_generated_code(mmap: Mmap) -> bool:
    return bool(mmap.prot & PROT_EXEC) and (is_fileless(mmap) or is_file_in_memory(mmap) or is_unlike_elf_code(mmap))


def is_file_in_memory(mmap: Mmap) -> bool:
    return mmap.path.startswith(_FILES_IN_MEMORY) and not mmap.build_id and not is_fileless(mmap)


def is_unlike_elf_code(mmap: Mmap) -> bool:
    """A file that is mapped so that its code can be written, or one of .NET's, whose JIT map also lists those."""
    is_unusual = mmap.prot & PROT_WRITE or mmap.flags & MAP_SHARED or mmap.path.endswith(".dll")
    return bool(is_unusual) and not (mmap.build_id or is_fileless(mmap) or is_file_in_memory(mmap) or is_archive(mmap))


def is_archive(mmap: Mmap) -> bool:
    return mmap.path.removesuffix(" (deleted)").endswith(_ARCHIVES) and not is_fileless(mmap)


def is_fileless(mmap: Mmap) -> bool:
    return mmap.path.startswith(_FILELESS) or bool(mmap.flags & MAP_HUGETLB and not mmap.build_id)
