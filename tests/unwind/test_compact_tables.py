"""What real runs do not reach: rare unwinding instructions, damaged tables, and SFrame beyond x86."""

import random

import pytest

from offperf.model.diagnostics import StackEnd
from offperf.objfile.elf import ElfFile
from support.assembled import STACK, Program, function
from support.naming import load
from support.programs import run_tool
from support.stacks import stacks_of


def described(name, directives):
    """It never returns and has no prologue, so only its entry in the table can say where its caller is."""
    return function(name, f".fnstart; {directives}; bl leaf; in_{name}: b .; .fnend", cfi=False)


ENTRIES = {
    "short": (".save {r4-r6, lr}; .pad #8", 20),
    "gaps": (".save {r0, r2}; .save {r5, r9, lr}", 8),
    "far": (".save {lr}; .pad #0x300", 0x300),
    "vectors": (".save {r4, lr}; .vsave {d8-d10}; .vsave {d16-d17}; .pad #4", 48),
    "framed": (".save {r11, lr}; .setfp r11, sp, #4; .pad #64", 200),
    "personal": (".personality leaf; .save {r4, r7, lr}; .pad #0x104; .vsave {d8}", 0x114),
}


def arm_program(directory):
    source = [".syntax unified; .fpu neon\n".replace(";", "\n"), function("leaf", "nop; in_leaf: bx lr", cfi=False)]
    source += [described(name, directives) for name, (directives, _) in ENTRIES.items()]
    source += [described("refusing", ".cantunwind"), function("start", ".cfi_undefined lr; bl leaf; in_start: nop")]
    return Program(directory, "armv7l", "".join(source))


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return arm_program(tmp_path_factory.mktemp("arm"))


def unwound(program, registers, stack):
    return stacks_of(load(program.with_dump(registers, stack), symfs=program.directory))[0]


@pytest.mark.parametrize("name", ENTRIES)
def test_each_kind_of_entry_finds_the_return_address(arm, name):
    registers = {"pc": arm["in_leaf"], "lr": arm[f"in_{name}"], "fp": STACK + 200}

    assert unwound(arm, registers, {ENTRIES[name][1]: arm["in_start"]}) == (["leaf", name, "start"], StackEnd.COMPLETE)


def test_a_function_that_nothing_describes_ends_the_stack(arm):
    assert unwound(arm, {"pc": arm["in_leaf"], "lr": arm["in_refusing"]}, {}) == (["leaf", "refusing"], StackEnd.NO_CFI)


def test_a_damaged_table_costs_only_callers(tmp_path):
    program = arm_program(tmp_path)
    data = program.with_dump({"pc": program["in_leaf"], "lr": program["in_vectors"]}, {48: program["in_start"]})
    original, chance, ends = program.path.read_bytes(), random.Random(1), set()
    for _ in range(60):
        damaged = bytearray(original)
        for section in map(program.elf.section, (".ARM.exidx", ".ARM.extab") * 6):
            damaged[section.offset + chance.randrange(section.size)] = chance.randrange(256)
        program.path.unlink()
        program.path.write_bytes(damaged)
        frames, end = stacks_of(load(data, symfs=tmp_path))[0]

        assert frames[:2] == ["leaf", "vectors"]
        ends.add(end)
    assert StackEnd.BAD_CFI in ends


def test_sframe_on_aarch64(tmp_path):
    save = "stp x29, x30, [sp, -48]!; .cfi_def_cfa_offset 48; .cfi_offset 29, -48; .cfi_offset 30, -40"
    source = ".cfi_sections .sframe\n" + function("leaf", "nop; in_leaf: ret")
    source += function("saving", f"{save}; bl leaf; in_saving: nop")
    program = Program(tmp_path, "aarch64", function("leaf", "ret"))
    (tmp_path / "prog.s").write_text(source)
    run_tool("aarch64-linux-gnu-as", "prog.s", "-o", "prog.o", cwd=tmp_path)
    run_tool("aarch64-linux-gnu-ld", "-shared", "prog.o", "-o", "prog", cwd=tmp_path)
    program.elf = ElfFile(program.path.read_bytes(), "prog")
    assert not program.elf.has_contents(".eh_frame") or not program.elf.section(".eh_frame").size

    found = unwound(program, {"pc": program["in_leaf"], "lr": program["in_saving"]}, {8: program["in_saving"]})

    assert found == (["leaf", "saving", "saving"], StackEnd.COMPLETE)
