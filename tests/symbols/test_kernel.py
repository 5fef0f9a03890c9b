import codecs
import gzip
import lzma
import os
import random
import sys
import threading

import pytest
import zstandard

from offperf.model.diagnostics import Cause
from offperf.objfile import elf as e
from offperf.perfdata.features import Feature
from support.builder import KERNEL, USER, RecordingBuilder
from support.command import run_offperf
from support.elf_writer import CODE, NOTYPE, ElfWriter
from support.naming import ID_A, ID_B, load, names, names_in, sampled_locations, warnings_in
from support.paths import KALLSYMS, KALLSYMS_BOOT2, SYMFS, recording

LINKED, MODULE, SIZE, SLIDE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0001000, 0x8040, 0x2000000
MODULE_PATH = "/lib/modules/6.1/kernel/my-mod.ko.xz"
NAMES = ["first+0x4", "second+0x8", "in_module+0x2"]


def listing(text=LINKED, module=MODULE, *, growth=0):
    lines = [(0, "A", "per_cpu"), (text, "T", "_text"), (text + 0x100, "T", "_stext"), (text + 0x100, "t", "first")]
    later = [(0x200, "W", "second"), (0x204, "r", "constant"), (0x4000, "T", "_etext"), (SIZE, "D", "_edata")]
    lines += [(text + growth + at, kind, name) for at, kind, name in later]
    lines += [(module + 0x40, "t", "in_module\t[my_mod]"), (module + 0x10, "t", "module_first\t[my_mod]")]
    return "".join(f"{address:016x} {kind} {name}\n" for address, kind, name in lines)


def recorded(tmp_path, text=LINKED, *, size=SIZE, anchor="_text", anchor_addr=None, build_id=ID_A, extra=()):
    rec = RecordingBuilder()
    rec.kernel(text, size, anchor, anchor_addr, build_id)
    rec.module(MODULE, 0x3000, MODULE_PATH, ID_B)
    for address in (text + 0x104, text + 0x208, MODULE + 0x42, *extra):
        rec.sample(address)
    return rec.write(tmp_path)


def written(tmp_path, contents, name="kallsyms"):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return tmp_path / name


def vmlinux(build_id=ID_A):
    writer = ElfWriter(build_id, kind=e.ET_EXEC).text(LINKED)
    writer.symbol("_text", LINKED, 0, kind=NOTYPE).symbol("_stext", LINKED + 0x100, 0, kind=NOTYPE)
    return writer.symbol("first", LINKED + 0x100).symbol("second", LINKED + 0x200)


@pytest.mark.parametrize("slide", [0, SLIDE, -SLIDE])
@pytest.mark.parametrize("module_shift", [0, 0x1000, -0x5000])
def test_kallsyms_of_any_boot_gives_the_same_names(tmp_path, slide, module_shift):
    profile = load(recorded(tmp_path), kallsyms=written(tmp_path, listing(LINKED + slide, MODULE + module_shift)))

    assert names_in(profile) == NAMES
    assert not warnings_in(profile)


def test_real_recording_resolves_alike_with_either_boots_kallsyms():
    own, other = (names(recording("boot2"), symfs=SYMFS, kallsyms=path) for path in (KALLSYMS_BOOT2, KALLSYMS))

    assert own == other
    assert sum(str(name).startswith("wp512_process_buffer+") for name in other) == 546


@pytest.mark.parametrize(("anchor", "at"), [("_text", 0), ("_stext", 0x100)])
@pytest.mark.parametrize("source", ["kallsyms", "vmlinux"])
def test_slide_is_taken_from_the_anchor_that_the_mapping_names(tmp_path, anchor, at, source):
    path = written(tmp_path, listing() if source == "kallsyms" else vmlinux().to_bytes())
    data = recorded(tmp_path, LINKED + SLIDE, anchor=anchor, anchor_addr=LINKED + SLIDE + at)

    assert names(data, **{source: path})[:2] == NAMES[:2]


