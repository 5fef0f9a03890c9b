"""The analysing machine's own kernel, which helps only if it is the one that was recorded."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass

from offperf.model.errors import SymbolFileError
from offperf.objfile.elf import build_id_in_notes
from offperf.objfile.files import read_stream
from offperf.resolve.files.search import same_build
from offperf.resolve.files.trees import HostTree

HOST_KALLSYMS = "/proc/kallsyms"


@dataclass
class RecordedMachine:
    """What a recording says about the machine it was made on. What it does not say is empty."""

    arch: str = ""
    hostname: str = ""
    os_release: str = ""
    kernel_build_id: bytes = b""
    """Known once the kernel's mapping has been read, which is before any sample."""

    def is_this_one(self) -> bool:
        if not hasattr(os, "uname"):
            return False
        here = os.uname()
        return (self.arch, self.hostname, self.os_release) == (here.machine, here.nodename, here.release)

    def runs_this_kernel(self) -> bool:
        """By build id; a recording without one must come from this very machine and release."""
        if self.kernel_build_id and (own_id := running_kernel_build_id()):
            return same_build(self.kernel_build_id, own_id)
        return self.is_this_one()


class RunningKernel(HostTree):
    """The two files that the running kernel offers: its kallsyms and, as `[vdso]`, this process's vDSO."""

    def shown(self, path: str) -> str:
        return path if path == HOST_KALLSYMS else f"this machine's {path}"

    def read(self, path: str) -> memoryview | None:
        if sys.platform != "linux":
            return None
        return read_stream(path) if path == HOST_KALLSYMS else _own_vdso()


def running_kernel_build_id() -> bytes:
    with suppress(SymbolFileError):
        if sys.platform == "linux":
            return build_id_in_notes(read_stream("/sys/kernel/notes"), "=")
    return b""


def _own_vdso() -> memoryview | None:
    import ctypes

    for line in bytes(read_stream("/proc/self/maps")).splitlines():
        fields = line.split()
        if fields[5:] == [b"[vdso]"]:
            start, end = (int(bound, 16) for bound in fields[0].split(b"-"))
            return memoryview(ctypes.string_at(start, end - start))
    return None
