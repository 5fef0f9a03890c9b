"""A stripped Go program must give what its own symbol table and DWARF gave."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from offperf.model.diagnostics import Cause
from offperf.objfile.elf import ElfFile
from offperf.objfile.elf_symbols import elf_symbol_table
from offperf.objfile.layout import ElfLayout
from offperf.perfdata.attr import SampleField
from support.builder import BASIC, EventSpec, RecordingBuilder
from support.command import run_offperf
from support.naming import load, names_in, sampled, sampled_locations, warnings_in
from support.programs import require

SOURCE = Path(__file__).parent / "programs/app.go"


def built(directory, go, *flags, arch="amd64"):
    """The program with its DWARF is full/app, and the same code without is lean/app."""
    for name in ("full", "lean"):
        (directory / name).mkdir()
    uses_c = any("external" in flag for flag in flags)
    settings = {"GOOS": "linux", "GOARCH": arch, "CGO_ENABLED": str(int(uses_c)), "CC": "gcc", "GOFLAGS": ""}
    shutil.copy(SOURCE, directory)
    command = [require(go), "build", *flags, "-o", "full/app", SOURCE.name]
    subprocess.run(command, cwd=directory, env=os.environ | settings, check=True)
    elf = ElfFile.open(directory / "full/app")
    (directory / "lean/app").write_bytes(stripped(elf))
    return elf


def stripped(elf):
    """By blanking section headers, since strip knows one architecture and llvm-strip garbles Go's section names."""
    data, size = bytearray(elf.data), 64 if elf.is_64 else 40
    (table,) = struct.unpack_from(elf.byte_order + ("40xQ" if elf.is_64 else "32xI"), data)
    for section in elf.sections:
        if section.name.startswith((".symtab", ".debug", ".zdebug")):
            data[table + size * section.number : table + size * (section.number + 1)] = bytes(size)
    return data


def recording_in(directory, elf, prefixes, arch="x86_64"):
    """With a sample at every fourth byte of the functions whose names start so."""
    table = elf_symbol_table([elf], elf)
    rows = [row for row in range(len(table)) if table.name(row, demangled=False).startswith(prefixes)]
    addresses = np.concatenate([np.arange(table.start[row], table.end[row], 4, np.uint64) for row in rows])
    return sampled(directory, ElfLayout(elf).file_offsets(addresses).tolist(), "/app", arch=arch)


def stacks(recording, symfs):
    profile = load(recording, symfs=symfs)
    symbols = profile.symbols
    found = symbols.frames_of(sampled_locations(profile), inline=True, lines=True)
    assert not warnings_in(profile)
    frames = [
        (symbols.functions[function].name, symbols.source_files[file].rpartition("/")[2] if file >= 0 else "", line)
        for function, file, line in zip(found.function, found.file, found.line.tolist(), strict=True)
    ]
    return [frames[start:end] for start, end in zip(found.starts, found.starts[1:], strict=False)]


@pytest.mark.parametrize(
    ("go", "flags", "arch", "recorded_arch"),
    [
        ("go1.15", [], "amd64", "x86_64"),
        ("go1.17", [], "amd64", "x86_64"),
        ("go", [], "amd64", "x86_64"),
        ("go", [], "arm", "armv7l"),
        ("go", [], "s390x", "s390x"),
        ("go", ["-buildmode=pie", "-ldflags=-linkmode=external -extldflags=-fuse-ld=lld"], "amd64", "x86_64"),
        ("go1.26", [], "amd64", "x86_64"),
        ("go1.26", ["-buildmode=pie"], "arm64", "aarch64"),
    ],
    ids=str,
)
def test_names_lines_and_inlined_calls_are_those_of_the_dwarf(tmp_path, go, flags, arch, recorded_arch):
    if any("lld" in flag for flag in flags):
        require("ld.lld")
    elf = built(tmp_path, go, *flags, arch=arch)
    recording = recording_in(tmp_path, elf, ("main.churn", "main.planted", "runtime.printint"), recorded_arch)

    lean = stacks(recording, tmp_path / "lean")

    assert not ElfFile.open(tmp_path / "lean/app").section(".debug_info")
    assert [("main.mix", "app.go", 3), ("main.step", "app.go", 5), ("main.churn", "app.go", 11)] in lean
    assert lean == stacks(recording, tmp_path / "full")


@pytest.mark.parametrize("go", ["go1.15", "go", "go1.26"])
@pytest.mark.parametrize(
    ("arch", "recorded_arch", "registers"), [("amd64", "x86_64", 0b111 << 6), ("arm64", "aarch64", 0b1111 << 29)]
)
def test_stack_dumps_unwind_as_with_the_debug_frame(tmp_path, go, arch, recorded_arch, registers):
    elf = built(tmp_path, go, arch=arch)
    table = elf_symbol_table([elf], elf)
    spans = {
        table.name(row, demangled=False): (table.start.item(row), table.end.item(row)) for row in range(len(table))
    }
    fields = BASIC | SampleField.CALLCHAIN | SampleField.REGS_USER | SampleField.STACK_USER
    rec = RecordingBuilder(events=[EventSpec(fields=fields, user_regs=registers)], arch=recorded_arch)
    code = elf.loads[0]
    rec.mmap(code.vaddr, code.file_size, "/app", offset=code.offset)
    # Every word of the stack is another address, so a caller shows which word was read.
    stack = rec.words(range(spans["runtime.mallocgc"][0] + 4, spans["runtime.mallocgc"][0] + 260, 4))
    for ip in range(spans["main.plantedCaller"][0], spans["main.plantedCaller"][0] + 80, 4):
        regs = [0, 0x7000, ip] if arch == "amd64" else [0, spans["main.main"][0] + 24, 0x7000, ip]
        rec.sample(ip, regs=regs, stack=stack)
    command = ("script", "-i", rec.write(tmp_path), "-F", "ip", "--no-inline", "--max-stack", "2", "--symfs")

    lean, full = (run_offperf(*command, tmp_path / name).lines for name in ("lean", "full"))

    assert lean == full
    assert len(set(lean[1:20:2])) > 1


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("go")
    return directory, recording_in(directory, built(directory, "go"), ("main.churn",))


def test_annotate_shows_the_source_of_a_stripped_program(program):
    directory, recording = program

    result = run_offperf("annotate", "-i", recording, "--symfs", directory / "lean", "--prefix", directory, "--stdio")

    assert "return sum*31 + i" in result.stdout


@pytest.mark.parametrize(("at", "cause"), [(0, "unknown version"), (11, "table is damaged")])
def test_table_that_cannot_be_read_is_reported(program, tmp_path, at, cause):
    directory, recording = program
    elf = ElfFile.open(directory / "lean/app")
    data = bytearray(elf.data)
    data[elf.section(".gopclntab").offset + at] = 0x77
    (tmp_path / "app").write_bytes(data)
    profile = load(recording, symfs=tmp_path)

    assert set(names_in(profile)) == {Cause.STRIPPED}
    assert cause in warnings_in(profile)["damaged-binary"]
