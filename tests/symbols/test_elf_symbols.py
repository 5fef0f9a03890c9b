import lzma
import random
import re

import pytest

from offperf.model.diagnostics import Cause
from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile
from support.command import run_offperf
from support.elf_writer import DATA, LOCAL, NOTYPE, OBJECT, WEAK, ElfWriter, one_function
from support.naming import ID_A, load, names, names_in, sampled, sampled_locations, warnings_in
from support.paths import SYMFS
from support.programs import run_tool


def names_at(tmp_path, writer, *offsets, arch="x86_64", **options):
    writer.write(tmp_path / "lib/x.so")
    return names(sampled(tmp_path, offsets, arch=arch), symfs=tmp_path, **options)


@pytest.mark.parametrize("is_64", [False, True])
@pytest.mark.parametrize("big_endian", [False, True])
def test_every_class_and_byte_order_is_read(tmp_path, is_64, big_endian):
    writer = ElfWriter(ID_A, is_64=is_64, big_endian=big_endian).text(addr=0x401000).symbol("f", 0x401020)
    writer.write(tmp_path / "lib/x.so")

    assert names(sampled(tmp_path, [0x1024], build_id=ID_A), symfs=tmp_path) == ["f+0x4"]


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        ({"name": "unsized_and_long", "size": 0}, {"name": "__sized", "binding": WEAK}),
        ({"name": "marker", "kind": NOTYPE}, {"name": "__function", "binding": LOCAL}),
        ({"name": "marker", "size": 0, "kind": NOTYPE}, {"name": "__unsized", "size": 0, "binding": LOCAL}),
        ({"name": "_stext", "size": 0, "kind": NOTYPE}, {"name": "__go", "size": 0, "kind": NOTYPE}),
        ({"name": "weak_and_long", "binding": WEAK}, {"name": "__local", "binding": LOCAL}),
        ({"name": "local_and_long", "binding": LOCAL}, {"name": "__global"}),
        ({"name": "__two_underscores"}, {"name": "_one"}),
        ({"name": "short"}, {"name": "the_longer"}),
        ({"name": "SyS_read"}, {"name": "sys_read"}),
        ({"name": "short", "size": 2}, {"name": "longer_with_its_own_size", "size": 8}),
    ],
)
@pytest.mark.parametrize("winner_first", [False, True])
def test_one_name_is_chosen_among_aliases(tmp_path, loser, winner, winner_first):
    first, second = (winner, loser) if winner_first else (loser, winner)
    writer = ElfWriter().text().symbol(value=0x1000, **first).symbol(value=0x1000, **second)

    assert names_at(tmp_path, writer, 0x1004) == [winner["name"] + "+0x4"]


def test_aliases_are_compared_by_their_demangled_names(tmp_path):
    writer = ElfWriter().text().symbol("_short", 0x1000).symbol("_ZN2ns1fEv", 0x1000)

    assert names_at(tmp_path, writer, 0x1000) == ["ns::f()+0x0"]
    assert names_at(tmp_path, writer, 0x1000, demangle=False) == ["_ZN2ns1fEv+0x0"]


def test_symbol_without_size_grows_but_a_gap_after_a_sized_one_stays(tmp_path):
    writer = ElfWriter().text().symbol("label", 0x1000, 0, kind=NOTYPE).symbol("sized", 0x1100).symbol("z", 0x1200)

    assert names_at(tmp_path, writer, 0x10FF, 0x110F, 0x1110) == ["label+0xff", "sized+0xf", Cause.NO_SYMBOL]


def test_symbol_without_size_ends_with_its_section(tmp_path):
    writer = ElfWriter().text(size=0x20).text(0x1020, name=".text2", offset=0x1020).symbol("last", 0x1010, 0)
    writer.symbol("text_ends", 0x1020, 0, kind=NOTYPE).symbol("later", 0x1100, section=".text2")

    assert names_at(tmp_path, writer, 0x101F, 0x1020) == ["last+0xf", Cause.NO_SYMBOL]


def test_many_symbols_in_any_order_are_all_found(tmp_path):
    starts = random.Random(1).sample(range(0x1000, 0x100000, 0x10), 600)
    writer = ElfWriter().text(size=0x100000)
    for start in starts:
        writer.symbol(f"f{start}", start)

    assert names_at(tmp_path, writer, *starts) == [f"f{start}+0x0" for start in starts]


