"""Whichever files name the kernel on each side, only a change in the samples shows as a change."""

from itertools import combinations_with_replacement

import pytest

import offperf
from offperf.objfile import elf as e
from support.builder import KERNEL, RecordingBuilder
from support.command import run_offperf
from support.elf_writer import CODE, NOTYPE, ElfWriter
from support.naming import ID_A, ID_B

TEXT, MODULE, SLIDE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0001000, 0x2000000
SYMBOLS = {
    "_text": 0,
    "_stext": 0x100,
    "entry": 0x200,
    "label_in_entry": 0x240,
    "copy_bytes": 0x300,
    "__copy_bytes": 0x300,
    "late": 0x3000,
    "_etext": 0x4040,
    "_sinittext": 0x6000,
    "start_kernel": 0x6100,
    "_einittext": 0x6200,
}
SAMPLED = (0x210, 0x250, 0x308, 0x3008, 0x6108)


def kallsyms(path, *, slide=0, moved=(), lines=None):
    listed = [f"{TEXT + slide + at + 0x20 * (name in moved):x} T {name}\n" for name, at in SYMBOLS.items()]
    listed += [f"{MODULE + slide + at:x} t {name}\t[mod]\n" for name, at in (("mod_a", 0), ("mod_b", 0x40))]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(listed[:lines]))
    return path


def vmlinux(path, build_id=ID_A):
    image = ElfWriter(build_id, kind=e.ET_EXEC).text(TEXT, 0x7000)
    for name, at in SYMBOLS.items():
        is_label = name.startswith(("_s", "_e", "_t", "label"))
        image.symbol(name, TEXT + at, 0 if is_label else 0x100, kind=NOTYPE if is_label else e.STT_FUNC)
    image.write(path)
    return path


def recorded(folder, name="perf.data", *, slide=0, kernel_id=ID_A, module_id=ID_B, time_ns=1, listed_as=None):
    rec = RecordingBuilder()
    rec.kernel(TEXT + slide, SYMBOLS["_etext"], build_id=kernel_id)
    rec.module(MODULE + slide, 0x1000, "/lib/modules/mod.ko", module_id)
    if listed_as:
        rec.build_id(listed_as, kernel_id, misc=KERNEL)
    for address in [*(TEXT + at for at in SAMPLED), MODULE + 4, MODULE + 0x44] * 50:
        rec.sample(address + slide, time_ns)
    return rec.write(folder, name)


@pytest.fixture
def sources(tmp_path):
    beside_kcore = kallsyms(tmp_path / "kcore_dir/kallsyms")
    core = ElfWriter(kind=e.ET_CORE).text(TEXT, 0x7000).section("module", bytes(0x100), flags=CODE, addr=MODULE)
    core.write(tmp_path / "kcore_dir/kcore")
    return {
        "kallsyms": {"kallsyms": kallsyms(tmp_path / "own")},
        "other boot": {"kallsyms": kallsyms(tmp_path / "boot", slide=SLIDE)},
        "vmlinux": {"vmlinux": vmlinux(tmp_path / "vmlinux")},
        "kcore": {"kallsyms": beside_kcore},
        "cut early": {"kallsyms": kallsyms(tmp_path / "early", lines=4)},
        "cut late": {"kallsyms": kallsyms(tmp_path / "late", lines=9)},
        "cut in a module": {"kallsyms": kallsyms(tmp_path / "module", lines=-1)},
        "other size": {"kallsyms": kallsyms(tmp_path / "size", moved=("late", "_etext"))},
        "other layout": {"kallsyms": kallsyms(tmp_path / "layout", moved=("entry", "late"))},
        "nothing": {},
    }


def changed(diff):
    return [(row.dso, row.symbol) for row in diff if row.base_period != row.new_period]


def kernel_names(diff):
    return {row.symbol for row in diff if row.dso == "[kernel.kallsyms]"}


