"""Small programs for any architecture, assembled with clang, and recordings forged around them."""

import re

from offperf.arch.registers import arch_of_name, register_names
from offperf.objfile.elf import ElfFile
from offperf.objfile.elf_symbols import symbol_value
from offperf.perfdata.attr import SampleField as F
from support.builder import BASIC, MARK_USER, EventSpec, RecordingBuilder
from support.programs import require, run_tool

STACK = 0x7FFF0000
_TARGETS = {"i686": "i386-linux-gnu", "armv7l": "armv7-linux-gnueabihf"}


class Program:
    """A shared object at /prog under `directory`, which serves as the symfs."""

    def __init__(self, directory, arch, source, *flags, suffix=".s", base=0x10000000):
        require("ld.lld")
        self.directory, self.arch, self.base, self.path = directory, arch, base, directory / "prog"
        (directory / f"prog{suffix}").write_text(source + "\n")
        target = f"--target={_TARGETS.get(arch, f'{arch}-linux-gnu')}"
        options = ["-mno-relax"] * (arch == "riscv64") + ["-nostdlib", "-shared", "-fuse-ld=lld", *flags]
        run_tool("clang", target, *options, f"prog{suffix}", "-o", "prog", cwd=directory)
        self.elf = ElfFile(self.path.read_bytes(), str(self.path))

    def __getitem__(self, label):
        """The runtime address."""
        return self.base + symbol_value(self.elf, label)

    def builder(self, *, arch=None, **event):
        rec = RecordingBuilder(arch=arch or self.arch, events=[EventSpec(**event)])
        for load in self.elf.loads:
            into = load.vaddr % 4096
            rec.mmap(self.base + load.vaddr - into, load.file_size + into, "/prog", offset=load.offset - into)
        return rec

    def with_dump(self, registers, stack, *, kernel=None):
        """One `--call-graph dwarf` sample. `stack` gives the words at offsets from STACK, in a dump of 1 KiB."""
        names = register_names(arch_of_name(self.arch))[:33]
        size = 8 if self.elf.is_64 else 4
        dump = bytearray(1024)
        for offset, word in stack.items():
            dump[offset : offset + size] = word.to_bytes(size, "little")
        rec = self.builder(arch=kernel, fields=BASIC | F.CALLCHAIN | F.REGS_USER | F.STACK_USER, user_regs=2**33 - 1)
        values = [({"SP": STACK, "sp": STACK} | registers).get(name, 0) for name in names]
        rec.sample(registers.get("IP") or registers["pc"], regs=values, abi=size // 4, stack=bytes(dump))
        return rec.write(self.directory)

    def with_chain(self, chain, link_register):
        """One AArch64 `--call-graph fp` sample."""
        rec = self.builder(fields=BASIC | F.CALLCHAIN | F.REGS_USER, user_regs=1 << 30)
        rec.sample(chain[0], chain=[MARK_USER, *chain], regs=[link_register])
        return rec.write(self.directory)

    def with_samples(self, *addresses):
        rec = self.builder()
        for address in addresses:
            rec.sample(address)
        return rec.write(self.directory)


def function(name, body, *, cfi=True):
    """Assembly for a function. Semicolons separate its statements. Labels are hidden, so that they name no code."""
    body = re.sub(r"(\w+): ", r".hidden \1; \1: ", body)
    start, end = (".cfi_startproc", ".cfi_endproc") if cfi else ("", "")
    return f".type {name}, %function\n{name}:\n{start}\n{body}\n{end}\n.size {name}, . - {name}\n".replace(";", "\n")
