"""Inlined frames and source lines, as the commands show them."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from offperf.objfile.dwarf import DebugInfo
from offperf.objfile.elf import ElfFile
from offperf.objfile.elf_symbols import symbol_value
from offperf.perfdata.attr import SampleField
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.load import load_profile
from support.builder import MARK_KERNEL, MARK_USER, RecordingBuilder
from support.command import run_offperf
from support.debug_programs import LOAD_ADDRESS, PROGRAMS, addresses_in, build, line_of, mapped, run_in
from support.differential import code_addresses, disagreements, llvm_stacks, our_stacks, tidy_path
from support.naming import sampled_locations
from support.paths import SYMFS, recording

CHAIN = SampleField.CALLCHAIN
THREE_FRAMES = [
    "inner",
    f"nested.c:{line_of('value * 31')} (inlined)",
    "middle",
    f"nested.c:{line_of('inner(value ^')} (inlined)",
    "outer",
    f"nested.c:{line_of('middle(rounds)')}",
]
KERNEL_TEXT = 0xFFFFFFFF81000000


def address_in_inner(program, **options):
    addresses = addresses_in(program, "outer")
    stacks = our_stacks(program, addresses, **options)
    wanted = ("inner", line_of("value * 31"))
    return next(address for address, stack in zip(addresses, stacks, strict=True) if stack[0][::2] == wanted)


def record_chain(folder, program, *elf_vaddrs, recorded_path=None):
    builder = mapped(program, recorded_path, fields=CHAIN)
    chain = [LOAD_ADDRESS + address for address in elf_vaddrs]
    builder.sample(chain[0], chain=[MARK_USER, *chain])
    return builder.write(folder)


def script(path, *flags):
    """The result, with the lines of frames and sources but no addresses."""
    result = run_offperf("script", "-i", path, "-F", "ip,sym,srcline", *flags)
    return [line if ":" in line else line.partition(" ")[2] for line in result.lines], result.stderr


def test_frame_pointer_stack_is_expanded_only_when_asked(tmp_path):
    program = build(tmp_path, "gcc -O2 -g")
    path = record_chain(tmp_path, program, address_in_inner(program))

    assert script(path, "--inline")[0] == THREE_FRAMES
    assert script(path)[0] == ["outer", f"nested.c:{line_of('value * 31')}"]


def test_dwarf_stack_keeps_its_inlined_middle_frames():
    flags = ("--symfs", SYMFS, "--no-children", "-g", "folded,0,caller,count", "-s", "comm")

    report = run_offperf("report", "-i", recording("ledger-dwarf"), "--stdio", *flags).stdout

    assert "hash_entries;hash_entry (inlined);mix (inlined);rotate (inlined)" in report


def test_caller_has_the_inlines_of_its_call_instruction(tmp_path):
    program = build(tmp_path, "gcc -O2 -g")
    addresses = addresses_in(program, "outer")
    stacks = our_stacks(program, addresses)
    returns_to = max(at for at, stack in zip(addresses, stacks, strict=True) if stack[0][0] == "calls_last") + 1

    frames, _ = script(record_chain(tmp_path, program, addresses_in(program, "callee")[0], returns_to), "--inline")

    inlined_line, outer_line = line_of("callee();"), line_of("calls_last();")
    assert frames[2:] == ["calls_last", f"nested.c:{inlined_line} (inlined)", "outer", f"nested.c:{outer_line}"]


def test_call_that_never_returns_stays_in_the_function_that_made_it(tmp_path):
    (tmp_path / "last.c").write_text(
        "_Noreturn void stop(void); static inline __attribute__((always_inline)) void give_up(void) { stop(); }\n"
        "void fails(void) { give_up(); }\n"
        "void follows(void) {}\n"
    )
    run_in(tmp_path, "gcc -O1 -g -shared -fPIC -falign-functions=1 last.c -o program")
    next_function = addresses_in(tmp_path / "program", "follows")[0]

    frames, _ = script(record_chain(tmp_path, tmp_path / "program", next_function, next_function), "--inline")

    assert frames[::2] == ["follows", "give_up", "fails"]


def test_inlined_function_is_one_row_however_many_copies_it_has(tmp_path):
    run_in(tmp_path, "gcc -O2 -g -c -Dmain=m -Douter=first -Dcallee=c -Dsink=s -o first.o", PROGRAMS / "nested.c")
    program = build(tmp_path, "gcc -O2 -g first.o")
    builder = mapped(program, fields=CHAIN)
    for address in [*addresses_in(program, "first"), *addresses_in(program, "outer")]:
        builder.sample(LOAD_ADDRESS + address, chain=[MARK_USER, LOAD_ADDRESS + address])

    report = run_offperf("report", "-i", builder.write(tmp_path), "--stdio", "--inline", "-g", "none", "-s", "sym")

    assert report.stdout.count("inner (inlined)") == 1


def test_dwarf_5_line_is_credited_to_the_header_that_holds_it(tmp_path):
    program = build(tmp_path, "g++ -O2 -gdwarf-5", "tree.cpp")
    start = addresses_in(program, "_M_erase")[0]

    frames, _ = script(record_chain(tmp_path, program, start), "--full-source-path")

    header, _, line = frames[1].rpartition(":")
    assert Path(header).name == "stl_tree.h"
    assert "_Rb_tree<" in Path(header).read_text().splitlines()[int(line) - 1]


def test_line_in_a_second_code_segment_after_a_large_bss(tmp_path):
    (tmp_path / "big.c").write_text("char big[1 << 20];\n")
    flags = "-O2 -g -ffunction-sections -c -o nested.o"
    run_in(tmp_path, f"gcc {flags}", PROGRAMS / "nested.c")
    run_in(tmp_path, "objcopy --rename-section .text.outer=.far nested.o")
    run_in(tmp_path, "gcc -Wl,--section-start=.far=0x800000 big.c nested.o -o program")
    program = tmp_path / "program"

    assert script(record_chain(tmp_path, program, address_in_inner(program)), "--inline")[0] == THREE_FRAMES


class TestSplitDwarf:
    @pytest.fixture(params=["gcc -gdwarf-4", "clang -gdwarf-5"])
    def compiler(self, request):
        return f"{request.param} -O2 -gsplit-dwarf"

    @pytest.fixture
    def path(self, tmp_path, compiler):
        """A recording of /app/program, which is in symfs. Its .dwo is still where it was built."""
        run_in(tmp_path, f"{compiler} -c -o unit.o", PROGRAMS / "nested.c")
        (tmp_path / "symfs/app").mkdir(parents=True)
        run_in(tmp_path, "gcc unit.o -o symfs/app/program")
        program = tmp_path / "symfs/app/program"
        return record_chain(tmp_path, program, address_in_inner(program), recorded_path="/app/program")

    def frames(self, path):
        return script(path, "--inline", "--symfs", path.parent / "symfs")

    def test_dwo_is_looked_for_under_symfs_and_named_when_missing(self, path, tmp_path):
        frames, warnings = self.frames(path)
        assert frames == ["outer", f"nested.c:{line_of('value * 31')}"]
        assert f"{tmp_path}/unit.dwo is missing" in warnings

        inside = tmp_path / "symfs" / tmp_path.relative_to("/")
        inside.mkdir(parents=True)
        shutil.move(tmp_path / "unit.dwo", inside)
        assert self.frames(path) == (THREE_FRAMES, "")

    def test_dwo_moved_beside_the_binary(self, path, tmp_path):
        shutil.move(tmp_path / "unit.dwo", tmp_path / "symfs/app")

        assert self.frames(path) == (THREE_FRAMES, "")

    def test_package_of_several_units(self, path, tmp_path, compiler):
        run_in(tmp_path, f"{compiler} -Douter=other -Dinner=decoy -c -o other.o", PROGRAMS / "nested.c")
        run_in(tmp_path, "llvm-dwp other.dwo unit.dwo -o symfs/app/program.dwp")

        assert self.frames(path) == (THREE_FRAMES, "")

    def test_dwo_of_another_build_is_not_used(self, path, tmp_path, compiler):
        run_in(tmp_path, f"{compiler} -Dinner=decoy -c -o symfs/app/unit.o", PROGRAMS / "nested.c")

        frames, warnings = self.frames(path)

        assert frames[0] == "outer"
        assert "unit.dwo is of another build" in warnings


def test_dwz_file_is_looked_for_under_symfs_and_named_when_missing(tmp_path):
    (tmp_path / "symfs").mkdir()
    program = build(tmp_path, "gcc -O2 -g", name="symfs/program")
    path = record_chain(tmp_path, program, address_in_inner(program), recorded_path="/program")
    shutil.copy(program, tmp_path / "twin")
    run_in(tmp_path, "dwz -m shared -M /shared.debug symfs/program twin")

    frames, warnings = script(path, "--inline", "--symfs", tmp_path / "symfs")
    assert frames[::2] == ["??", "??", "outer"]
    assert "/shared.debug" in warnings

    shutil.move(tmp_path / "shared", tmp_path / "symfs/shared.debug")
    assert script(path, "--inline", "--symfs", tmp_path / "symfs") == (THREE_FRAMES, "")


@pytest.mark.parametrize("with_kallsyms", [False, True])
def test_kernel_frames_are_expanded_from_a_vmlinux_that_ran_at_another_address(tmp_path, with_kallsyms):
    link = f"-nostdlib -static -Wl,-e,main,-Ttext={KERNEL_TEXT:#x},--defsym=_text={KERNEL_TEXT:#x}"
    vmlinux = build(tmp_path, f"gcc -O2 -g -fno-pie -mcmodel=kernel {link}", name="vmlinux")
    slide = 0x2000000
    builder = RecordingBuilder(fields=CHAIN)
    builder.kernel(KERNEL_TEXT + slide, 0x1000)
    builder.sample(ip := address_in_inner(vmlinux) + slide, chain=[MARK_KERNEL, ip])
    names = ("_text", "callee", "outer")
    lines = (f"{symbol_value(ElfFile.open(vmlinux), name) + slide:x} T {name}\n" for name in names)
    (tmp_path / "kallsyms").write_text("".join(lines))
    kallsyms = ("--kallsyms", tmp_path / "kallsyms") if with_kallsyms else ()

    assert script(builder.write(tmp_path), "--inline", "--vmlinux", vmlinux, *kallsyms)[0] == THREE_FRAMES


def test_module_frames_are_expanded(tmp_path):
    module, start = build(tmp_path, "gcc -O2 -g -c", name="nested.ko"), 0xFFFFFFFFC0001000
    builder = RecordingBuilder(fields=CHAIN)
    builder.kernel(KERNEL_TEXT, 0x1000)
    builder.module(start, 0x1000, str(module))
    text = ElfFile.open(module).section(".text")
    stacks = our_stacks(module, range(text.size), section_addresses={text.number: 0})
    ip = start + [stack[0][::2] for stack in stacks].index(("inner", line_of("value * 31")))
    builder.sample(ip, chain=[MARK_KERNEL, ip])

    assert script(builder.write(tmp_path), "--inline")[0] == THREE_FRAMES


def test_thousands_of_rust_samples_take_one_lookup_and_no_subprocess(tmp_path, monkeypatch):
    program = build(tmp_path, "rustc -g", "words.rs")
    builder = mapped(program, fields=CHAIN)
    addresses = code_addresses(program, 1000).tolist()
    for address in addresses * 3:
        builder.sample(LOAD_ADDRESS + address, chain=[MARK_USER, LOAD_ADDRESS + address])
    asked, look_up = [], DebugInfo.look_up
    monkeypatch.setattr(DebugInfo, "look_up", lambda *args, **flags: asked.append(args[1]) or look_up(*args, **flags))
    monkeypatch.delattr(subprocess, "Popen")

    report = run_offperf("report", "-i", builder.write(tmp_path), "--stdio", "--inline")

    assert "core::" in report.stdout
    assert "(inlined)" in report.stdout
    assert [len(batch) for batch in asked] == [len(addresses)]


def test_twenty_thousand_addresses_of_a_large_library_have_the_frames_of_llvm_symbolizer(tmp_path, libpython):
    addresses = code_addresses(libpython, 20_000).tolist()
    builder = mapped(libpython)
    for address in addresses:
        builder.sample(LOAD_ADDRESS + address)
    profile = load_profile(str(builder.write(tmp_path)), SymbolOptions())
    symbols = profile.symbols

    frames = symbols.frames_of(sampled_locations(profile), inline=True, lines=True)

    names = [*(function.name if function.inlined else "" for function in symbols.functions), ""]
    files = [*map(tidy_path, symbols.source_files), ""]
    ours = [
        [(names[frames.function[row]], files[frames.file[row]], frames.line[row]) for row in rows]
        for rows in np.split(np.arange(frames.starts[-1]), frames.starts[1:-1])
    ]
    assert disagreements(addresses, ours, llvm_stacks(libpython, addresses)) == []
