"""What a process's mapping holds: a file, the vDSO, JIT code or plain memory."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from offperf.model.columns import I32, I64, U64, U64_MASK, Groups, group_rows
from offperf.model.strings import Strings
from offperf.model.tables import CPU_MODE_MASK, VDSO_32, Binary, BinaryKind, CpuMode
from offperf.perfdata.records import MAP_HUGETLB, MISC_MMAP_BUILD_ID, PROT_EXEC, Mmap, RecordType, parse_mmap
from offperf.perfdata.side_records import SideRecords
from offperf.resolve.mapping_log import CHANGE_COLUMNS, MAP, Changes, MappingLog

_FILELESS = ("//anon", "/dev/zero", "/anon_hugepage", "[heap]", "[stack", "/SYSV", "[anon:")
_VDSO = "[vdso]"
_32_BIT_LIMIT = 1 << 32
# Offsets in a record. The longer kind has more about the file between the extent and the path.
_PID_AT, _START_AT, _SIZE_AT, _FILE_OFFSET_AT, _ABOUT_FILE_AT, _LONGER_PATH_AT = 8, 16, 24, 32, 40, 72


class UserMmaps(NamedTuple):
    """The records of user mappings. There may be millions, so only one of each group is looked at in Python."""

    side: SideRecords
    rows: I64
    pid: I32
    start: U64
    alike: Groups
    """Those that can only be of one binary, or else of one for each process."""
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
        alike = group_rows(paths, about_file, side.misc[rows], start < _32_BIT_LIMIT)
        return cls(side, rows, pid, start, alike, int(np.count_nonzero(~is_whole)))

    def examples(self) -> list[Mmap]:
        """One of each group."""
        return [parse_mmap(self.side.record(row)) for row in self.rows[self.alike.first_row].tolist()]


class UserMappings:
    def __init__(self, log: MappingLog) -> None:
        self._log = log
        self._have_own_ids = any(event.attr.flag("build_id") for event in log.recording.events)
        self._shared_ids: dict[str, bytes] | None = None

    def changes(self, mmaps: UserMmaps) -> Changes:
        """Their `place` is their row."""
        side, examples = mmaps.side, mmaps.examples()
        self._have_own_ids |= bool((side.misc[mmaps.rows] & MISC_MMAP_BUILD_ID).any())
        if not self._log.recording.stream.side_band.is_complete:
            self._shared_ids = None
        is_fileless = np.array([_is_fileless(mmap) for mmap in examples], bool)[mmaps.alike.of_row]
        distinct = group_rows(mmaps.alike.of_row, np.where(is_fileless, mmaps.pid, 0))
        firsts = zip(*(column[distinct.first_row].tolist() for column in (mmaps.alike.of_row, mmaps.pid)), strict=True)
        binaries = [self._log.id_of(self._binary(examples[group], pid)) for group, pid in firsts]
        is_vdso = np.array([mmap.path == _VDSO for mmap in examples], bool)[mmaps.alike.of_row]
        size, file_offset = (
            side.buffer.integers_at(side.record_offset[mmaps.rows] + np.uint64(at))
            for at in (_SIZE_AT, _FILE_OFFSET_AT)
        )
        changes = np.zeros(len(mmaps.rows), CHANGE_COLUMNS)
        changes["place"], changes["action"], changes["space"] = mmaps.rows, MAP, mmaps.pid
        changes["start"], changes["end"] = mmaps.start, mmaps.start + np.minimum(size, U64_MASK - mmaps.start)
        # A JIT map lists absolute addresses, so mappings without a file translate each address to itself.
        changes["file_offset"] = np.where(is_fileless, mmaps.start, np.where(is_vdso, np.uint64(0), file_offset))
        changes["binary"] = np.array(binaries, np.int32)[distinct.of_row]
        return changes

    def _binary(self, mmap: Mmap, pid: int) -> Binary:
        if _is_fileless(mmap):
            if mmap.prot & PROT_EXEC:
                return Binary(BinaryKind.JIT, f"/tmp/perf-{pid}.map", f"[JIT] tid {pid}", pid=pid)
            return Binary(BinaryKind.ANONYMOUS, mmap.path, _base_name(mmap.path))
        if mmap.path == _VDSO:
            return _vdso_binary(self._log, mmap)
        build_id = mmap.build_id or self._log.build_id_of_path.get(mmap.path) or self._shared_id(mmap.path)
        return Binary(BinaryKind.USER, mmap.path, _base_name(mmap.path), build_id)

    def _shared_id(self, path: str) -> bytes:
        """The build id of the file's other mappings, earlier or later, unless the path named several files.

        With --buildid-mmap the kernel leaves the id out when the file's first page is not in memory.
        """
        if not self._have_own_ids or not path.startswith("/"):
            return b""
        if self._shared_ids is None:
            builds, inodes = defaultdict(set), defaultdict(set)
            for mmap in UserMmaps.among(self._log.recording.side).examples():
                if mmap.build_id:
                    builds[mmap.path].add(mmap.build_id)
                else:
                    inodes[mmap.path].add(mmap.inode[:3])
            self._shared_ids = {name: min(ids) for name, ids in builds.items() if len(ids) == len(inodes[name]) == 1}
        return self._shared_ids.get(path, b"")


def _is_fileless(mmap: Mmap) -> bool:
    return mmap.path.startswith(_FILELESS) or bool(mmap.flags & MAP_HUGETLB and not mmap.build_id)


def _vdso_binary(log: MappingLog, mmap: Mmap) -> Binary:
    """A 64-bit kernel gives its 32-bit processes another image, under the same name but below 4 GiB."""
    listed, arch = log.build_id_of_path, log.recording.features.arch
    if mmap.start >= _32_BIT_LIMIT or not ("64" in arch or arch == "s390x" or VDSO_32 in listed):
        return Binary(BinaryKind.VDSO, _VDSO, _VDSO, mmap.build_id or listed.get(_VDSO, b""))
    # A recorder that is itself a 32-bit program lists that image as plain [vdso].
    name = _VDSO if _VDSO in listed and VDSO_32 not in listed else VDSO_32
    return Binary(BinaryKind.VDSO, VDSO_32, name, mmap.build_id or listed.get(name, b""), label=name)


def _base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or path