def test_kallsyms_names_the_code_while_vmlinux_supplies_its_addresses_and_bytes(tmp_path):
    kallsyms = written(tmp_path, listing(LINKED - SLIDE).replace("first", "listed"))
    profile = load(recorded(tmp_path, LINKED + SLIDE), kallsyms=kallsyms, vmlinux=vmlinux().write(tmp_path / "vmlinux"))

    assert names_in(profile)[0] == "listed+0x4"
    assert profile.symbols.elf_vaddr_of(sampled_locations(profile))[0] == LINKED + 0x104
    assert profile.symbols.kernel.read_code(LINKED + 0x104, 2) == b"\x90\x90"


def test_vmlinux_of_another_build_is_refused(tmp_path):
    profile = load(recorded(tmp_path), vmlinux=vmlinux(ID_B).write(tmp_path / "vmlinux"))

    assert names_in(profile)[0] == Cause.WRONG_BUILD
    assert ID_A.hex() in warnings_in(profile)["vmlinux-unusable"]


def test_vmlinux_is_found_by_build_id_unless_it_is_to_be_ignored(tmp_path):
    options = {"symbols_dirs": [vmlinux().write(tmp_path / "package/any-name").parent]}

    assert names(recorded(tmp_path), **options)[0] == "first+0x4"
    assert names(recorded(tmp_path), ignore_vmlinux=True, **options)[0] == Cause.KERNEL_SYMBOLS_MISSING


def test_kallsyms_of_another_kernel_is_refused(tmp_path):
    profile = load(recorded(tmp_path), kallsyms=written(tmp_path, listing(growth=0x3000)))

    assert names_in(profile)[:2] == [Cause.WRONG_BUILD] * 2
    assert "another kernel" in warnings_in(profile)["kallsyms-other-kernel"]


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        (listing().replace("second", "el0_svc"), "it is for arm"),
        (listing(LINKED + SLIDE).replace(" _text", " x"), "no anchor"),
        (listing(LINKED + 8), "whole number of pages"),
    ],
    ids=["architecture", "anchor", "slide"],
)
def test_kallsyms_that_cannot_fit_the_recording_is_refused(tmp_path, contents, reason):
    profile = load(recorded(tmp_path), kallsyms=written(tmp_path, contents))

    assert names_in(profile)[0] == Cause.WRONG_BUILD
    assert reason in warnings_in(profile)["kallsyms-other-kernel"]


def test_kallsyms_without_the_anchor_is_taken_as_it_is(tmp_path):
    profile = load(recorded(tmp_path), kallsyms=written(tmp_path, listing().replace(" _text", " x")))

    assert names_in(profile) == NAMES
    assert "lacks _text" in warnings_in(profile)["kallsyms-unverified"]


def test_kallsyms_that_misses_a_rounded_size_is_used_with_a_warning(tmp_path):
    profile = load(recorded(tmp_path, size=0x4000), kallsyms=written(tmp_path, listing(growth=0x3000)))

    assert names_in(profile)[0] == "first+0x4"
    assert "probably from another kernel" in warnings_in(profile)["kallsyms-other-kernel"]


def test_kallsyms_is_taken_as_it_is_when_the_recorder_could_not_see_the_kernels_address(tmp_path):
    system_map = listing().replace("A per_cpu", "D per_cpu")
    profile = load(recorded(tmp_path, anchor_addr=0), kallsyms=written(tmp_path, system_map))

    assert names_in(profile) == NAMES
    assert "lacks the kernel's address" in warnings_in(profile)["kallsyms-unverified"]


def test_kallsyms_that_cannot_be_checked_is_used_with_a_warning(tmp_path):
    profile = load(recorded(tmp_path, size=2**64 - 1 - LINKED), kallsyms=written(tmp_path, listing(growth=0x3000)))

    assert names_in(profile)[0] == "first+0x4"
    assert "unverified" in warnings_in(profile)["kallsyms-unverified"]


