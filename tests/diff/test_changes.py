import json
import os
import subprocess

import pytest

import offperf
from offperf.perfdata.attr import SampleField
from support.builder import EventSpec, RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.paths import SYMBOL_FLAGS, SYMFS, recording
from support.services import install, record

BEFORE, AFTER = recording("before"), recording("after")


@pytest.fixture
def symfs(tmp_path):
    return install(install(tmp_path / "symfs"), build=2)


def flagged(diff):
    return [row.symbol for row in diff if row.significant]


def test_doubling_one_function_flags_it_alone_with_its_absolute_change(tmp_path, symfs):
    base = record(tmp_path / "a", {"parse": 400, "render": 400, "store": 200})
    new = record(tmp_path / "b", {"parse": 800, "render": 410, "store": 195}, build=2)

    parse, render, _ = diff = offperf.diff(base, new, symfs=symfs)

    assert flagged(diff) == ["parse"]
    assert 300_000 < parse.change_low < parse.change == 400_000 < parse.change_high < 500_000
    assert render.delta < -10  # Its share fell, though it did not get faster.
    assert render.change_low < 0 < render.change_high


def test_one_heavy_sample_is_noise_but_many_light_ones_are_not(tmp_path, symfs):
    base = record(tmp_path / "a", {"parse": 100, "render": 100})
    new = record(tmp_path / "b", {"parse": [1000] * 100 + [300_000], "render": 400})

    assert flagged(offperf.diff(base, new, symfs=symfs)) == ["render"]


def test_periods_whose_squares_overflow_keep_their_interval(tmp_path, symfs):
    def relative_margin(period):
        sides = (record(tmp_path / name, {"parse": count}, period=period) for name, count in (("a", 100), ("b", 200)))
        (row,) = offperf.diff(*sides, symfs=symfs)
        return row.change_high / row.change

    assert relative_margin(1 << 45) == pytest.approx(relative_margin(1))


def test_the_spread_between_runs_widens_the_interval(tmp_path, symfs):
    def runs(name, parse, render):
        return [
            record(tmp_path / f"{name}{i}", {"parse": a, "render": b})
            for i, (a, b) in enumerate(zip(parse, render, strict=True))
        ]

    base, new = runs("a", (200, 600, 400), (400, 405, 395)), runs("b", (900, 300, 600), (600, 595, 605))

    assert flagged(offperf.diff(base[0], new[0], symfs=symfs)) == ["parse", "render"]
    assert flagged(offperf.diff(base, new, symfs=symfs)) == ["render"]
    assert "the spread between runs." in run_offperf("diff", "--symfs", symfs, "--base", *base, "--new", *new).stdout


def test_one_recording_a_side_says_that_it_covers_sampling_only():
    assert "sampling noise only" in run_offperf("diff", *SYMBOL_FLAGS, "-c", "change", BEFORE, AFTER).stdout


def test_the_gate_fails_on_the_linear_search_and_ranks_it_first():
    result = run_offperf("diff", *SYMBOL_FLAGS, "-c", "change", "--fail-above", 5, BEFORE, AFTER, status=3)

    assert next(line for line in result.lines if line[0] != "#").endswith("grew ledger [.] find_account")
    assert "find_account grew by 41.70%" in result.stderr


@pytest.mark.parametrize(("limit", "new", "status"), [(41, AFTER, 3), (42, AFTER, 0), (0, BEFORE, 0)])
def test_the_gate_measures_growth_against_the_total_of_the_baseline(limit, new, status):
    run_offperf("diff", *SYMBOL_FLAGS, "--gate", "rows", "--fail-above", limit, BEFORE, new, status=status)


def test_the_gate_works_beside_perfs_columns():
    assert (
        "Ratio" in run_offperf("diff", *SYMBOL_FLAGS, "-c", "ratio", "--fail-above", 5, BEFORE, AFTER, status=3).stdout
    )


def test_the_gate_fails_even_if_nobody_reads_the_table():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        command = [*PROGRAM, "diff", *SYMBOL_FLAGS, "--fail-above", "5", BEFORE, AFTER]
        assert subprocess.run(command, stdout=closed, stderr=subprocess.DEVNULL).returncode == 3


