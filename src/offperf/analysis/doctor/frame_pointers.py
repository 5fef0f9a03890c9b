"""Finds the binaries that break frame-pointer stacks, by reading the code of some of their functions."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from offperf.analysis.doctor.commands import Commands
from offperf.analysis.doctor.generated_code import python_remedy
from offperf.analysis.doctor.harm import is_c_library
from offperf.analysis.doctor.names import about
from offperf.analysis.doctor.result import Finding
from offperf.analysis.doctor.shares import Shares
from offperf.analysis.doctor.stack_facts import binary_by_location, walked_by_frame_pointers
from offperf.arch.disassembly import Disassembler
from offperf.arch.instruction import Flow
from offperf.arch.registers import X86, Arch, arch_of_elf
from offperf.model.columns import F64, NO_ID, U64, Mask, look_up
from offperf.model.errors import SymbolFileError
from offperf.model.tables import BinaryKind
from offperf.objfile.cfi import function_ranges
from offperf.resolve.images import Image
from offperf.resolve.profile import ResolvedProfile

_FUNCTIONS_JUDGED = 12
_FUNCTIONS_READ = 64
_BYTES_READ = 1024
_RISCV_SET_UP = r"(c\.)?addi(4spn)? s0, sp"
_SETS_UP_A_FRAME = {
    Arch.X86_64: r"mov rbp, rsp|lea rbp, \[rsp",
    Arch.I386: r"mov ebp, esp",
    Arch.AARCH64: r"(mov|add) (x29|fp), sp|sub (x29|fp), sp",
    Arch.RISCV64: _RISCV_SET_UP,
    Arch.RISCV32: _RISCV_SET_UP,
}
_GO_LEAVES = "Go has no option that gives such functions a frame."
_C_LEAVES = "A compiler may build such functions so even when it is told to keep frame pointers."
_USUAL_LOSS_PERCENT = 25.0
"""Nearly every such recording loses some callers in the C library and in leaves. Up to this share, that is a note."""


def missing_frame_pointers(profile: ResolvedProfile, shares: Shares, commands: Commands) -> Iterator[Finding]:
    walked = walked_by_frame_pointers(profile, shares)
    if not walked.any():
        return
    symbols = profile.symbols
    percents, hottest_first = _percent_by_binary(profile, shares, walked), shares.hottest_locations()
    binary_of_hottest = symbols.binary_of(hottest_first)
    for number in np.flatnonzero(percents).tolist():
        image = symbols.image(number)
        if image.binary.kind is not BinaryKind.USER:
            continue
        verdicts = _keep_frame_pointers(image, symbols.elf_vaddr_of(hottest_first[binary_of_hottest == number]))
        if 2 * sum(verdicts) < len(verdicts):
            message = (
                f"It is built without frame pointers ({verdicts.count(False)} of {len(verdicts)} functions examined "
                "have none), so the callers of its code are missing or wrong."
            )
            percent, is_usual = float(percents[number]), is_c_library(image.binary.name)
            rebuild = "Build it with -fno-omit-frame-pointer (Rust: -C force-frame-pointers=yes), or unwind with DWARF."
            found = Finding("no-frame-pointers", "", message, "Unwind with DWARF." if is_usual else rebuild)
            found = _with_share(image, found, percent, is_usual, commands)
            if not is_usual and (for_python := python_remedy(commands))[1]:
                found = found._replace(remedy=for_python[0], commands=for_python[1])
            yield found
        elif percent := _share_of_frameless_leaves(profile, shares, walked, number):
            message = "Its hottest functions that call nothing set up no frame, so stacks skip their direct callers."
            remedy = "Unwind with DWARF. " + (_GO_LEAVES if image.go_table else _C_LEAVES)
            yield _with_share(image, Finding("frameless-leaves", "", message, remedy), percent, True, commands)


def _percent_by_binary(profile: ResolvedProfile, shares: Shares, walked: Mask) -> F64:
    """Every stack starts in the C or C++ runtime and loses nothing there, so those count only where they run."""
    binary, count = binary_by_location(profile, shares), len(profile.binaries)
    is_runtime = np.array([is_c_library(known.name) for known in profile.binaries] + [False])
    running = look_up(binary, shares.first_user_locations())
    in_runtime = walked & is_runtime[running]
    elsewhere = shares.percent_by_id(np.where(is_runtime[binary], np.int32(NO_ID), binary), count, walked)
    return elsewhere + np.bincount(running[in_runtime], shares.case_percent[in_runtime], count)


def _with_share(image: Image, finding: Finding, percent: float, is_usual: bool, commands: Commands) -> Finding:
    return about(image, finding)._replace(
        commands=commands.record("--call-graph", "dwarf"),
        percent=percent,
        harm=percent,
        tried=(),
        is_problem=not is_usual or percent >= _USUAL_LOSS_PERCENT,
    )


def _share_of_frameless_leaves(profile: ResolvedProfile, shares: Shares, walked: Mask, binary: int) -> float:
    """Only on x86: elsewhere the link register gives a leaf's caller."""
    symbols, image = profile.symbols, profile.symbols.image(binary)
    elf = image.runtime_elf
    if elf is None or (arch := arch_of_elf(elf.machine, elf.is_64)) not in X86:
        return 0.0
    first = shares.first_user_locations()
    cases, locations = np.flatnonzero(first >= 0), first[first >= 0]
    functions = symbols.function_of(locations)
    chosen = walked[cases] & (symbols.binary_of(locations) == binary) & (functions >= 0)
    percents = np.bincount(functions[chosen], shares.case_percent[cases[chosen]])
    total = 0.0
    for number in np.argsort(-percents, kind="stable")[: min(_FUNCTIONS_JUDGED, np.count_nonzero(percents))].tolist():
        function = symbols.functions[number]
        is_read_whole = function.end - function.start <= _BYTES_READ and ".cold" not in function.name
        if is_read_whole and _keeps_frame_pointer(image, arch, function.start, function.end) is None:
            total += float(percents[number])
    return total


