"""Code of other architectures, and of the kernel."""

import pytest

import offperf
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.hot_code import hot_code
from offperf.objfile.elf import ET_CORE, ElfFile
from offperf.objfile.elf_symbols import symbol_value
from offperf.perfdata.attr import SampleField as F
from offperf.query.query import Query
from offperf.query.samples import every_sample
from support.assembled import Program, function
from support.builder import BASIC, EventSpec, RecordingBuilder
from support.command import run_offperf
from support.elf_writer import CODE, ElfWriter
from support.programs import require, run_tool

LOOP = """
extern void tick(void);
__attribute__((noinline)) static void helper(void) { tick(); tick(); }
void spin(int count) {
    while (count--)
        helper();
}
"""
KERNEL, LINKED, MODULE = 0xFFFFFFFF9A000000, 0xFFFFFFFF81000000, 0xFFFFFFFFC0100000
NOP5, SECOND = bytes.fromhex("0f1f440000"), 10**9


@pytest.mark.parametrize(
    ("arch", "flags"), [("aarch64", []), ("riscv64", []), ("i686", []), ("armv7l", []), ("armv7l", ["-mthumb"])]
)
def test_any_architecture_is_annotated_with_no_tool_installed(tmp_path, monkeypatch, arch, flags):
    program = Program(tmp_path, arch, LOOP, "-O1", "-g", "-fPIC", *flags, suffix=".c")
    data = program.with_samples(program["spin"] & ~1)
    monkeypatch.setenv("PATH", "")

    (found,) = offperf.open(data, symfs=tmp_path).annotate("spin")

    assert found.instructions[0].cost.samples == (1,)
    call = next(instruction for instruction in found.instructions if instruction.target_name == "helper")
    assert (call.flow, found.lines[call.file, call.line].text.strip()) == ("call", "helper();")
    assert any((instruction.target_name or "").startswith("spin+") for instruction in found.instructions)
    assert not any(instruction.text.startswith(".byte") for instruction in found.instructions)


def test_data_among_arm_code_is_not_disassembled(tmp_path):
    program = Program(tmp_path, "armv7l", function("pool", "ldr r0, =0xe1a00123; bx lr; .ltorg", cfi=False))
    (found,) = offperf.open(program.with_samples(program["pool"]), symfs=tmp_path).annotate()

    assert [instruction.text.split()[0] for instruction in found.instructions] == ["ldr", "bx", ".byte"]


def test_aarch64_is_spelled_as_objdump_does_and_pages_are_named(tmp_path):
    body = (
        "stp x29, x30, [sp, #-16]!; adrp x6, table; mov w3, #0; ldr x1, [x6, :lo12:table]; ldr x6, [x1, #24];"
        "ldr x0, [x6, #8]; ldr w2, [x0], #-4; mov w0, #-2; b.lo 1f; 1:ret"
    )
    data = ".data\n.p2align 12\n.skip 128\n.type table, %object\ntable: .quad 0\n.size table, 8"
    program = Program(tmp_path, "aarch64", function("work", body, cfi=False) + data)
    (found,) = offperf.open(program.with_samples(program["work"]), symfs=tmp_path).annotate()

    table = program["table"] - program.base
    assert [" ".join(instruction.text.split()) for instruction in found.instructions[:-1]] == [
        "stp x29, x30, [sp, #-16]!",
        f"adrp x6, {table - 128:x} <table-0x80>",
        "mov w3, #0x0",
        f"ldr x1, [x6, #128] // {table:x} <table>",
        "ldr x6, [x1, #24]",
        "ldr x0, [x6, #8]",
        "ldr w2, [x0], #-4",
        "mov w0, #0xfffffffe",
        f"b.cc {found.end - 4:x} <work+0x24>",
    ]


def test_a_long_function_is_whole_in_text_and_cut_to_its_samples_in_the_page(tmp_path):
    program = Program(tmp_path, "x86_64", function("long", ".rept 30000;1:nop;jne 1b;.endr", cfi=False))
    data = program.with_samples(program["long"] + 3, program["long"] + 89_998)
    lines = run_offperf("annotate", "-i", data, "--symfs", tmp_path).lines[6:]

    start = program["long"] - program.base
    assert len(lines) == 60_000
    assert lines[-1] == f"50.00 : {start + 89_998:x}: jne {start + 89_997:x} <long+{89_997:#x}>"
    profile = offperf.open(data, symfs=tmp_path)._resolved
    code = hot_code(profile, every_sample(profile, Query(), stacks=False), AnnotateOptions())
    assert (code.instruction_count, code.instruction_of_row.tolist()) == (2, [0, 1])
    assert "60,000 instructions" in code.functions[0].problem


