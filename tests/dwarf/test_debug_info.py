"""Relocatable files, discarded code and damage."""

import struct

import pytest

from offperf.model.diagnostics import Diagnostics
from offperf.objfile.elf import ElfFile
from offperf.objfile.module_layout import module_section_addresses
from support.debug_programs import PROGRAMS, addresses_in, build, line_of, run_in
from support.differential import code_addresses, our_stacks
from support.elf_writer import ElfWriter


def names_and_lines(stacks):
    return {tuple((name, line) for name, _, line in stack) for stack in stacks}


INNERMOST = (("inner", line_of("value * 31")), ("middle", line_of("inner(value ^")), ("", line_of("middle(rounds)")))


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("target", ["x86_64", "i386", "aarch64", "armv7", "riscv64", "powerpc64", "powerpc", "s390x"])
def test_relocatable_file_has_each_section_at_its_given_address(tmp_path, target, version):
    path = build(tmp_path, f"clang -O1 -c -gdwarf-{version} -ffunction-sections --target={target}-linux-gnu")
    elf = ElfFile.open(path)
    placed = module_section_addresses(elf)
    by_number = {elf.section(name).number: address for name, address in placed.items()}

    def stacks_of(name):
        addresses = range(placed[name], placed[name] + elf.section(name).size)
        return names_and_lines(our_stacks(path, addresses, section_addresses=by_number))

    assert INNERMOST in stacks_of(".text.outer")
    assert all(len(stack) == 1 for stack in stacks_of(".text.callee"))
    assert (("", line_of("sink = 1")),) in stacks_of(".text.callee")


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_discarded_function_does_not_claim_the_code_at_low_addresses(tmp_path, linker):
    (tmp_path / "dead.c").write_text("extern volatile unsigned sink; void dead(void) {" + "sink++;" * 1000 + "}")
    flags = f"-O2 -g -fPIE -pie -ffunction-sections -Wl,--gc-sections -fuse-ld={linker}"
    program = build(tmp_path, f"gcc {flags} dead.c")

    stacks = our_stacks(program, addresses_in(program, "outer"))

    assert {file for stack in stacks for _, file, _ in stack} == {str(PROGRAMS / "nested.c")}


@pytest.fixture(scope="module")
def two_units(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-units")
    run_in(folder, "gcc -O2 -gdwarf-5 -c -Dmain=m -Douter=first -Dcallee=c -Dsink=s -o first.o", PROGRAMS / "nested.c")
    return build(folder, "gcc -O2 -gdwarf-5 first.o")


def patched(program, folder, section, offset, patch):
    data = bytearray(program.read_bytes())
    at = ElfFile.open(program).section(section).offset + offset
    data[at : at + len(patch)] = patch
    (folder / "damaged").write_bytes(data)
    return folder / "damaged"


@pytest.mark.parametrize(
    ("section", "offset", "patch", "keeps_lines", "keeps_inlines"),
    [
        (".debug_info", 0, struct.pack("<I", 1 << 30), False, False),
        (".debug_info", 4, b"\x09", False, False),
        (".debug_info", 48, b"\x7f" * 40, True, False),
        (".debug_line", 4, b"\x09", False, True),
    ],
    ids=["length", "version", "entries", "line table"],
)
def test_damaged_unit_is_reported_and_costs_only_its_own_frames(
    two_units, tmp_path, section, offset, patch, keeps_lines, keeps_inlines
):
    damaged, diagnostics = patched(two_units, tmp_path, section, offset, patch), Diagnostics()
    first, second = addresses_in(two_units, "first"), addresses_in(two_units, "outer")

    stacks = our_stacks(damaged, [*first, *second], diagnostics)

    assert stacks[len(first) :] == our_stacks(two_units, second)
    assert any(stack[0][2] for stack in stacks[: len(first)]) == keeps_lines
    assert any(len(stack) > 1 for stack in stacks[: len(first)]) == keeps_inlines
    [finding] = diagnostics
    assert (finding.kind, finding.path) == ("dwarf-damaged", str(damaged))
    assert "unit at 0x0 is damaged" in finding.message


def test_damaged_address_table_costs_nothing(two_units, tmp_path):
    damaged = patched(two_units, tmp_path, ".debug_aranges", 0, b"\xf0" * 4)
    addresses = addresses_in(two_units, "outer")

    assert our_stacks(damaged, addresses) == our_stacks(two_units, addresses)


def test_damaged_compressed_section_is_reported(tmp_path):
    program, diagnostics = build(tmp_path, "gcc -O2 -g -gz"), Diagnostics()

    stacks = our_stacks(patched(program, tmp_path, ".debug_info", 24, bytes(8)), [0x1000], diagnostics)

    assert stacks == [[("", "", 0)]]
    assert "zlib data is damaged" in str(*diagnostics)


def test_lookup_on_several_threads_gives_the_same_frames(libpython, monkeypatch):
    addresses = code_addresses(libpython)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    on_one = our_stacks(libpython, addresses)
    monkeypatch.setattr("os.cpu_count", lambda: 3)
    monkeypatch.setattr("offperf.objfile.dwarf._LARGE_INFO_BYTES", 0)

    assert our_stacks(libpython, addresses) == on_one


def test_unit_with_only_a_line_table_as_perf_inject_writes_for_jit_code(tmp_path):
    header = bytes([1, 1, 0, 1, 10]) + bytes(9) + b"\0\0"
    set_address, define_file = b"\0\x09\x02" + struct.pack("<Q", 0x1000), b"\0\x09\x03" + b"a.js\0" + bytes(3)
    line_42_for_16_bytes = b"\x03\x29\x01\x02\x10\x01"
    table = struct.pack("<HI", 2, len(header)) + header + set_address + define_file + line_42_for_16_bytes
    elf = ElfWriter().text()
    elf.section(".debug_abbrev", bytes([1, 0x11, 1, 0x10, 0x06, 0, 0, 0]))
    elf.section(".debug_info", struct.pack("<IHIBBI", 12, 2, 0, 8, 1, 0))
    elf.section(".debug_line", struct.pack("<I", len(table)) + table)

    assert our_stacks(elf.write(tmp_path / "jitted.so"), [0x100F, 0x1010]) == [[("", "a.js", 42)], [("", "", 0)]]
