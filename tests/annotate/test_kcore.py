"""A recording with a kcore, together with the vmlinux and the modules that have the lines."""

import pytest

import offperf
from offperf.objfile.elf import ET_CORE, ElfFile
from support.builder import RecordingBuilder
from support.command import run_offperf
from support.elf_writer import CODE, ElfWriter
from support.programs import require, run_tool

KERNEL, LINKED, MODULE = 0xFFFFFFFF9A000000, 0xFFFFFFFF81000000, 0xFFFFFFFFC0100000
BUILD_ID = "ab" * 20


def call(source, target):
    return b"\xe8" + (target - source - 5).to_bytes(4, "little", signed=True)


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """At boot, the first instructions of `_text` and of the module's `serve` became calls to each other."""
    require("ld.lld")
    root = tmp_path_factory.mktemp("box")
    flags = ("--target=x86_64-linux-gnu", "-nostdlib", "-O1", "-g", "-fno-pic", "-mcmodel=kernel")
    for file, name in (("k.c", "_text"), ("m.c", "serve")):
        (root / file).write_text(f'void {name}(void) {{\n__asm__(".byte 15, 31, 68, 0, 0");\n}}\n')
    (root / "debug").mkdir()
    link = f"-Wl,-Ttext={LINKED:#x},-e,_text,--build-id=0x{BUILD_ID}"
    run_tool("clang", *flags, "-static", "-fuse-ld=lld", link, "k.c", "-o", "debug/vmlinux", cwd=root)
    run_tool("clang", *flags, "-c", "m.c", "-o", "m.ko", cwd=root)
    assert ElfFile.open(root / "debug/vmlinux").bytes_at(LINKED, 6) == bytes.fromhex("0f1f440000c3")

    kcore = ElfWriter(kind=ET_CORE)
    for start, other in ((KERNEL, MODULE), (MODULE, KERNEL)):
        kcore.section(f"load{start:x}", call(start, other) + b"\xc3", flags=CODE, addr=start)
    kcore.write(root / "run/kcore_dir/kcore")
    (root / "run/kcore_dir/kallsyms").write_text(f"{KERNEL:x} T _text\n{MODULE:x} t serve\t[m]\n")
    rec = RecordingBuilder()
    rec.kernel(KERNEL, 0x1000)
    rec.build_id("[kernel.kallsyms]", bytes.fromhex(BUILD_ID), misc=1)
    rec.module(MODULE, 0x1000, "/m.ko")
    rec.sample(KERNEL)
    rec.sample(MODULE)
    rec.write(root).rename(root / "run/data")
    return root


def first_instructions(box, **options):
    annotations = offperf.open(box / "run", symfs=box, **options).annotate()
    firsts = {annotation.symbol: annotation.instructions[0] for annotation in annotations}
    return {name: (found.address, found.text, found.file[-3:], found.line) for name, found in firsts.items()}


def test_a_module_does_not_move_with_the_kernel_and_has_its_own_lines(box):
    assert first_instructions(box, symbols_dirs=[box / "debug"]) == {
        "_text": (LINKED, f"call   {MODULE:x} <serve>", "k.c", 2),
        "serve": (MODULE, f"call   {LINKED:x} <_text>", "m.c", 2),
    }


def test_a_named_vmlinux_gives_the_lines_and_the_kcore_the_code(box):
    assert first_instructions(box, vmlinux=box / "debug/vmlinux") == {
        "_text": (LINKED, f"call   {MODULE:x} <serve>", "k.c", 2),
        "serve": (0, f"call   {KERNEL:x} <_text>", "m.c", 2),
    }


@pytest.mark.parametrize(("name", "symbols"), [("m", ["serve"]), ("m.ko", ["serve"]), ("vmlinux", ["_text", "serve"])])
def test_the_kernel_and_a_module_in_its_kcore_are_found_by_their_file_names(box, name, symbols):
    assert sorted(found.symbol for found in offperf.open(box / "run", symfs=box).annotate(dsos=name)) == symbols


def test_a_pack_keeps_the_lines_of_a_module_in_a_kcore(box, tmp_path):
    run_offperf("pack", "-i", box / "run", "--symfs", box, "-o", tmp_path / "run.tar.gz")

    assert "m.c:2" in run_offperf("annotate", "-i", tmp_path / "run.tar.gz", "serve").stdout


def test_a_longer_name_without_samples_is_suggested(box):
    result = run_offperf("annotate", "-i", box / "run", "--symfs", box, "--time", "5,6", "text", status=1)

    assert "  _text  ([kernel.kallsyms], samples: 0)" in result.stderr
