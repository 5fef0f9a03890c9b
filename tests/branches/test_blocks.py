"""The cycles and counts of the code between branches, in report, annotate, diff and Python."""

import re

import pytest

import offperf
from support.command import run_offperf
from support.paths import SYMBOL_FLAGS, SYMFS, recording

ONE_CALL = "site>work:10 again>top:8 again>top:2! leave_>back:20 @back"
CALLS_ONLY = 1 << 4


def rows(result):
    return [line for line in result.lines if not line.startswith("#")]


def test_total_cycles_sums_the_blocks_that_end_at_each_branch(program):
    assert rows(run_offperf("report", "--total-cycles", *program.recording(ONE_CALL, ONE_CALL))) == [
        "50.00% 40 57.14% 20 [work+2 -> work+9] prog",
        "25.00% 20 14.29% 5 [work+0 -> work+7] prog",
        "25.00% 20 28.57% 10 [? -> main+1] prog",
    ]


def test_total_cycles_takes_limits_and_filters(program):
    command = ("report", "--total-cycles", *program.recording(ONE_CALL))

    assert len(rows(run_offperf(*command, "--percent-limit", 30))) == 1
    assert rows(run_offperf(*command, "-S", "main"))[0].startswith("25.00% 10 100.00%")
    assert rows(run_offperf(*command, "-S", "main", "--percentage", "relative"))[0].startswith("100.00% 10")


def test_no_block_is_made_up_between_filtered_branches(program):
    result = run_offperf("report", "--total-cycles", *program.recording(ONE_CALL, branch_type=CALLS_ONLY))

    assert [row.split()[4] for row in rows(result)] == ["[?"] * 3


def test_real_recording_has_the_cycles_that_script_prints():
    branches = run_offperf("script", "-F", "brstack", "-i", recording("synthetic-lbr")).stdout.split()
    text = run_offperf("report", "--total-cycles", "-i", recording("synthetic-lbr"), *SYMBOL_FLAGS)
    table = offperf.open(recording("synthetic-lbr"), symfs=SYMFS).to_arrow("blocks").to_pandas()
    hottest = table.groupby(["symbol", "end"], observed=True)["cycles"].sum().max()

    assert rows(text)[0].split()[0] == f"{hottest / sum(int(branch.split('/')[5]) for branch in branches):.2%}"


def test_annotate_counts_and_times_each_branch(program):
    command = ("annotate", "work", *program.recording(ONE_CALL, "site>work:1 @work"))
    notes = [line.partition("\t# ")[2] for line in run_offperf(*command, "--stdio").stdout.splitlines()[-5:]]

    assert notes == [
        "+33.33%",
        "+66.67%",
        "",
        "-66.67% (p:50.00%) [taken 2 of 3, 5 cycles, 0.50 IPC]",
        "-100.00% (p:100.00%) [taken 1 of 1, 20 cycles, 0.20 IPC]",
    ]
    lines = run_offperf(*command, "--stdio2").lines
    assert " IPC Cycle " in lines[-5]
    assert lines[-2].startswith("0.50 5 ↑ jne")


def test_python_has_the_same_figures(program):
    profile = offperf.open(program.recording(ONE_CALL)[1], symfs=program.directory)
    jump = profile.annotate("work").to_arrow().to_pylist()[3]
    blocks = profile.to_arrow("blocks", symbols="work").to_pylist()

    assert (jump["taken"], jump["reached"], jump["mispredicted"], jump["cycles"]) == (2, 3, 1, 5)
    assert [(row["start"], row["end"], row["runs"], row["cycles"]) for row in blocks] == [
        (0, 7, 1, 8),
        (2, 9, 1, 20),
        (2, 7, 1, 2),
    ]


def test_diff_gives_the_change_in_a_blocks_mean_cycles(program):
    before = program.recording("site>work:10 again>top:8 @top", "again>top:8 @top", name="before.data")[1]
    after = program.recording("site>work:7 again>top:30 leave_>back:2 @top", "site>work:7 @site")[1]

    assert rows(run_offperf("diff", "-c", "cycles", "--symfs", program.directory, before, after)) == [
        "100.00% [work+0 -> work+7] 22 prog [.] work",
        "100.00% [work+2 -> work+9] N/A prog [.] work",
        "[? -> main+1] -3 prog [.] main",
    ]
    blocks = offperf.diff(before, after, symfs=program.directory).blocks()
    assert [(row.symbol, row.lines, row.cycles) for row in blocks] == [
        ("work", "[work+0 -> work+7]", 22),
        ("work", "[work+2 -> work+9]", None),
        ("main", "[? -> main+1]", -3),
    ]


def test_diff_matches_blocks_of_a_changed_function_by_their_lines(tmp_path, program):
    def build(name, padding, cycles):
        (tmp_path / name).mkdir()
        source = f".type work, %function; .hidden at\nwork: {padding}\nat: jmp work\n"
        built = type(program)(tmp_path / name, "x86_64", f"{source}.size work, . - work", "-g")
        return built.recording(f"at>work:{cycles} at>work:{cycles} @work")[1]

    paths = build("old", "nop", 4), build("new", "nop; nop", 9)
    symbols = [word for path in paths for word in ("--symfs", path.parent)]

    assert rows(run_offperf("diff", "-c", "cycles", *symbols, *paths)) == [
        "100.00% [prog.s:2 -> prog.s:3] 5 prog [.] work"
    ]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("report --total-cycles -i UNTIMED", "no cycle counts"),
        ("report --total-cycles -s dso -i TIMED", "no use for --sort"),
        ("diff -c cycles TIMED UNTIMED", "no cycle counts"),
        ("diff -c cycles TIMED TIMED TIMED", "two recordings"),
        ("diff -c cycles --children TIMED TIMED", "no use for --children"),
        ("report --branch-history --hide-frames main -i TIMED", "all its frames"),
        ("script --json -F +brstackinsn -i TIMED", "only for text"),
        ("script -F +brstackinsn -i FILTERED", "-j any"),
    ],
)
def test_what_cannot_be_answered_gets_advice(program, arguments, says):
    paths = {
        "TIMED": program.recording(ONE_CALL)[1],
        "UNTIMED": program.recording(re.sub(r"\d+", "0", ONE_CALL), name="untimed.data")[1],
        "FILTERED": program.recording(ONE_CALL, name="calls.data", branch_type=CALLS_ONLY)[1],
    }
    result = run_offperf(*(paths.get(word, word) for word in arguments.split()), status=2)

    assert says in result.stderr
    assert not result.stdout
