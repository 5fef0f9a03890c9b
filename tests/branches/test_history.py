"""`report --branch-history`."""

import pytest

import offperf
from support.command import run_offperf

TWO_ROUNDS = "site>work:10 again>top:6 again>top:4 @top"
FOUR_ROUNDS = "site>work:20 again>top:6 again>top:6 again>top:6 again>top:4! @top"


def history(*options):
    lines = run_offperf("report", "--branch-history", *options).lines
    return [line.lstrip("|- ") for line in lines if line[0] != "#" and line.strip("| ")]


def test_loops_fold_and_frames_have_the_mean_figures(program):
    assert history(*program.recording(TWO_ROUNDS, FOUR_ROUNDS)) == [
        "100.00% work+2 [.] work prog 75.0% 0 9 - -",
        "work +2 (COND_BWD predicted:50.0%)",
        "work +7 (cycles:4 iter:2 avg_cycles:6)",
        "work +0 (CALL)",
        "main +1 (cycles:15)",
    ]


def test_paths_that_part_have_their_own_figures(program):
    other = "leave_>back:50 again>top:8 @top"

    assert history(*program.recording(TWO_ROUNDS, TWO_ROUNDS, TWO_ROUNDS, other), "-s", "dso")[1:] == [
        "work +2 (COND_BWD)",
        "work +7 (cycles:5)",
        "75.00%--work +0 (CALL)",
        "main +1 (cycles:10)",
        "25.00%--main +6 (RET)",
        "work +9 (cycles:50)",
    ]


def test_loop_within_a_loop_folds_too(program):
    call = "site>work:1 again>top:2 again>top:2 leave_>back:3"
    frames = history(*program.recording(f"{call} {call} {call} @back"))[1:]

    assert len(frames) == 6
    assert frames[3] == "work +7 (cycles:2 iter:1 avg_cycles:2)"
    assert frames[5] == "main +1 (cycles:1 iter:2 avg_cycles:8)"


@pytest.mark.parametrize("order", ["callee", "caller"])
def test_callers_follow_without_the_calls_already_shown(program, order):
    frames = history(*program.recording("site>work:10 @work", callers=["back", "above"]), "-g", order)[1:]

    assert frames[:: 1 if order == "callee" else -1] == [
        "work +0 (CALL)",
        "main +1 (cycles:10)",
        "outer +6 (calltrace)",
    ]


def test_time_range_limits_the_figures(program):
    options = (*program.recording(TWO_ROUNDS, FOUR_ROUNDS), "--time", "0.000000002,")

    assert history(*options)[-1] == "main +1 (cycles:20)"


def test_python_gets_the_history_as_callers(program):
    profile = offperf.open(program.recording(TWO_ROUNDS)[1], symfs=program.directory)
    (row,) = profile.report(branch_history=True)
    (call,) = row.callers()

    assert (call.name, call.calls[0].name) == ("work +2 (COND_BWD)", "work +7 (cycles:4 iter:1 avg_cycles:6)")