@pytest.mark.parametrize("kernel_id", [ID_A, None], ids=["build id", "no build id"])
def test_a_recording_equals_itself_whatever_names_each_side(tmp_path, sources, kernel_id):
    path = recorded(tmp_path, kernel_id=kernel_id)
    profiles = {name: offperf.open(path, **options) for name, options in sources.items()}

    found = {
        (first, second): changed(offperf.diff(profiles[first], profiles[second]))
        for pair in combinations_with_replacement(profiles, 2)
        for first, second in (pair, pair[::-1])
    }

    assert {pair: rows for pair, rows in found.items() if rows} == {}


@pytest.mark.parametrize("source", ["vmlinux", "kcore", "other boot"])
@pytest.mark.parametrize("kernel_id", [ID_A, ID_B], ids=["one build", "two builds"])
def test_sound_sources_keep_the_functions_apart_across_boots(tmp_path, sources, source, kernel_id):
    base = offperf.open(recorded(tmp_path), **sources[source])
    new = offperf.open(recorded(tmp_path, "new", slide=2 * SLIDE, kernel_id=kernel_id), **sources["kallsyms"])

    diff = offperf.diff(base, new)

    assert changed(diff) == []
    assert {"entry", "late", "start_kernel"} <= kernel_names(diff)


@pytest.mark.parametrize("source", ["cut early", "cut late"])
def test_one_cut_kallsyms_for_both_sides_names_nothing(tmp_path, sources, source):
    diff = offperf.diff(recorded(tmp_path), recorded(tmp_path, "new"), **sources[source])

    assert kernel_names(diff) == {None}
    assert any("as a whole" in found.message and "cut short" in found.message for found in diff.diagnostics)


@pytest.mark.parametrize(("differs", "binary"), [("kernel_id", "[kernel.kallsyms]"), ("module_id", "[mod]")])
def test_one_kallsyms_cannot_fit_two_builds(tmp_path, differs, binary):
    paths = recorded(tmp_path), recorded(tmp_path, "new", **{differs: b"\xcc" * 20})

    result = run_offperf("diff", "--kallsyms", kallsyms(tmp_path / "list"), *paths)

    assert f"cannot fit both {paths[0]} and {paths[1]}, whose build ids for {binary} differ" in result.stderr
    assert [line.split()[-1] for line in result.lines if binary in line] == ["[unknown]"]


def test_the_kernel_matches_whatever_each_recorder_called_it(tmp_path, sources):
    paths = recorded(tmp_path), recorded(tmp_path, "new", listed_as="/boot/vmlinux")

    assert changed(offperf.diff(*paths, **sources["kallsyms"])) == []


def test_advice_does_not_ask_for_an_option_that_was_given(tmp_path, sources):
    path, lists = recorded(tmp_path), (sources[name]["kallsyms"] for name in ("kallsyms", "other size"))

    given_lists = run_offperf("diff", *(f"--kallsyms={one}" for one in lists), path, path).stderr
    given_vmlinux = run_offperf("diff", "--vmlinux", sources["vmlinux"]["vmlinux"], path, path).stderr

    assert "as a whole" in given_lists
    assert "--kallsyms" not in given_lists
    assert "[mod] (needs --kallsyms or its .ko)" in given_vmlinux


def test_a_time_range_that_misses_one_recording_is_reported(tmp_path):
    result = run_offperf("diff", "--time", "0,1", recorded(tmp_path), recorded(tmp_path, "new", time_ns=5 * 10**9))

    assert "new: no sample passes the filters in the time range 0,1" in result.stderr
    assert "perf.data: no sample" not in result.stderr


@pytest.mark.parametrize("command", ["diff {0} {0}", "report -i {0}"])
def test_modules_flag_is_accepted(tmp_path, command):
    words = command.format(recorded(tmp_path)).split()

    assert "mod_b" in run_offperf(*words, "-m", "--kallsyms", kallsyms(tmp_path / "list")).stdout
