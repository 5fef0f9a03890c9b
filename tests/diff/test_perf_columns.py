"""The expected text is perf 6.12's for the same recordings."""

import pytest

from support.builder import RecordingBuilder
from support.command import run_offperf
from support.paths import SYMBOL_FLAGS, recording
from support.services import install, record

BEFORE, AFTER = recording("before"), recording("after")
FEW = ("-S", "find_account,legacy_audit,validate_journal")


def diff(*arguments, status=0):
    return run_offperf("diff", *SYMBOL_FLAGS, *arguments, status=status)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            "",
            [
                "# Baseline  Delta Abs  Shared Object  Symbol              ",
                "# ........  .........  .............  ....................",
                "#",
                "    10.34%    +25.93%  ledger         [.] find_account",
                "               +8.06%  ledger         [.] validate_journal",
                "     8.98%             ledger         [.] legacy_audit",
            ],
        ),
        (
            "-c ratio -p -d ledger",
            [
                "# Baseline     Base period           Ratio          Period  Symbol              ",
                "# ........  ..............  ..............  ..............  ....................",
                "#",
                "    10.34%        76000000        5.032895       382500000  [.] find_account",
                "                         0             N/A        85000000  [.] validate_journal",
                "     8.98%        66000000                                  [.] legacy_audit",
            ],
        ),
        (
            "-c wdiff:1,2 -o 0 -s sym",
            [
                "# Baseline   Weighted diff  Symbol              ",
                "# ........  ..............  ....................",
                "#",
                "    10.34%       689000000  [.] find_account",
                "     8.98%                  [.] legacy_audit",
                "                       N/A  [.] validate_journal",
            ],
        ),
        (
            "-b -s sym --percentage relative -t ,",
            ["# Baseline,Delta Abs,Symbol          ", "100.00  ,+28.30%  ,[.] find_account"],
        ),
    ],
)
def test_the_text_is_perfs(options, expected):
    assert diff(*FEW, *options.split(), BEFORE, AFTER).stdout.splitlines()[2:] == expected


def test_three_recordings_have_numbered_columns_and_any_can_give_the_order(tmp_path):
    costs = [{"parse": 5, "render": 5}, {"parse": 8, "render": 2}, {"parse": 1, "render": 6, "store": 3}]
    paths = [record(tmp_path / str(index), cost) for index, cost in enumerate(costs)]

    result = run_offperf("diff", "--symfs", install(tmp_path / "symfs"), "-c", "delta", "-o", 2, "-s", "sym", *paths)

    assert f"# [0] {paths[0]} (Baseline)" in result.lines
    assert "# Baseline/0 Delta/1 Delta/2 Symbol" in result.lines
    assert result.lines[-3:] == [
        "+30.00% [.] store",
        "50.00% -30.00% +10.00% [.] render",
        "50.00% +30.00% -40.00% [.] parse",
    ]


@pytest.mark.parametrize(("named", "new"), [((), "perf.data"), (("other",), "other")])
def test_the_baseline_is_perf_data_old_by_default(tmp_path, monkeypatch, named, new):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "perf.data.old").write_bytes(BEFORE.read_bytes())
    (tmp_path / new).write_bytes(AFTER.read_bytes())

    assert diff(*named).stdout == diff(BEFORE, AFTER).stdout


def test_addresses_without_a_symbol_are_one_row_that_shows_the_lowest(tmp_path):
    rec = RecordingBuilder()
    rec.mmap(0x1000, 0x1000, "/no/such")
    for address in (0x1300, 0x1100, 0x1200):
        rec.sample(address)
    path = rec.write(tmp_path)

    assert diff("-q", path, path).lines == ["100.00% +0.00% such [.] 0x0000000000000100"]


def test_each_recording_can_have_its_own_time_range(tmp_path):
    rec = RecordingBuilder()
    rec.sample(0x10, 1 * 10**9, period=2)
    rec.sample(0x10, 5 * 10**9, period=6)
    path = rec.write(tmp_path)

    assert diff("-q", "-c", "ratio", "-s", "dso", "--time", "0.5,2:4,6", path, path).lines == [
        "100.00% 3.000000 [unknown]"
    ]


def test_an_event_that_the_other_recording_lacks_is_named():
    assert "lacks the baseline's event 'cpu-clock'" in diff(BEFORE, recording("faults")).stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("-c wdiff:1", "two whole weights"),
        ("-c wdiff:0,1", "two whole weights"),
        ("-c ratoi", "Did you mean 'ratio'"),
        ("-c delta:1", "takes no setting"),
        ("-o 2", "no column 2"),
        ("-s period", "cannot be matched"),
        ("-t .", "cannot separate"),
        ("--markdown -c ratio", "Leave out -c"),
        ("--inline", "Add --children"),
        ("--time 1,2:3,4:5,6", "3 values for 2 recordings"),
        ("--base x --new y", "name all the recordings"),
    ],
)
def test_bad_options_are_explained(options, complaint):
    assert complaint in diff(BEFORE, AFTER, *options.split(), status=2).stderr


def test_a_missing_recording_is_named(tmp_path):
    assert "absent.data" in diff(BEFORE, tmp_path / "absent.data", status=1).stderr
