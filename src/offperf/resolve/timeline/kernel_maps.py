"""The kernel's own mappings: its text, modules, BPF programs and trampolines."""

import re

from offperf.model.columns import U64_MASK
from offperf.model.tables import Binary, BinaryKind, CpuMode
from offperf.perfdata.records import Ksymbol, Mmap
from offperf.resolve.mapping_log import KERNEL_SPACE, KSYMBOL_SPACE, MappingLog

KERNEL_NAME = "[kernel.kallsyms]"
_MODULE_FILE = r"(.+)\.ko(\.(gz|xz|zst))?"


def add_kernel_mapping(log: MappingLog, row: int, mmap: Mmap) -> None:
    if mmap.path.startswith(KERNEL_NAME[:-1]):
        size = mmap.size if mmap.start or mmap.size else U64_MASK
        log.map(row, KERNEL_SPACE, mmap.start, size, mmap.file_offset, _kernel_binary(log, mmap))
    elif mmap.path.startswith(("/", "[")):
        build_id = mmap.build_id or log.build_id_of_path.get(mmap.path, b"")
        name = module_name(mmap.path)
        # perf keeps the path as a module's label only if the build-id table has it, marked as kernel code.
        entries = log.build_ids
        listed = any(entry.path == mmap.path and entry.cpu_mode == CpuMode.KERNEL for entry in entries)
        binary = Binary(BinaryKind.MODULE, mmap.path, name, build_id, label="" if listed else name)
        log.map(row, KERNEL_SPACE, mmap.start, mmap.size, 0, binary)


def add_ksymbol(log: MappingLog, row: int, symbol: Ksymbol) -> None:
    if symbol.unregisters:
        log.unmap(row, KSYMBOL_SPACE, symbol.address, symbol.size)
    else:
        log.map(
            row, KSYMBOL_SPACE, symbol.address, symbol.size, 0, Binary(BinaryKind.KSYMBOL, symbol.name, symbol.name)
        )


def module_name(path: str) -> str:
    """`/x/a-b.ko.xz` is module `[a_b]`."""
    name = path.rpartition("/")[2]
    if name.startswith("[") or "." not in path:
        return name
    match = re.fullmatch(_MODULE_FILE, name)
    return (f"[{match[1]}]" if match else name).replace("-", "_")


def _kernel_binary(log: MappingLog, mmap: Mmap) -> Binary:
    path, build_id = KERNEL_NAME, b""
    # A recorder that found a vmlinux lists the kernel under that file's path.
    for entry in log.build_ids:
        is_module = module_name(entry.path).startswith("[") and not entry.path.startswith(KERNEL_NAME)
        if entry.cpu_mode == CpuMode.KERNEL and not is_module:
            path, build_id = entry.path, entry.build_id
            break
    name = "[kernel.vmlinux]" if "vmlinux" in path else path.rpartition("/")[2]
    return Binary(BinaryKind.KERNEL, path, name, mmap.build_id or build_id, anchor=mmap.path[len(KERNEL_NAME) :])
