"""Binaries as each linker lays them out for each architecture."""

import re

import pytest

from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile
from support.elf_writer import CODE, ElfWriter
from support.naming import names, sampled
from support.programs import require, run_tool

CALLEES = ["one", "two", "three", "taken"]
CALLER = """
void one(void), two(void), three(void), taken(void), indirect(void);
static void chosen(void) {}
void *resolver(void) { return chosen; }
__asm__(".globl indirect; .hidden indirect; .type indirect, %gnu_indirect_function; .set indirect, resolver");
void _start(void) { three(); one(); indirect(); two(); taken(); }
#ifdef __PIC__
void *address(void) { return taken; }
#endif
"""
TRIPLES = {
    "x86_64": "x86_64-linux-gnu",
    "i386": "i386-linux-gnu",
    "aarch64": "aarch64-linux-gnu",
    "arm": "arm-linux-gnueabihf",
    "riscv64": "riscv64-linux-gnu",
    "s390x": "s390x-linux-gnu",
    "ppc64le": "powerpc64le-linux-gnu",
}
IBT, BTI = "-fcf-protection -Wl,-z,", "-mbranch-protection=standard -Wl,-z,force-bti"
LINKS = [
    *(
        (arch, linker, flags)
        for arch in TRIPLES
        for linker in ("bfd", "gold", "lld", "mold")
        for flags in ("-shared -fPIC", "-fno-pic -no-pie -Wl,-z,now")
        if (arch, linker) not in (("riscv64", "gold"), ("s390x", "lld"))
    ),
    *(
        (arch, linker, f"{kind} {flags}")
        for arch in ("x86_64", "i386")
        for kind in ("-shared -fPIC", "-fno-pic -no-pie")
        for linker, flags in (
            ("bfd", IBT + "ibtplt"),
            ("lld", IBT + "force-ibt"),
            ("lld", "-Wl,-z,retpolineplt"),
            ("lld", "-Wl,-z,retpolineplt,-z,now"),
        )
    ),
    *(
        ("aarch64", linker, f"{kind} {BTI}{pac}")
        for linker in ("bfd", "lld")
        for kind in ("-shared -fPIC", "-fno-pic -no-pie")
        for pac in ("", ",-z,pac-plt")
    ),
    ("arm", "bfd", "-shared -fPIC -Wl,--long-plt"),
]


def link(directory, arch, linker, flags, source, output):
    cross = linker in ("bfd", "gold") and arch not in ("x86_64", "i386")
    program = require(f"{TRIPLES[arch]}-ld.{linker}" if cross else f"ld.{linker}")
    (directory / "source.c").write_text(source)
    options = [f"--target={TRIPLES[arch]}", f"--ld-path={program}", "-nostdlib", "-Wl,--build-id", "source.c"]
    options += ["-mno-relax"] if arch == "riscv64" else []
    run_tool("clang", *options, *flags.split(), "-o", output, cwd=directory)
    return directory / output


def called_by_start(program, arch):
    """The file offsets that `_start` calls, in order, as a disassembler reads them."""
    features = {"arm": ["--triple=armv7"], "riscv64": ["--mattr=+c"]}.get(arch, [])
    listing = run_tool("llvm-objdump", "--disassemble-symbols=_start", "--no-show-raw-insn", *features, program)
    if arch == "riscv64":
        pairs = re.findall(r"(\w+):\s+auipc\s+ra, (\d+)\n.*jalr\s+(-?\d+)?", listing)
        targets = [(int(at, 16) + (int(high) << 12) + int(low or 0)) % 2**32 for at, high, low in pairs]
    else:
        targets = [int(at, 16) for at in re.findall(r"\t(?:call[lq]|bl|brasl\t%r14,)\s+0x(\w+)", listing)]
    loads = ElfFile.open(program).loads
    return [at - load.vaddr + load.offset for at in targets for load in loads if 0 <= at - load.vaddr < load.file_size][
        -5:
    ]


