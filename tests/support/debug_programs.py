"""Builds the programs in tests/dwarf/programs, and makes recordings of their addresses."""

from offperf.objfile.elf import ElfFile
from offperf.objfile.elf_symbols import elf_symbol_table
from support.builder import RecordingBuilder
from support.paths import ROOT
from support.programs import run_tool

PROGRAMS = ROOT / "tests/dwarf/programs"
LOAD_ADDRESS = 0x5500_0000_0000


def run_in(folder, command, *arguments):
    """`command` is split at blanks."""
    run_tool(*command.split(), *arguments, cwd=folder)


def build(folder, command, source="nested.c", name="program"):
    run_in(folder, command, PROGRAMS / source, "-o", name)
    return folder / name


def line_of(text, source="nested.c"):
    """The number of the first line that holds the text."""
    return next(number for number, line in enumerate((PROGRAMS / source).read_text().splitlines(), 1) if text in line)


def addresses_in(path, name_part):
    """Each byte of the first symbol that has `name_part` in its name."""
    table = elf_symbol_table([ElfFile.open(path)], None)
    row = next(row for row in range(len(table)) if name_part in table.name(row, demangled=False))
    return range(table.start.item(row), table.end.item(row))


def mapped(path, recorded_path=None, base=LOAD_ADDRESS, **options):
    """A builder whose process has the file's segments at `base` plus their own addresses."""
    builder = RecordingBuilder(**options)
    for load in ElfFile.open(path).loads:
        builder.mmap(base + load.vaddr, load.file_size, str(recorded_path or path), offset=load.offset)
    return builder
