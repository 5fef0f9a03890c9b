"""The kinds of thing that a catalog lists, and the codes in its columns."""

from enum import IntEnum, StrEnum
from typing import NamedTuple

import numpy as np

from offperf.model.columns import I32, I64, NO_ID


class CpuMode(IntEnum):
    UNKNOWN = 0
    KERNEL = 1
    USER = 2
    HYPERVISOR = 3
    GUEST_KERNEL = 4
    GUEST_USER = 5


CPU_MODE_MASK = 7
"""The bits of a record's `misc` that hold its CpuMode."""


class AddressKind(IntEnum):
    """How an address came about, which decides where its line and inline frames are looked up."""

    EXACT = 0
    """An instruction that was running, a branch end or data."""
    RETURN = 1
    """A caller in a recorded chain. It prints as recorded; its call instruction is at `runtime_addr - 1`."""
    UNWOUND = 2
    """Found by DWARF unwinding. A caller's address is already reduced by one."""


class BinaryKind(StrEnum):
    USER = "user"
    VDSO = "vdso"
    JIT = "jit"
    """Code that was generated while the program ran. The path is that of its JIT map or dump."""
    ANONYMOUS = "anonymous"
    """Memory with no file behind it, such as `[heap]` or `//anon`."""
    KERNEL = "kernel"
    MODULE = "module"
    KSYMBOL = "ksymbol"
    """A BPF program or trampoline: one symbol, named like the binary, that covers its mapping."""


VDSO_32 = "[vdso32]"
"""The path of the vDSO that a 64-bit kernel gives its 32-bit processes."""


class Binary(NamedTuple):
    """What the recording says about a mapped file. Two builds at one path are two binaries."""

    kind: BinaryKind
    path: str
    """As recorded. perf's long name."""
    name: str
    """perf's short name, such as `libc.so.6`, `[wp512]` or `[JIT] tid 302`."""
    build_id: bytes = b""
    """Empty when not recorded. An id stored without its length may be zero-padded to 20 bytes."""
    pid: int = -1
    """For JIT code, its process."""
    label: str = ""
    """What `script` prints for it, where that is not the path."""
    anchor: str = ""
    """For the kernel, the symbol whose runtime address is its mapping's `file_offset`."""


def jit_binary(pid: int, mapping: str = "", name: str = "") -> Binary:
    """A process's generated code. Where the mapping that holds it has a path and a name, it goes by those."""
    return Binary(BinaryKind.JIT, f"/tmp/perf-{pid}.map", name or f"[JIT] tid {pid}", pid=pid, label=mapping)


class Function(NamedTuple):
    """A symbol, or a function inlined somewhere in a binary: one row for all its inlined copies."""

    name: str
    binary: int
    start: int = 0
    """In the binary's own addresses (`elf_vaddr`, where there is an ELF file); 0 for an inlined function."""
    end: int = 0
    inlined: bool = False
    is_data: bool = False
    """A variable rather than code."""
    in_kernel: bool = False
    resolved: bool = True
    """These two are set once functions go by their names alone, when code without a symbol gets a name too."""


class Expansion(NamedTuple):
    """What some locations expand to. Those of the i-th are `starts[i]:starts[i + 1]`, innermost first.

    The last frame of each is its symbol, and all before it are inlined.
    """

    starts: I64
    function: I32
    """-1 when there is no symbol."""
    file: I32
    """An index into `Symbolizer.source_files`; -1 when not known or not asked for."""
    line: I32
    """0 when not known or not asked for."""

    @classmethod
    def of_symbols(cls, functions: I32) -> "Expansion":
        """One frame for each, with no file or line."""
        count = len(functions)
        return cls(np.arange(count + 1), functions, np.full(count, NO_ID, np.int32), np.zeros(count, np.int32))