@pytest.mark.parametrize("build_id", [ID_A, None])
def test_this_machines_kernel_is_not_used_for_another_machines_recording(tmp_path, build_id):
    profile = load(recorded(tmp_path, build_id=build_id))

    assert names_in(profile) == [Cause.KERNEL_SYMBOLS_MISSING] * 3
    assert "/proc/kallsyms" not in [attempt.path for attempt in profile.symbols.kernel.search.attempts]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a vDSO")
def test_this_machines_vdso_is_used_for_its_own_recording(tmp_path):
    rec, here = RecordingBuilder(arch=os.uname().machine), os.uname()
    rec.features |= {Feature.HOSTNAME: rec.string(here.nodename), Feature.OS_RELEASE: rec.string(here.release)}
    rec.mmap(0x7FFF_0000_0000, 0x2000, "[vdso]")
    image = load(rec.write(tmp_path)).symbols.image(0)

    assert any("clock_gettime" in image.symbol(row).name for row in range(len(image.symbols)))


def test_kallsyms_in_the_build_id_cache_is_verified(tmp_path):
    written(tmp_path, listing(), f".debug/.build-id/aa/{'aa' * 19}/kallsyms")
    profile = load(recorded(tmp_path), symfs=tmp_path)

    assert names_in(profile) == NAMES
    assert profile.symbols.kernel.search.verified


def test_zeroed_kallsyms_is_blamed_on_kptr_restrict(tmp_path):
    zeroed = "".join("0" * 16 + line[16:] for line in listing().splitlines(keepends=True))
    profile = load(recorded(tmp_path), kallsyms=written(tmp_path, zeroed))

    assert names_in(profile)[0] == Cause.KERNEL_ADDRESSES_HIDDEN
    assert "kptr_restrict" in warnings_in(profile)["kallsyms-zeroed"]


@pytest.mark.parametrize(
    ("contents", "advice"),
    [
        (b"", "sudo cat"),
        (b"cat: Permission denied\n", "sudo cat"),
        (vmlinux().to_bytes(), "--vmlinux"),
        (gzip.compress(b"x")[:-4], "gzip"),
    ],
    ids=["empty", "message", "elf", "cut"],
)
def test_file_that_is_no_kallsyms_is_explained(tmp_path, contents, advice):
    profile = load(recorded(tmp_path), kallsyms=written(tmp_path, contents))

    assert names_in(profile)[0] == Cause.BINARY_UNREADABLE
    assert advice in warnings_in(profile)["kallsyms-unusable"]


def each_line(change):
    return lambda text: "".join(change(line) for line in text.splitlines(keepends=True))


AS_BROUGHT = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "upper-case": each_line(lambda line: line[:16].upper() + line[16:]),
    "0x": each_line(lambda line: "0x" + line),
    "blank lines": each_line(lambda line: f"\n  {line} \n"),
    "tabs expanded": lambda text: text.replace("\t", "    "),
    "prompt": lambda text: f"root@db1:~# cat /proc/kallsyms\n{text}root@db1:~# ",
    "no last newline": str.rstrip,
    "out of order": lambda text: "\n".join(
        sorted(text.splitlines(), key=lambda line: random.Random(line[:16]).random())
    ),
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: zstandard.compress(text.encode()),
}


@pytest.mark.parametrize("form", AS_BROUGHT)
def test_kallsyms_as_people_bring_it_gives_the_clean_files_names(tmp_path, form):
    assert names(recorded(tmp_path), kallsyms=written(tmp_path, AS_BROUGHT[form](listing()))) == NAMES


def test_kallsyms_may_come_through_a_pipe(tmp_path):
    reader, writer = os.pipe()
    feeder = threading.Thread(target=lambda: (os.write(writer, listing().encode()), os.close(writer)))
    feeder.start()

    assert names(recorded(tmp_path), kallsyms=f"/dev/fd/{reader}") == NAMES
    feeder.join()
    os.close(reader)


