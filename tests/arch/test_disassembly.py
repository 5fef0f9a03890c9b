import random

import pytest

from offperf.arch.disassembly import Disassembler
from offperf.arch.instruction import Flow
from offperf.arch.registers import Arch, arch_of_elf, arch_of_name, names_in_mask


def disassemble(arch, code, **options):
    return list(Disassembler(arch, **options).disassemble(bytes.fromhex(code), 0x1000))


@pytest.mark.parametrize(
    ("arch", "options", "code", "flow", "target"),
    [
        (Arch.X86_64, {}, "e8fb000000", Flow.CALL, 0x1100),
        (Arch.X86_64, {"intel": True}, "75fe", Flow.JUMP, 0x1000),
        (Arch.X86_64, {}, "ff242500100000", Flow.JUMP, None),
        (Arch.X86_64, {}, "f3c3", Flow.RETURN, None),
        (Arch.I386, {}, "e8fb000000", Flow.CALL, 0x1100),
        (Arch.AARCH64, {}, "40000094", Flow.CALL, 0x1100),
        (Arch.AARCH64, {}, "80000836", Flow.JUMP, 0x1010),
        (Arch.AARCH64, {}, "81000054", Flow.JUMP, 0x1010),
        (Arch.AARCH64, {}, "ff0b5fd6", Flow.RETURN, None),
        (Arch.ARM, {}, "3e0000eb", Flow.CALL, 0x1100),
        (Arch.ARM, {}, "0200009a", Flow.JUMP, 0x1010),
        (Arch.ARM, {"thumb": True}, "fee7", Flow.JUMP, 0x1000),
        (Arch.ARM, {"thumb": True}, "10bd", Flow.RETURN, None),
        (Arch.RISCV64, {}, "ef000010", Flow.CALL, 0x1100),
        (Arch.RISCV64, {}, "e30eb5fe", Flow.JUMP, 0xFFC),
        (Arch.RISCV64, {}, "97100000e7800001", Flow.CALL, 0x2010),
        (Arch.RISCV64, {}, "8280", Flow.RETURN, None),
    ],
)
def test_branches_have_a_kind_and_an_absolute_target(arch, options, code, flow, target):
    last = disassemble(arch, code, **options)[-1]
    assert (last.flow, last.target) == (flow, target)


@pytest.mark.parametrize(
    ("arch", "options", "code", "reference"),
    [
        (Arch.X86_64, {}, "488d05f9000000", 0x1100),
        (Arch.X86_64, {"intel": True}, "488d05f9feffff", 0xF00),
        (Arch.RISCV64, {}, "1715000013050501", 0x2010),
    ],
)
def test_data_named_relative_to_the_code_gets_its_address(arch, options, code, reference):
    assert disassemble(arch, code, **options)[-1].reference == reference


def test_x86_has_two_syntaxes():
    assert disassemble(Arch.X86_64, "4889e5")[0].text == "movq %rsp, %rbp"
    assert disassemble(Arch.X86_64, "4889e5", intel=True)[0].text == "mov rbp, rsp"


@pytest.mark.parametrize("unknown", ["0f01e8", "f30f3af0c001", "f20f38f84c2408", "c4e27b4b0c08"])
def test_new_x86_instructions_keep_the_listing_in_step(unknown):
    assert [found.code.hex() for found in disassemble(Arch.X86_64, unknown + "c3")] == [unknown, "c3"]


def test_an_unknown_vector_instruction_is_skipped_whole():
    vaddph, ret = disassemble(Arch.X86_64, "62f57c4858442401c3")
    assert vaddph.text == ".byte 0x62, 0xf5, 0x7c, 0x48, 0x58, 0x44, 0x24, 0x01"
    assert (ret.address, ret.flow) == (0x1008, Flow.RETURN)


@pytest.mark.parametrize("arch", [Arch.X86_64, Arch.I386, Arch.AARCH64, Arch.ARM, Arch.RISCV64])
def test_any_bytes_are_covered_exactly_once(arch):
    code = random.Random(1).randbytes(9001)
    assert b"".join(found.code for found in disassemble(arch, code.hex())) == code


def test_architectures_are_known_by_name_and_by_elf_machine():
    assert [arch_of_name(name) for name in ("i686", "armv7l", "arm64", "vax")] == ["i386", "arm", "aarch64", "unknown"]
    assert (arch_of_elf(243, True), arch_of_elf(243, False)) == (Arch.RISCV64, Arch.RISCV32)


def test_registers_come_in_the_order_of_their_mask_bits():
    assert names_in_mask(Arch.X86_64, 0x10180 | 3 << 34) == ["SP", "IP", "R8", "XMM1", "XMM1"]
    assert names_in_mask(Arch.AARCH64, 7 << 30 | 1 << 46) == ["lr", "sp", "pc", "vg"]


@pytest.mark.parametrize("arch", [Arch.X86_64, Arch.I386, Arch.AARCH64])
def test_decoding_in_bulk_gives_the_same_instructions(arch):
    code, disassembler = random.Random(1).randbytes(6000) * 12, Disassembler(arch)

    assert list(disassembler.decode(code, 1 << 30)) == list(disassembler.disassemble(code, 1 << 30))