def test_function_resumes_after_one_nested_in_it(tmp_path):
    writer = ElfWriter().text().symbol("outer", 0x1000, 0x100).symbol("inner", 0x1010)

    assert names_at(tmp_path, writer, 0x1010, 0x1020) == ["inner+0x0", "outer+0x20"]


def test_label_inside_a_sized_function_does_not_take_it_over(tmp_path):
    writer = one_function("entry").symbol("label", 0x1040, 0, kind=NOTYPE)

    assert names_at(tmp_path, writer, 0x1044, 0x1100) == ["entry+0x44", Cause.NO_SYMBOL]


def test_absolute_hidden_and_unloaded_symbols_are_left_out(tmp_path):
    writer = one_function("f").section(".note.x", bytes(8))
    writer.symbol("absolute", 0x1004, section=None).symbol("unloaded", 0x1006, section=".note.x")
    writer.symbol("hidden_label", 0x1008, 0, kind=NOTYPE, other=2)

    assert names_at(tmp_path, writer, 0x1008) == ["f+0x8"]


def test_arm_mapping_symbols_and_the_thumb_bit_are_dropped(tmp_path):
    writer = ElfWriter(machine=e.EM_ARM, is_64=False).text().symbol("thumb", 0x1001)
    writer.symbol("$t", 0x1002, 0, kind=NOTYPE).symbol("$d.7", 0x1004, 0, kind=NOTYPE)

    assert names_at(tmp_path, writer, 0x1000, 0x1006, arch="armv7l") == ["thumb+0x0", "thumb+0x6"]


def test_ppc64_function_descriptor_is_followed(tmp_path):
    writer = ElfWriter(machine=e.EM_PPC64, big_endian=True).text()
    writer.section(".opd", writer.pack("QQQ", 0x1040, 0, 0), flags=DATA, addr=0x9000).symbol(
        "f", 0x9000, section=".opd"
    )

    assert names_at(tmp_path, writer, 0x1044, arch="ppc64") == ["f+0x4"]


def test_offset_belongs_to_the_segment_that_has_it_in_the_file(tmp_path):
    writer = ElfWriter().text().section(".data", bytes(16), flags=DATA, addr=0x2000, offset=0x2000, memory_size=1 << 20)
    writer.text(0x203000, name=".text2", offset=0x3000).symbol("late", 0x203000, section=".text2")
    writer.symbol("big_bss", 0x2010, 1 << 19, kind=OBJECT, section=".data")

    assert names_at(tmp_path, writer, 0x3004, 0x2014) == ["late+0x4", "big_bss+0x4"]


def test_names_that_are_not_utf8_are_kept(tmp_path):
    assert names_at(tmp_path, one_function("caf\udce9 au lait"), 0x1000) == ["caf\udce9 au lait+0x0"]


def test_minidebuginfo_adds_to_the_dynamic_symbols(tmp_path):
    inner = ElfWriter().text().symbol("private", 0x1000, 0).to_bytes()
    writer = (
        ElfWriter().text().symbol("public", 0x1040, table=".dynsym").section(".gnu_debugdata", lzma.compress(inner))
    )

    assert names_at(tmp_path, writer, 0x103F, 0x1040, 0x1060) == ["private+0x3f", "public+0x0", Cause.NO_SYMBOL]


def test_damaged_minidebuginfo_costs_only_its_own_symbols(tmp_path):
    writer = ElfWriter().text().symbol("public", 0x1000, table=".dynsym")
    writer.section(".gnu_debugdata", lzma.compress(b"x" * 99)[:-9]).write(tmp_path / "lib/x.so")
    profile = load(sampled(tmp_path), symfs=tmp_path)

    assert names_in(profile) == ["public+0x4"]
    assert ".gnu_debugdata" in warnings_in(profile)["damaged-binary"]


