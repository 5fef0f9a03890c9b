"""What a process's mapping holds: a file, the vDSO, JIT code or plain memory."""

from collections import defaultdict
from functools import lru_cache

from offperf.model.tables import VDSO_32, Binary, BinaryKind
from offperf.perfdata.records import MAP_HUGETLB, PROT_EXEC, Mmap
from offperf.resolve.timeline.mapping_log import MappingLog

_FILELESS = ("//anon", "/dev/zero", "/anon_hugepage", "[heap]", "[stack", "/SYSV", "[anon:")
_VDSO = "[vdso]"
_32_BIT_LIMIT = 1 << 32


def add_user_mapping(log: MappingLog, row: int, mmap: Mmap) -> None:
    file_offset = mmap.file_offset
    if mmap.path.startswith(_FILELESS) or (mmap.flags & MAP_HUGETLB and not mmap.build_id):
        # A JIT map lists absolute addresses, so these mappings translate each address to itself.
        file_offset = mmap.start
        if mmap.prot & PROT_EXEC:
            binary = _jit_binary(mmap.pid)
        else:
            binary = Binary(BinaryKind.ANONYMOUS, mmap.path, _base_name(mmap.path))
    elif mmap.path == _VDSO:
        file_offset = 0
        binary = _vdso_binary(log, mmap)
    else:
        binary = _file_binary(mmap.path, mmap.build_id or log.build_id_of_path.get(mmap.path, b""))
        if not binary.build_id:
            log.inodes_without_id[mmap.path].add(mmap.inode[:3])
    log.map(row, mmap.pid, mmap.start, mmap.size, file_offset, binary)


def share_build_ids(log: MappingLog) -> None:
    """Gives mappings without a build id that of the file's other mappings, unless the path named several files.

    With --buildid-mmap the kernel leaves the id out when the file's first page is not in memory.
    """
    builds = defaultdict(list)
    for binary in log.binaries:
        if binary.kind is BinaryKind.USER and binary.build_id:
            builds[binary.path].append(binary)
    log.replace_binaries(
        {
            _file_binary(path, b""): builds[path][0]
            for path, inodes in log.inodes_without_id.items()
            if len(inodes) == len(builds[path]) == 1
        }
    )


def _vdso_binary(log: MappingLog, mmap: Mmap) -> Binary:
    """A 64-bit kernel gives its 32-bit processes another image, under the same name but below 4 GiB."""
    listed, arch = log.build_id_of_path, log.recording.features.arch
    if mmap.start >= _32_BIT_LIMIT or not ("64" in arch or arch == "s390x" or VDSO_32 in listed):
        return Binary(BinaryKind.VDSO, _VDSO, _VDSO, mmap.build_id or listed.get(_VDSO, b""))
    # A recorder that is itself a 32-bit program lists that image as plain [vdso].
    name = _VDSO if _VDSO in listed and VDSO_32 not in listed else VDSO_32
    return Binary(BinaryKind.VDSO, VDSO_32, name, mmap.build_id or listed.get(name, b""), label=name)


@lru_cache(maxsize=1024)
def _file_binary(path: str, build_id: bytes) -> Binary:
    return Binary(BinaryKind.USER, path, _base_name(path), build_id)


@lru_cache(maxsize=1024)
def _jit_binary(pid: int) -> Binary:
    return Binary(BinaryKind.JIT, f"/tmp/perf-{pid}.map", f"[JIT] tid {pid}", pid=pid)


def _base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or path