def test_kernel_reaches_as_far_as_its_symbols(tmp_path):
    kallsyms = written(tmp_path, listing() + f"{LINKED + 0x20000:x} t init_code\n")
    data = recorded(tmp_path, extra=[LINKED + 0x20004, LINKED + 0x30000])

    assert names(data, kallsyms=kallsyms)[3:] == ["init_code+0x4", Cause.NO_MAPPING]


@pytest.mark.parametrize(
    ("name", "compress"), [("my-mod.ko.xz", lzma.compress), ("my-mod.ko.zst", zstandard.compress), ("my-mod.ko", bytes)]
)
def test_module_file_names_the_code_of_all_its_resident_sections(tmp_path, name, compress):
    writer = ElfWriter(ID_B, kind=e.ET_REL)
    for section, size in ((".text", 0x51), (".init.text", 0x200), (".text.unlikely", 0x20)):
        writer.section(section, bytes(size), flags=CODE)
    writer.symbol("hot", 0x40).symbol("init", 0x40, section=".init.text").symbol("cold", 0, section=".text.unlikely")
    written(tmp_path, compress(writer.to_bytes()), f"lib/modules/6.1/kernel/{name}")

    assert names(recorded(tmp_path, extra=[MODULE + 0x61]), symfs=tmp_path)[2:] == ["hot+0x2", "cold+0x1"]


@pytest.mark.parametrize(("listed_as", "label"), [(KERNEL, MODULE_PATH), (USER, "[my_mod]"), (None, "[my_mod]")])
def test_script_labels_a_module_by_path_only_if_the_build_id_table_does(tmp_path, listed_as, label):
    rec = RecordingBuilder()
    rec.module(MODULE, 0x3000, MODULE_PATH)
    rec.sample(MODULE)
    if listed_as:
        rec.build_id(MODULE_PATH, ID_B, misc=listed_as)

    assert run_offperf("script", "-i", rec.write(tmp_path), "-F", "ip,dso").lines == [f"{MODULE:x} ({label})"]


def test_module_that_another_boot_had_not_loaded_says_so(tmp_path):
    kallsyms = written(tmp_path, listing(LINKED + SLIDE).replace("my_mod", "unrelated"))

    assert names(recorded(tmp_path), kallsyms=kallsyms)[2] == Cause.OTHER_BOOT


def test_kcore_dir_supplies_names_and_code_and_takes_in_the_modules(tmp_path):
    directory = tmp_path / "perf.data"
    written(directory, listing(), "kcore_dir/kallsyms")
    core = ElfWriter(kind=e.ET_CORE).text(LINKED).section("module", b"\xcc" * 0x100, flags=CODE, addr=MODULE)
    core.write(directory / "kcore_dir/kcore")
    recorded(tmp_path / "perf.data").rename(directory / "data")
    profile = load(directory)

    assert names_in(profile) == NAMES
    assert set(profile.symbols.binary_of(sampled_locations(profile))) == {profile.symbols.kernel_binary}
    assert profile.symbols.kernel.read_code(MODULE + 0x40, 1) == b"\xcc"


def test_bpf_program_has_its_name_only_while_it_is_registered(tmp_path):
    rec, address = RecordingBuilder(), MODULE + 0x100000
    rec.kernel(LINKED, SIZE)
    rec.ksymbol(address, 0x80, "bpf_prog_1_count", time_ns=10)
    rec.ksymbol(address, 0x80, "bpf_prog_1_count", time_ns=30, unregister=True)
    for time_ns in (5, 20, 40):
        rec.sample(address + 4, time_ns)

    assert names(rec.write(tmp_path)) == [Cause.NO_MAPPING, "bpf_prog_1_count+0x4", Cause.NO_MAPPING]


def test_kallsyms_that_was_cut_short_is_called_so(tmp_path):
    text = KALLSYMS.read_text()
    (tmp_path / "kallsyms").write_text(text[: len(text) // 3])

    assert "cut short" in run_offperf("report", "-i", recording("flat"), "--kallsyms", tmp_path / "kallsyms").stderr
