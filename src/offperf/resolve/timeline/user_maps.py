"""What a process's mapping holds: a file, the vDSO, JIT code or plain memory."""

from functools import lru_cache

from offperf.model.tables import Binary, BinaryKind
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
        # A 64-bit kernel gives 32-bit processes another image, which the recorder lists under another name.
        name = "[vdso32]" if mmap.start < _32_BIT_LIMIT and "[vdso32]" in log.build_id_of_path else _VDSO
        binary = Binary(BinaryKind.VDSO, name, name, mmap.build_id or log.build_id_of_path.get(name, b""))
    else:
        binary = _file_binary(mmap.path, mmap.build_id or log.build_id_of_path.get(mmap.path, b""))
    log.map(row, mmap.pid, mmap.start, mmap.size, file_offset, binary)


@lru_cache(maxsize=1024)
def _file_binary(path: str, build_id: bytes) -> Binary:
    return Binary(BinaryKind.USER, path, _base_name(path), build_id)


@lru_cache(maxsize=1024)
def _jit_binary(pid: int) -> Binary:
    return Binary(BinaryKind.JIT, f"/tmp/perf-{pid}.map", f"[JIT] tid {pid}", pid=pid)


def _base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or path
