"""Which rows a report has, and their figures."""

import pytest

import offperf
from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.features import Feature
from offperf.perfdata.records import RecordType
from support.builder import BASIC, EventSpec
from support.command import run_offperf
from support.named_stacks import NamedStacks
from support.paths import EXAMPLES, KALLSYMS, SYMFS, recording
from support.reports import report_on

FLAT = ("-g", "none", "--no-children")


@pytest.fixture
def uneven(tmp_path):
    app = NamedStacks(folder=tmp_path, fields=0)
    for _ in range(9):
        app.add("often")
    return app.add("heavy", period=91)


@pytest.fixture
def tree(tmp_path):
    app = NamedStacks(folder=tmp_path)
    app.add("main", "parse", "read", period=50).add("main", "parse", period=10)
    app.add("main", "draw", "draw", "draw", period=30)
    return app.add("idle", period=10)


def test_shares_follow_periods_and_not_sample_counts(uneven):
    assert uneven.rows("-s", "sym") == ["91.00% [.] heavy", "9.00% [.] often"]
    assert [(row.symbol, row.overhead) for row in uneven.open().report("sym")] == [("heavy", 91), ("often", 9)]


def test_samples_and_periods_are_labelled_apart(uneven):
    lines = uneven.report("-n", "--show-total-period", "-s", "sym").lines

    assert "# Samples: 10 of event 'cpu-clock'" in lines
    assert "# Event count (approx.): 100" in lines
    assert "# Overhead Samples Period Symbol" in lines
    assert lines[-2:] == ["91.00% 1 91 [.] heavy", "9.00% 9 9 [.] often"]


@pytest.mark.parametrize("cpu_field", [0, F.CPU])
def test_two_events_with_switch_records_are_both_reported(tmp_path, cpu_field):
    events = [EventSpec(name, BASIC | cpu_field, config=config) for config, name in enumerate(("cycles", "faults"))]
    app = NamedStacks(folder=tmp_path, events=events).add("compute", time_ns=1)
    app.builder.side(RecordType.SWITCH, b"", 2, misc=1 << 13)
    app.builder.side(RecordType.SWITCH, b"", 3, event=1)
    app.add("touch", time_ns=4, event=1)

    assert [(row.event, row.symbol) for row in app.open().report()] == [("cycles", "compute"), ("faults", "touch")]
    assert app.rows("-s", "sym") == ["100.00% [.] compute", "100.00% [.] touch"]


def test_children_counts_a_recursive_function_once_a_sample(tree):
    assert tree.rows("-s", "sym", "-g", "none") == [
        "90.00% 0.00% [.] main",
        "60.00% 10.00% [.] parse",
        "50.00% 50.00% [.] read",
        "30.00% 30.00% [.] draw",
        "10.00% 10.00% [.] idle",
    ]


def test_a_caller_comes_before_a_callee_with_equal_children(tmp_path):
    report = NamedStacks(folder=tmp_path).add("z", "y", "x", "leaf").open().report()

    assert [row.symbol for row in report if not row.period] == ["z", "y", "x"]


def test_a_symbol_filter_keeps_the_children_of_its_row(tree):
    assert tree.rows("-s", "sym", "-g", "none", "-S", "parse") == ["# symbol: parse", "60.00% 10.00% [.] parse"]


def test_a_thread_filter_counts_only_that_thread_in_a_shared_row(tmp_path):
    app = NamedStacks(folder=tmp_path).add("work", period=3, tid=8).add("work", period=1, tid=9)

    assert app.rows("-s", "sym", "--tid", "9", *FLAT) == ["25.00% [.] work"]
    assert app.rows("-s", "sym", "--tid", "9", "--percentage", "relative", *FLAT) == ["100.00% [.] work"]


def test_a_bare_word_chooses_symbols_by_part_of_their_name(tree):
    assert tree.rows("-s", "sym", *FLAT, "ra") == ["30.00% [.] draw"]


def test_filters_that_hide_everything_are_pointed_out(tree):
    assert "no sample passes the filters" in tree.report("-c", "nobody").stderr


def test_the_percent_limit_applies_to_children(tree):
    assert [line.split()[-1] for line in tree.rows("-s", "sym", "--percent-limit", "60", "-g", "none")] == [
        "main",
        "parse",
    ]


@pytest.mark.parametrize("pattern", ["^pa[[:graph:]]+$", "^pa[[:print:]]+$", "^pa[^[:punct:][:blank:][:cntrl:]]+$"])
def test_patterns_take_every_posix_class(tree, pattern):
    assert tree.rows("-s", "parent", "-p", pattern, "-x", *FLAT) == ["60.00% parse"]


def test_parent_is_the_matching_function_on_the_stack(tree):
    flags = ("-s", "parent", "-p", "^pa[[:alpha:]]+$|draw", *FLAT)

    assert tree.rows(*flags) == ["60.00% parse", "30.00% draw", "10.00% [other]"]
    assert tree.rows(*flags, "-x") == ["60.00% parse", "30.00% draw"]


@pytest.mark.parametrize("order", ["caller", "callee"])
def test_ignored_callees_count_for_their_caller(tree, order):
    rows = tree.rows("-s", "sym", "--ignore-callees", "parse", "--no-children", "-g", f"folded,20,{order}")

    assert rows[:2] == ["60.00% [.] parse", "60.00% main;parse" if order == "caller" else "60.00% parse;main"]


