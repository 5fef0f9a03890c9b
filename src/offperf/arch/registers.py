"""Architectures, and the registers that their samples hold."""

import re
from enum import StrEnum
from functools import cache


class Arch(StrEnum):
    X86_64 = "x86_64"
    I386 = "i386"
    AARCH64 = "aarch64"
    ARM = "arm"
    RISCV64 = "riscv64"
    RISCV32 = "riscv32"
    POWERPC = "powerpc"
    S390 = "s390"
    MIPS = "mips"
    LOONGARCH = "loongarch"
    CSKY = "csky"
    UNKNOWN = "unknown"


X86 = (Arch.X86_64, Arch.I386)
RISCV = (Arch.RISCV64, Arch.RISCV32)

_NAME_PATTERNS = (
    ("x86_64|amd64", Arch.X86_64),
    ("i.86|x86", Arch.I386),
    ("aarch64|arm64", Arch.AARCH64),
    ("arm|sa110", Arch.ARM),
    ("riscv32", Arch.RISCV32),
    ("riscv", Arch.RISCV64),
    ("powerpc|ppc", Arch.POWERPC),
    ("s390", Arch.S390),
    ("mips", Arch.MIPS),
    ("loongarch", Arch.LOONGARCH),
    ("csky", Arch.CSKY),
)

_ELF_MACHINES = {
    3: Arch.I386,
    8: Arch.MIPS,
    20: Arch.POWERPC,
    21: Arch.POWERPC,
    22: Arch.S390,
    40: Arch.ARM,
    62: Arch.X86_64,
    183: Arch.AARCH64,
    243: Arch.RISCV64,
    252: Arch.CSKY,
    258: Arch.LOONGARCH,
}

_32_BIT_RELATIVE = {Arch.X86_64: Arch.I386, Arch.AARCH64: Arch.ARM, Arch.RISCV64: Arch.RISCV32}


def arch_of_name(name: str | None) -> Arch:
    """From `uname -m`, which is what a recording stores."""
    return next((arch for pattern, arch in _NAME_PATTERNS if re.match(pattern, name or "")), Arch.UNKNOWN)


def arch_of_elf(machine: int, is_64: bool) -> Arch:
    arch = _ELF_MACHINES.get(machine, Arch.UNKNOWN)
    return Arch.RISCV32 if arch is Arch.RISCV64 and not is_64 else arch


def arch_of_32_bit_process(arch: Arch) -> Arch:
    """What a 32-bit process runs on a kernel of this architecture."""
    return _32_BIT_RELATIVE.get(arch, arch)


def _series(prefix: str, first: int, last: int) -> str:
    return " ".join(f"{prefix}{number}" for number in range(first, last + 1))


def _gap(bits: int) -> str:
    return " ".join(["unknown"] * bits)


@cache
def register_names(arch: Arch) -> tuple[str, ...]:
    """perf's name for each of the 64 bits of a sample's register mask."""
    match arch:
        case Arch.X86_64 | Arch.I386:
            vectors = " ".join(f"XMM{half // 2}" for half in range(32))
            text = f"AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS {_series('R', 8, 15)} {_gap(8)} {vectors}"
        case Arch.AARCH64:
            text = f"{_series('x', 0, 29)} lr sp pc {_gap(13)} vg"
        case Arch.ARM:
            text = f"{_series('r', 0, 10)} fp ip sp lr pc"
        case Arch.RISCV64 | Arch.RISCV32:
            text = f"pc ra sp gp tp t0 t1 t2 s0 s1 {_series('a', 0, 7)} {_series('s', 2, 11)} {_series('t', 3, 6)}"
        case Arch.POWERPC:
            text = (
                f"{_series('r', 0, 31)} nip msr orig_r3 ctr link xer ccr softe trap dar dsisr sier mmcra "
                f"{_series('mmcr', 0, 3)} sier2 sier3 {_series('pmc', 1, 6)} sdar siar"
            )
        case Arch.S390:
            text = f"{_series('R', 0, 15)} {_series('FP', 0, 15)} MASK PC"
        case Arch.MIPS:
            text = f"PC {_series('$', 1, 25)} {_gap(2)} {_series('$', 28, 31)}"
        case Arch.LOONGARCH:
            text = f"PC {_series('%r', 1, 31)}"
        case Arch.CSKY:
            text = (
                f"tls lr pc unknown sp unknown {_series('a', 0, 3)} {_series('regs', 0, 9)} "
                f"{_series('exregs', 0, 14)} hi lo"
            )
        case Arch.UNKNOWN:
            text = ""
    names = tuple(text.split())
    return names + ("unknown",) * (64 - len(names))


def names_in_mask(arch: Arch, mask: int) -> list[str]:
    """The registers of a sample, in the order in which it stores them."""
    return [name for bit, name in enumerate(register_names(arch)) if mask >> bit & 1]