@pytest.mark.parametrize(
    "flags",
    [
        "--target=x86_64-linux-gnu",
        "--target=x86_64-linux-gnu -fcf-protection -Wl,-z,force-ibt",
        "--target=i386-linux-gnu",
        "--target=aarch64-linux-gnu",
        "--target=riscv64-linux-gnu -mno-relax",
    ],
)
def test_plt_stubs_are_named_after_what_they_call(tmp_path, flags):
    (tmp_path / "x.c").write_text("void one(void), _Z3twov(void); void f(void) { one(); _Z3twov(); one(); }")
    run_tool(
        "clang", *flags.split(), "-fuse-ld=lld", "-nostdlib", "-shared", "-fPIC", "x.c", "-o", "x.so", cwd=tmp_path
    )
    elf = ElfFile.open(tmp_path / "x.so")
    stubs = elf.section(".plt.sec") or elf.section(".plt")
    end = stubs.offset + stubs.size

    found = names(sampled(tmp_path, [elf.section(".plt").offset, end - 32, end - 15], "/x.so", arch=""), symfs=tmp_path)

    assert found == [".plt+0x0", "one@plt+0x0", "two()@plt+0x1"]


def test_plt_stubs_have_the_names_that_objdump_gives(tmp_path):
    program = SYMFS / "opt/demo/bin/render"
    listing = run_tool("llvm-objdump", "-d", "-j", ".plt", program)
    stubs = {int(address, 16): name for address, name in re.findall(r"^([0-9a-f]+) <(.*@plt)>", listing, re.M)}

    found = names(sampled(tmp_path, stubs, "/opt/demo/bin/render"), symfs=SYMFS, demangle=False)

    assert len(stubs) > 10
    assert found == [f"{name}+0x0" for name in stubs.values()]


def test_stub_without_a_lazy_slot_is_named_through_the_got(tmp_path):
    stub = ElfFile.open(SYMFS / "opt/demo/bin/ledger").section(".plt.got")

    assert names(sampled(tmp_path, [stub.offset], "/opt/demo/bin/ledger"), symfs=SYMFS) == ["__cxa_finalize@plt+0x0"]


@pytest.fixture
def stripped(tmp_path):
    """A recording with two samples in a static function of a stripped library, and one outside any mapping."""
    program = SYMFS / "opt/demo/bin/ledger"
    start = int(re.search(r"^(\w+) t hash_entries", run_tool("llvm-nm", program), re.M | re.I)[1], 16)
    run_tool("llvm-objcopy", "--strip-all", program, tmp_path / "x.so")
    return sampled(tmp_path, [start + 1, start + 9, 1 << 31], "/x.so"), start


def test_address_without_a_symbol_keeps_its_binary_and_offset(tmp_path, stripped):
    recording, start = stripped
    profile = load(recording, symfs=tmp_path)

    assert names_in(profile) == [Cause.STRIPPED, Cause.STRIPPED, Cause.NO_MAPPING]
    assert profile.symbols.binary_of(sampled_locations(profile)).tolist() == [0, 0, -1]
    assert profile.symbols.file_offset_of(sampled_locations(profile))[:2].tolist() == [start + 1, start + 9]


def test_stripped_code_can_be_grouped_by_eh_frame_function(tmp_path, stripped):
    recording, start = stripped

    result = run_offperf("script", "-i", recording, "--symfs", tmp_path, "--group-stripped", "-F", "ip,sym,symoff")

    assert [line.split()[1] for line in result.lines] == [f"sub_{start:x}+0x1", f"sub_{start:x}+0x9", "[unknown]"]


def test_damaged_binaries_give_names_or_causes_and_never_raise(tmp_path):
    whole = (SYMFS / "opt/demo/lib/libcodec.so").read_bytes()
    recording, chance = sampled(tmp_path, range(0x1000, 0x1400, 0x20), "/x.so"), random.Random(1)
    outcomes = set()
    for _ in range(200):
        damaged = bytearray(whole)
        for _ in range(chance.choice([1, 8, 64])):
            # The headers are at the start, and the symbols and section table at the end.
            damaged[chance.randrange(-3500, 1400)] = chance.choice([0, 0xFF, chance.randrange(256)])
        (tmp_path / "x.so").write_bytes(damaged)
        outcomes |= set(names(recording, symfs=tmp_path, group_stripped=True))

    assert {Cause.BINARY_UNREADABLE, ".plt+0x0"} <= outcomes
