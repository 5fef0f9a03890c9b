"""`offperf annotate` on real recordings."""

import re
import shutil

import pytest

import offperf
from support.command import run_offperf
from support.paths import SYMFS, recording
from support.programs import run_tool
from support.stacks import perf_record

FLAT = ("-i", recording("flat"))


def annotate(*arguments, status=0):
    return run_offperf("annotate", *FLAT, "--symfs", SYMFS, *arguments, status=status)


def figures(text):
    """The figures beside each instruction, by address."""
    return {found[2]: found[1].split() for found in re.finditer(r"(?m)^([\d. ]+): +([0-9a-f]+): ", text)}


def test_the_layout_and_the_figures_are_perfs():
    lines = annotate("--no-source", "find_account").stdout.splitlines()

    title = " Percent |\tSource code & Disassembly of ledger for cpu-clock (283 samples, percent: local period)"
    assert lines[:2] == [title, "-" * 102]
    assert lines[6:11] == [
        "    1.06 :   12d0:   mov    $0x7f,%esi",
        "    1.06 :   12d5:   xor    %r8d,%r8d",
        "    0.35 :   12d8:   lea    0x51c1(%rip),%rax        # 64a0 <accounts>",
        "    1.77 :   12df:   jmp    12fd <find_account+0x2d>",
        "    0.00 :   12e1:   nopl   (%rax)",
    ]


@pytest.mark.parametrize(
    ("options", "line"),
    [
        (["-n"], "3 : 12d0: mov $0x7f,%esi"),
        (["--show-total-period"], "750000 : 12d0: mov $0x7f,%esi"),
        (["--asm-raw"], "1.06 : 12d0: be 7f 00 00 00 mov $0x7f,%esi"),
        (["-M", "intel"], "0.35 : 12d8: lea rax,[rip+0x51c1] # 64a0 <accounts>"),
        (["-l"], "Sorted summary for file /opt/demo/bin/ledger"),
        (["-l", "-P", "--no-source"], "1.06 : 12d0: mov $0x7f,%esi // /src/demo/ledger.c:42"),
        (["--stdio-color", "always"], "\x1b[32m 1.06\x1b[m : 12d0: mov $0x7f,%esi"),
    ],
)
def test_each_layout_option_shows(options, line):
    assert line in annotate("-s", "find_account", *options).lines


def test_global_percentages_are_shares_of_all_samples():
    result = annotate("--percent-type", "global-hits", "--percent-limit", "15", "--no-source")
    total = len(offperf.open(recording("flat")).samples.period)

    assert figures(result.stdout)["128b"] == [f"{100 * 30 / total:.2f}"]
    assert re.findall(r"<(\w+)>:", result.stdout) == ["crc_byte", "hash_entries"]


def test_functions_come_costliest_first_within_the_chosen_binary():
    assert re.findall(r"<(\w+)>:", annotate("-d", "libcodec.so").stdout) == [
        "crc_byte",
        "codec_put_varint",
        "codec_crc",
    ]


def test_source_lines_carry_their_total_and_inlined_code_its_origin():
    lines = annotate("hash_entries").lines

    at = lines.index("6.45 : 128b: rol $0x17,%rax")
    assert lines[at - 2 : at] == [
        ": inlined: rotate at demo.h:25 < mix at ledger.c:21 < hash_entry at ledger.c:30",
        ": 20 return (x << bits) | (x >> (64 - bits)); // demo.h:20, total 29.68%",
    ]


@pytest.fixture
def moved(tmp_path):
    """The binary under another name in one directory, and its sources in another."""
    (tmp_path / "build").mkdir()
    shutil.copy(SYMFS / "opt/demo/bin/ledger", tmp_path / "build" / "renamed")
    shutil.copytree(SYMFS / "src/demo", tmp_path / "checkout")
    return ("annotate", *FLAT, "--symbols-dir", tmp_path / "build", "hash_entries")


def test_a_moved_binary_and_moved_sources_are_found(moved, tmp_path):
    result = run_offperf(*moved, "--prefix", tmp_path / "checkout", "--prefix-strip", "2")

    assert "uint64_t state = 1;" in result.stdout
    assert "source not found" not in (result.stdout + result.stderr).lower()


def test_the_count_to_strip_is_found_by_trying(moved, tmp_path):
    result = run_offperf(*moved, "--prefix", tmp_path / "checkout", "-v")

    assert "uint64_t state = 1;" in result.stdout
    assert "as with --prefix-strip 2" in result.stderr
    assert "each count is tried" in run_offperf(*moved, "--prefix", tmp_path / "checkout", "--prefix-strip", "0").stderr


def test_the_source_that_keeps_the_most_of_its_path_wins(moved, tmp_path):
    shutil.copytree(SYMFS / "src/demo", tmp_path / "checkout/demo")
    (tmp_path / "checkout/ledger.c").write_text("another\n" * 200)

    assert "another" not in run_offperf(*moved, "--prefix", tmp_path / "checkout").stdout


def test_missing_sources_are_named_and_lines_keep_their_totals(moved):
    result = run_offperf(*moved)

    assert "source not found: /src/demo/ledger.c, /src/demo/demo.h" in result.stderr
    assert {": Source not found: /src/demo/demo.h", ": 20 // demo.h:20, total 29.68%"} <= set(result.lines)