def test_calls_through_the_got_are_named(tmp_path):
    program = Program(tmp_path, "x86_64", LOOP, "-O1", "-fPIC", "-fno-plt", suffix=".c")
    (found,) = offperf.open(program.with_samples(program["helper"]), symfs=tmp_path).annotate()

    assert "tick@got" in {instruction.target_name for instruction in found.instructions}


def test_stripped_code_is_annotated_by_its_cfi_range(tmp_path):
    program = Program(tmp_path, "x86_64", LOOP, "-O1", "-fPIC", suffix=".c")
    command = ("annotate", "-i", program.with_samples(program["helper"]), "--symfs", tmp_path)
    run_tool("strip", program.path)

    assert "pass --group-stripped" in run_offperf(*command, status=1).stderr
    assert "<tick@plt>" in run_offperf(*command, "--group-stripped").stdout


def test_events_are_apart_unless_grouped_and_cpus_filter(tmp_path):
    program = Program(tmp_path, "x86_64", function("work", "nop; ret"))
    rec = RecordingBuilder(events=[EventSpec(name, BASIC | F.CPU) for name in ("cycles", "misses")])
    rec.mmap(program.base, 1 << 20, "/prog", offset=0)
    text = program.elf.section(".text")
    for into, event, cpu, period in ((0, 0, 0, 9), (1, 0, 1, 1), (1, 1, 1, 5)):
        rec.sample(program.base + text.offset + into, event=event, cpu=cpu, period=period)
    command = ("annotate", "-i", rec.write(tmp_path), "--symfs", tmp_path)

    def margins(*options):
        return [line.partition(" :")[0] for line in run_offperf(*command, *options).lines if line[0].isdigit()]

    assert margins() == ["90.00", "10.00", "0.00", "100.00"]
    assert margins("--group", "--percent-type", "local-hits") == ["50.00 0.00", "50.00 100.00"]
    assert margins("--group", "-C", "1", "-n") == ["0 0", "1 1"]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """A vmlinux and a module, and a recording in which `work` is traced from 2 s to 4 s and probed from 6 s."""
    require("ld.lld")
    directory = tmp_path_factory.mktemp("kernel")
    work = function("work", f".byte {', '.join(map(str, NOP5))}; push %r13; call tracer; ret", cfi=False)
    (directory / "k.s").write_text(
        f".globl _text\n_text: nop\n.p2align 4\n{work}{function('tracer', 'ret', cfi=False)}"
    )
    flags = ("--target=x86_64-linux-gnu", "-nostdlib")
    run_tool(
        "clang",
        *flags,
        "-static",
        "-fuse-ld=lld",
        f"-Wl,-Ttext={LINKED:#x},-e,_text",
        "k.s",
        "-o",
        "image",
        cwd=directory,
    )
    (directory / "m.c").write_text("void printk(int); static int hits; int serve(void) { printk(++hits); return 0; }")
    run_tool("clang", *flags, "-O1", "-fno-pic", "-c", "m.c", "-o", "m.ko", cwd=directory)
    tracer = symbol_value(ElfFile.open(directory / "image"), "tracer") - LINKED
    (directory / "kallsyms").write_text(f"{KERNEL:x} T _text\n{KERNEL + 16:x} t work\n{KERNEL + tracer:x} t tracer\n")

    rec = RecordingBuilder()
    rec.kernel(KERNEL, 0x1000)
    rec.module(MODULE, 0x1000, "/m.ko")
    call = b"\xe8" + (tracer - 21).to_bytes(4, "little")
    rec.sample(MODULE, SECOND)
    rec.sample(KERNEL + 21, SECOND)
    rec.poke(KERNEL + 16, NOP5, call, 2 * SECOND)
    rec.sample(KERNEL + 16, 3 * SECOND)
    rec.poke(KERNEL + 16, call, NOP5, 4 * SECOND)
    rec.poke(KERNEL + 21, b"\x41", b"\xcc", 6 * SECOND)
    rec.write(directory)
    return directory


def annotate_kernel(kernel, *options, status=0):
    return run_offperf(
        "annotate", "-i", kernel / "perf.data", "--symfs", kernel, "--no-source", *options, status=status
    )


@pytest.mark.parametrize("with_kallsyms", [False, True])
def test_pokes_are_marked_with_their_old_and_new_form(kernel, with_kallsyms):
    options = ["--kallsyms", kernel / "kallsyms"] * with_kallsyms
    assert annotate_kernel(kernel, "-k", kernel / "image", *options, "work").lines[6:11] == [
        "50.00 : ffffffff81000010: nopl (%rax,%rax,1)",
        ": ^ text poke at 2.000000: nopl (%rax,%rax,1) => call ffffffff8100001d <tracer>",
        ": ^ text poke at 4.000000: call ffffffff8100001d <tracer> => nopl (%rax,%rax,1)",
        "50.00 : ffffffff81000015: push %r13",
        ": ^ text poke at 6.000000: push %r13 => int3",
    ]