@pytest.mark.parametrize("arguments", [(recording("faults"),), (AFTER, "-d", "no-such-binary")])
def test_a_gate_that_sees_nothing_does_not_pass(arguments):
    assert "no samples to judge" in run_offperf("diff", "--fail-above", 5, BEFORE, *arguments, status=1).stderr


def test_children_credit_the_caller_once_however_it_recurses(tmp_path, symfs):
    base = record(tmp_path / "a", {"main;walk;walk;parse": 100, "main;store": 100}, stacks=True)
    new = record(tmp_path / "b", {"main;walk;walk;parse": 300, "main;store": 100}, stacks=True)

    changes = {row.symbol: row.change for row in offperf.diff(base, new, symfs=symfs, children=True)}

    assert changes == {"main": 200_000, "walk": 200_000, "parse": 200_000, "store": 0}


def test_children_count_a_run_of_unnamed_frames_once(tmp_path):
    base = record(tmp_path / "a", {"main;walk;parse": 10}, stacks=True)

    assert [row.base_period for row in offperf.diff(base, base, symfs=tmp_path, children=True)] == [10_000]


def test_lines_and_inlined_functions_can_be_compared():
    by_line = offperf.diff(BEFORE, AFTER, symfs=SYMFS, sort="srcline", dsos="ledger")
    by_function = offperf.diff(BEFORE, AFTER, symfs=SYMFS, sort="inline", dsos="ledger")

    assert by_line[0].srcline == "ledger.c:37"
    assert any(row.inline == "rotate" and row.inlined and row.base_period and row.new_period for row in by_function)


def test_jit_code_matches_although_its_process_id_differs(tmp_path):
    for pid in (10, 11):
        rec = RecordingBuilder(pid)
        rec.mmap(0x1000 * pid, 0x1000, "//anon")
        for _ in range(100):
            rec.sample(0x1000 * pid)
        rec.write(tmp_path, str(pid))

    (row,) = offperf.diff(tmp_path / "10", tmp_path / "11", symfs=tmp_path)

    assert (row.dso, row.change) == ("[JIT]", 0)


def test_json_holds_every_row_and_the_verdict():
    document = json.loads(
        run_offperf("diff", *SYMBOL_FLAGS, "--json", "--fail-above", 20, BEFORE, AFTER, status=3).stdout
    )

    (comparison,) = document["comparisons"]
    assert (document["failed"], comparison["noise"]) == (True, "sampling")
    assert [row["symbol"] for row in comparison["rows"] if row["regression"]] == ["find_account"]
    assert sum(row["new_period"] for row in comparison["rows"]) == comparison["new"]["total_period"]


def test_markdown_keeps_a_name_from_being_markup(tmp_path):
    for name, count in (("a", 10), ("b", 200)):
        rec = RecordingBuilder()
        rec.comm("a|`b`<i>")
        for _ in range(count):
            rec.sample(0x1000)
        rec.write(tmp_path, name)

    result = run_offperf(
        "diff", "--markdown", "--fail-above", 5, "-s", "comm", tmp_path / "a", tmp_path / "b", status=3
    )

    assert result.stdout.startswith("**Failed:** 1 row grew")
    assert "\n| `` a\\|`b`<i> `` | 10 ns | 200 ns | +190 ns |" in result.stdout


def test_events_match_by_name_before_number(tmp_path):
    fields = SampleField.IDENTIFIER | SampleField.IP | SampleField.PERIOD | SampleField.TID | SampleField.TIME
    for name, order in (("a", ("cycles:u", "cycles:k")), ("b", ("cycles:k", "cycles:u"))):
        rec = RecordingBuilder(events=[EventSpec(event, fields, type=0) for event in order])
        rec.sample(0x1000, period=7, event=order.index("cycles:u"))
        rec.sample(0x1000, period=9, event=order.index("cycles:k"))
        rec.write(tmp_path, name)

    diff = offperf.diff(tmp_path / "a", tmp_path / "b")

    assert diff.base_total == diff.new_total == {"cycles:u": 7, "cycles:k": 9}


def test_open_profiles_can_be_compared():
    base, new = (offperf.open(path, symfs=SYMFS) for path in (BEFORE, AFTER))

    assert [row.symbol for row in offperf.diff(base, new).regressions(5)] == ["find_account", "validate_journal"]