def test_a_source_that_is_too_short_is_reported(moved, tmp_path):
    (tmp_path / "checkout/demo.h").write_text("// emptied\n")

    assert (
        "demo.h: it is shorter" in run_offperf(*moved, "--prefix", tmp_path / "checkout", "--prefix-strip", "2").stderr
    )


def test_a_cxx_function_is_found_without_its_parameters():
    result = run_offperf("annotate", "-i", recording("dwarf"), "--symfs", SYMFS, "Tracer::bounce")

    assert "<scene::Tracer::bounce(geo::Vec<long, 3>, int) const>:" in result.stdout


def test_an_ambiguous_name_lists_the_candidates():
    result = run_offperf("annotate", "-i", recording("dwarf"), "--symfs", SYMFS, "hit", status=2)

    assert "'scene::Sphere::hit(geo::Vec<long, 3> const&) const'" in result.stderr
    assert "Prism<8>::hit" in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        (["find_acount"], 1, "  find_account  (ledger"),
        (["-d", "libcodex"], 1, "Did you mean 'libcodec.so'"),
        (["lose_da"], 1, "  close_day  (ledger"),
        (["msort_with_tmp"], 1, "of samples) is missing; put it at that path under --symfs"),
        (["--comms", "nothing"], 1, "no sample passes the filters"),
        (["--percent-limit", "99"], 1, "Lower --percent-limit"),
        (["--prefix-strip", "1"], 2, "needs --prefix"),
        (["--percent-type", "local-perod"], 2, "Did you mean 'local-period'?"),
        (["-M", "arm"], 2, "att, intel"),
        (["-s", "main", "other"], 2, "one at a time"),
    ],
)
def test_what_cannot_be_annotated_is_explained(arguments, status, says):
    result = annotate(*arguments, status=status)

    assert says in result.stderr
    assert not result.stdout


def test_an_inlined_function_is_shown_where_it_was_inlined():
    result, whole = annotate("rotate", "-n"), figures(annotate("-d", "ledger", "-n").stdout)

    assert ": Only the code of rotate, which is inlined into this function" in result.lines
    assert figures(result.stdout).items() < whole.items()
    assert {line.split()[3] for line in result.lines if line[0].isdigit()} == {"rol", "ror", "mov"}
    assert any(line.endswith("demo.h:20, total 100.00%") for line in annotate("rotate").lines)


@pytest.mark.parametrize("name", ["libcodec", "build/libcodec.so"])
def test_a_binary_may_be_named_loosely(name):
    assert annotate("-d", name).stdout == annotate("-d", "libcodec.so").stdout


def test_stdio2_has_the_layout_of_perfs_browser():
    lines = annotate("--stdio2", "--no-source", "hash_entries").stdout.splitlines()

    assert lines[:5] + lines[7:8] + lines[-5:] == [
        "Samples: 465  of event 'cpu-clock', 4000 Hz, Event count (approx.): 116250000, [percent: local period]",
        "hash_entries() /opt/demo/bin/ledger",
        "Percent        mov    $0x8,%r8d",
        "               mov    $0x1,%ecx",
        "               lea    accounts,%rdi",
        "         20:   lea    entries,%rdx",
        "   6.67      ↑ jne    30",
        "   0.22        sub    $0x1,%r8d",
        "             ↑ jne    20",
        "               mov    %rcx,%rax",
        "             ← ret",
    ]
    assert "8.57 → call crc_byte" in annotate("--stdio2", "codec_crc").lines
    assert "uint64_t state = 1;" in annotate("--stdio2", "hash_entries").stdout


def test_a_function_without_samples_is_shown_with_a_warning():
    result = annotate("close_day", "--time", "0.1,0.2")

    assert "close_day has no samples" in result.stderr
    assert re.search(r"call +[0-9a-f]+ <qsort@plt>", result.stdout)


def test_the_api_gives_the_same_figures_as_plain_data():
    (found,) = offperf.open(recording("flat"), symfs=SYMFS).annotate("hash_entries")
    rotation = next(instruction for instruction in found.instructions if instruction.address == 0x128B)

    assert found.percent(rotation.cost) == pytest.approx((6.45,), abs=0.005)
    assert [call.function for call in rotation.inlined] == ["rotate", "mix", "hash_entry"]
    assert found.lines[rotation.file, rotation.line].text.startswith("\treturn (x << bits)")
    assert {instruction.target for instruction in found.instructions if instruction.flow == "jump"} == {0x1270, 0x1280}
    for parts in (found.instructions, found.lines.values()):
        assert (sum(part.cost.samples[0] for part in parts),) == found.cost.samples == (465,)


def test_a_fresh_recording_of_a_group_has_perfs_figures(tmp_path):
    (tmp_path / "fib.cpp").write_text(
        "volatile int n = 34;\n"
        "__attribute__((noinline)) long fib(int k) { return k < 2 ? k : fib(k - 1) + fib(k - 2); }\n"
        "int main() { return fib(n) == 1; }\n"
    )
    run_tool("clang", "-O1", "-g", "fib.cpp", "-o", "fib", cwd=tmp_path)
    data = perf_record(tmp_path, tmp_path / "fib", "-e", "task-clock:u")
    options = ("-i", data, "--stdio", "--group", "--no-source", "-d", "fib")

    perfs = figures(run_tool("perf", "--buildid-dir", tmp_path / ".debug", "annotate", *options))
    ours = figures(run_offperf("annotate", *options, "fib").stdout)
    assert len(ours) > 5
    assert ours.items() <= perfs.items()