def test_unresolved_samples_and_frames_can_be_hidden(tmp_path):
    app = NamedStacks(folder=tmp_path).add("main", 0x99, "work").add("main", 0x77)

    assert app.rows("-U", "-s", "comm", "--no-children", "-g", "folded") == ["100.00% app", "100.00% work;main"]


def test_a_hierarchy_sums_each_level(tmp_path):
    app = (
        NamedStacks(folder=tmp_path, fields=F.CPU)
        .add("a", period=6, cpu=1)
        .add("b", period=1, cpu=1)
        .add("a", period=3, cpu=0)
    )

    assert app.report("-q", "-H", "-s", "cpu,sym", "--percent-limit", "35").stdout.splitlines()[:2] == [
        "    70.00%     001",
        "       60.00%     [.] a",
    ]
    assert app.rows("-H", "-s", "cpu,sym", "--percent-limit", "65") == ["70.00% 001", "no entry >= 65.00%"]


def test_a_group_shares_one_table(tmp_path):
    app = NamedStacks(folder=tmp_path, events=[EventSpec("cycles"), EventSpec("misses", config=1)])
    app.builder.features[Feature.GROUP_DESC] = (
        app.builder.pack("I", 1) + app.builder.string("{anon_group}") + app.builder.pack("II", 0, 2)
    )
    app.add("a", period=3).add("b", period=1).add("b", period=1, event=1).add("c", period=3, event=1)

    assert "# Samples: 4 of events 'anon group { cycles, misses }'" in app.report().lines
    assert app.rows("-s", "sym") == ["75.00% 0.00% [.] a", "25.00% 25.00% [.] b", "0.00% 75.00% [.] c"]
    assert app.rows("-s", "sym", "--group-sort-idx", "1")[0] == "0.00% 75.00% [.] c"
    assert len(app.rows("-s", "sym", "--no-group")) == 4


def test_events_without_samples_are_shown_on_request(tmp_path):
    app = NamedStacks(folder=tmp_path, events=[EventSpec("dummy", config=9), EventSpec("cycles")]).add("a", event=1)

    assert "dummy" not in app.report().stdout
    assert "# Samples: 0 of event 'dummy'" in app.report("--no-skip-empty").lines
    assert app.rows("--group", "-s", "sym") == ["100.00% [.] a"]


@pytest.mark.parametrize("flags", [(), ("--merge-rows",)])
def test_a_row_of_branches_is_printed_once(flags):
    result = report_on("synthetic-lbr", "-F", "sample,symbol_from,symbol_to,mispredict", *flags)
    rows = [line.split(" ", 1)[1] for line in result.lines if line[0].isdigit()]

    assert len(rows) == len(set(rows)) > 1


def test_a_function_is_one_row_beside_unresolved_addresses():
    result = run_offperf(
        "report", "-i", EXAMPLES / "after.data", "--symfs", EXAMPLES / "symfs", "-s", "sym", "-g", "none"
    )

    assert [line.split()[-3] for line in result.lines if line.endswith(" crc_byte")] == ["12.19%"]


def test_every_sample_of_a_real_recording_is_in_one_row():
    profile = offperf.open(recording("fp"), symfs=SYMFS, kallsyms=KALLSYMS)
    report = profile.report()

    assert sum(row.samples for row in report) == report.total_samples["cpu-clock"] == len(profile.samples.period)
    assert sum(row.period for row in report) == report.total_period["cpu-clock"]
    assert all(row.period <= row.children_period <= report.total_period["cpu-clock"] for row in report)


def test_a_pipe_recording_has_children_only_on_request():
    assert "Children" not in report_on("pipe").stdout
    assert "Children" in report_on("pipe", "--children").stdout


def test_a_row_names_its_attributes_when_asked_for_another(tree):
    row = tree.open().report(["comm"])[0]

    assert row.as_dict()["comm"] == "app"
    with pytest.raises(AttributeError, match="no 'dso'; it has event, comm"):
        _ = row.dso


def test_tasks_are_listed_under_their_parents_with_their_last_mappings(tmp_path):
    app = NamedStacks(folder=tmp_path, jit=True)
    app.builder.fork(9, 1)
    app.builder.mmap(0x11000, 0x1000, "/lib/x.so", 2, pid=9)

    assert app.report("--tasks").stdout.splitlines()[2:] == [
        "         7        7       -1 | app",
        "         9        9        7 |  app",
    ]
    assert app.report("--mmaps").lines[-3:] == [
        "10000-11000 r-xp 00000000 0 //anon",
        "11000-12000 r-xp 00000000 0 /lib/x.so",
        "12000-1010000 r-xp 00002000 0 //anon",
    ]


def test_api_filters_take_a_lone_number_or_a_list_as_on_the_command_line():
    profile = offperf.open(recording("flat"), symfs=SYMFS, kallsyms=KALLSYMS)

    rows = profile.report("dso", pids=151, dsos="ledger,libcodec.so")

    assert [row.dso for row in rows] == ["ledger", "libcodec.so"]


@pytest.mark.parametrize("wrong", [{"tids": "151"}, {"pids": ["151"]}, {"time": (1.5, 2)}])
def test_api_filter_of_the_wrong_type_is_refused(wrong):
    with pytest.raises(offperf.OffperfError, match=f"{next(iter(wrong))} (takes|cannot be)"):
        offperf.open(recording("flat")).report(**wrong)