def test_time_shows_the_code_as_it_was_then(kernel):
    profile = offperf.open(kernel / "perf.data", symfs=kernel, vmlinux=kernel / "image")

    def at(time):
        return [
            (found.text.split()[0], *found.cost.samples)
            for found in profile.annotate("work", time=time)[0].instructions
        ]

    assert at("2.5,3.5") == [("call", 1), ("push", 0), ("call", 0), ("ret", 0)]
    assert at(",3.5")[:2] == [("call", 1), ("push", 1)]
    assert at("7,") == [("nopl", 0), ("int3", 0), (".byte", 0), ("call", 0), ("ret", 0)]


def test_a_modules_unrelocated_references_are_named(kernel):
    text = annotate_kernel(kernel, "serve").stdout

    assert "call   <printk>" in text
    assert "# <hits>" in text


def test_kallsyms_alone_has_no_code(kernel):
    options = ("--kallsyms", kernel / "kallsyms")

    assert "--vmlinux" in annotate_kernel(kernel, *options, "work", status=1).stderr
    assert "not annotated" in annotate_kernel(kernel, *options).stderr
    assert "not annotated" not in annotate_kernel(kernel, *options, "--skip-missing").stderr


def test_code_comes_from_a_kcore_dir_also_under_symfs(kernel, tmp_path):
    code = ElfFile.open(kernel / "image").bytes_at(LINKED, 64)
    ElfWriter(kind=ET_CORE).section("load", code, flags=CODE, addr=KERNEL).write(tmp_path / "kcore_dir/kcore")
    (tmp_path / "kcore_dir/kallsyms").write_text((kernel / "kallsyms").read_text() + f"{MODULE:x} t serve\t[m]\n")
    (tmp_path / "data").write_bytes((kernel / "perf.data").read_bytes())

    result = run_offperf("annotate", "-i", tmp_path, "--symfs", kernel, "work")
    assert "0.00 : ffffffff9a000017: call ffffffff9a00001d <tracer>" in result.lines
    assert "--vmlinux" in result.stderr


def test_only_a_prefix_leads_to_a_source_outside_the_symfs(tmp_path):
    program = Program(tmp_path, "x86_64", LOOP, "-O1", "-g", "-fPIC", suffix=".c")
    data = program.with_samples(program["spin"])
    (tmp_path / "root").mkdir()
    program.path.rename(tmp_path / "root/prog")

    result = run_offperf("annotate", "-i", data, "--symfs", tmp_path / "root")

    assert "while (count--)" not in result.stdout
    assert "--prefix /" in result.stderr
    assert (
        "while (count--)" in run_offperf("annotate", "-i", data, "--symfs", tmp_path / "root", "--prefix", "/").stdout
    )


def test_a_source_with_a_relative_path_is_found_beside_the_binary(tmp_path):
    (built := tmp_path / "opt").mkdir()
    program = Program(built, "x86_64", LOOP, "-O1", "-g", "-fPIC", "-fdebug-compilation-dir=.", suffix=".c")
    rec = RecordingBuilder()
    rec.mmap(program.base, 0x10000, "/opt/prog")
    rec.sample(program.base + next(load.offset for load in program.elf.loads if load.flags & 1))

    assert "while (count--)" in run_offperf("annotate", "-i", rec.write(tmp_path), "--symfs", tmp_path, "spin").stdout


def test_a_link_out_of_the_symfs_is_given_as_the_cause(tmp_path):
    program = Program(tmp_path, "x86_64", LOOP, "-O1", "-fPIC", suffix=".c")
    (root := tmp_path / "root").mkdir()
    (root / "prog").symlink_to(program.path)
    flags = "-i", program.with_samples(program["spin"]), "--symfs", root

    assert "symbolic link that leads out" in run_offperf("annotate", *flags, "spin", status=1).stderr
    assert "symbolic link that leads out" in run_offperf("report", *flags).stderr


def test_a_prefix_that_does_not_exist_is_named(tmp_path):
    program = Program(tmp_path, "x86_64", LOOP, "-O1", "-g", "-fPIC", suffix=".c")
    flags = "-i", program.with_samples(program["spin"]), "--symfs", tmp_path, "--prefix", tmp_path / "typo"

    assert "typo: the directory given with --prefix does not exist" in run_offperf("annotate", *flags).stderr