@pytest.mark.parametrize(("arch", "linker", "flags"), LINKS)
def test_each_call_lands_on_the_stub_of_its_callee(tmp_path, arch, linker, flags):
    link(tmp_path, arch, "mold", "-shared -fPIC", "".join(f"void {name}(void) {{}}" for name in CALLEES), "callees.so")
    program = link(tmp_path, arch, linker, f"{flags} callees.so", CALLER, "x")
    stubs = called_by_start(program, arch)

    found = names(sampled(tmp_path, [at + into for at in stubs for into in (0, 4)], "/x", arch=""), symfs=tmp_path)

    expected = ["three", "one", "indirect", "two", "taken"]
    assert found == [f"{name}@plt+{into:#x}" for name in expected for into in (0, 4)]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_static_program_has_stubs_for_its_ifuncs(tmp_path, linker):
    source = CALLER + "".join(f"void {name}(void) {{}}" for name in CALLEES)
    stub = called_by_start(link(tmp_path, "x86_64", linker, "-static", source, "x"), "x86_64")[2]

    assert names(sampled(tmp_path, [stub + 1], "/x"), symfs=tmp_path) == ["indirect@plt+0x1"]


@pytest.mark.parametrize(
    ("machine", "instructions"),
    [
        (e.EM_LOONGARCH, [0x1C00004F, 0x28FFE1EF, 0x4C0001ED]),  # pcaddu12i $t3, 2; ld.d $t3, $t3, -8; jirl
        (e.EM_MIPS, [0x3C0F0000, 0xDDF92FF8, 0x03200008]),  # lui $15, 0; ld $25, 0x2ff8($15); jr $25
    ],
)
def test_stub_of_an_architecture_without_a_linker_at_hand(tmp_path, machine, instructions):
    writer = ElfWriter(machine=machine).symbol("callee", 0, section=None, table=".dynsym")
    writer.section(".plt", writer.pack("3I", *instructions), flags=CODE, addr=0x1000, offset=0x1000)
    relocation = writer.pack("QQq", 0x2FF8, 1 if machine == e.EM_MIPS else 1 << 32, 0)
    writer.section(".rela.plt", relocation, type=e.SHT_RELA, flags=e.SHF_ALLOC, addr=0x8000, link=3)
    writer.write(tmp_path / "lib/x.so")

    assert names(sampled(tmp_path, arch=""), symfs=tmp_path) == ["callee@plt+0x4"]


@pytest.mark.parametrize(
    ("splitter", "page_size"),
    [("objcopy", 0x1000), ("objcopy", 0x10000), ("llvm-objcopy", 0x4000), ("eu-strip", 0x200000)],
)
@pytest.mark.parametrize(
    ("linker", "flags"),
    [
        ("bfd", "-Wl,-z,separate-code"),
        ("bfd", "-Wl,-z,noseparate-code"),
        ("gold", "-Wl,--rosegment"),
        ("lld", ""),
        ("lld", "-Wl,-z,separate-code"),
        ("mold", ""),
        ("mold", "-Wl,-z,separate-code"),
    ],
)
def test_debug_file_alone_gives_the_binarys_names(tmp_path, linker, flags, page_size, splitter):
    source = 'const char table[9000] = "x"; char zeros[70000];'
    source += "".join(f'void f{number}(void) {{ __asm__(".skip 5000"); }}' for number in range(4))
    program = link(tmp_path, "x86_64", linker, f"-shared -g {flags} -Wl,-z,max-page-size={page_size}", source, "x")
    elf, debug = ElfFile.open(program), tmp_path / "debug"
    text = elf.section(".text")
    recording = sampled(tmp_path, range(text.offset + 99, text.offset + text.size, 5100), "/x", elf.build_id)
    debug.mkdir()
    if splitter == "eu-strip":
        run_tool(splitter, "-f", debug / "x.debug", "-o", tmp_path / "stripped", program)
    else:
        run_tool(splitter, "--only-keep-debug", program, debug / "x.debug")

    found = names(recording, symfs=debug, symbols_dirs=[debug])

    assert found == names(recording, symfs=tmp_path)
    assert [name[:2] for name in found] == ["f0", "f1", "f2", "f3"]