def _keep_frame_pointers(image: Image, sampled: U64) -> list[bool]:
    """Whether each of some functions keeps one. Only those that make calls tell: a leaf may have no frame anyway."""
    elf = image.runtime_elf
    arch = arch_of_elf(elf.machine, elf.is_64) if elf else Arch.UNKNOWN
    if elf is None or arch not in _SETS_UP_A_FRAME:
        return []
    starts, ends = image.symbols.start, image.symbols.end
    with suppress(SymbolFileError):
        if len((described := function_ranges(elf)).starts):
            starts, ends = described
    rows = np.searchsorted(starts, sampled, "right") - 1
    hit = rows[rows >= 0][sampled[rows >= 0] < ends[rows[rows >= 0]]].tolist()
    spread = range(0, len(starts), len(starts) // _FUNCTIONS_READ + 1)

    def verdicts(chosen: Iterable[int]) -> list[bool]:
        spans = ((starts.item(row), ends.item(row)) for row in islice(dict.fromkeys(chosen), _FUNCTIONS_READ))
        judged = (_keeps_frame_pointer(image, arch, *span) for span in spans if span[0] != elf.entry)
        return list(islice((verdict for verdict in judged if verdict is not None), _FUNCTIONS_JUDGED))

    return verdicts(hit) or verdicts(spread)


def _keeps_frame_pointer(image: Image, arch: Arch, start: int, end: int) -> bool | None:
    """None for a leaf, and for a piece that a compiler split off, which runs in its function's frame."""
    row = image.symbols.row_at(start)
    if row >= 0 and ".cold" in image.symbols.name(row, demangled=False):
        return None
    code = image.read_code(start, min(end - start, _BYTES_READ))
    sets_up = calls = False
    for instruction in Disassembler(arch, intel=True).disassemble(code, start):
        sets_up |= bool(re.match(_SETS_UP_A_FRAME[arch], instruction.text))
        calls |= instruction.flow is Flow.CALL
        if sets_up:
            return True
    return False if calls else None
