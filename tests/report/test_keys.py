"""Sort keys, and how columns are laid out."""

import pytest

import offperf
from offperf.analysis.report.keys import SORT_KEYS
from offperf.analysis.report.keys.scheduling import PARALLELISM, WAIT_KEYS
from offperf.analysis.report.options import Mode
from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.features import Feature
from support.builder import BASIC, EventSpec
from support.command import run_offperf
from support.named_stacks import NamedStacks
from support.paths import KALLSYMS, ROOT, SYMFS, recording
from support.reports import report_on
from support.tracepoints import payload, tracepoint_recording

PREDICTED, MISPREDICTED = 2, 1
L1_HIT, RAM_HIT = 0b1010 << 5, (1 << 7 | 2) << 5


def test_columns_have_perfs_widths(tmp_path):
    app = NamedStacks(folder=tmp_path, fields=0).add("short", period=3).add("a_longer_name")

    assert app.report("-n", "-s", "sym,comm").stdout.splitlines()[8:13] == [
        "# Overhead       Samples  Symbol             Command",
        "# ........  ............  .................  .......",
        "#",
        "    75.00%             1  [.] short          app    ",
        "    25.00%             1  [.] a_longer_name  app    ",
    ]


def test_fixed_widths_cut_names_and_the_separator_is_kept_out_of_them(tmp_path):
    app = NamedStacks(folder=tmp_path, fields=0).add("f(int,int)")

    assert app.rows("-s", "sym,comm", "-w", "0,7,2") == ["100.00% [.] f(i ap"]
    assert app.rows("-s", "sym", "-t", ",") == ["100.00%,[.] f(int.int)"]


def test_fields_replace_the_columns_or_add_to_them(tmp_path):
    app = NamedStacks(folder=tmp_path, fields=0).add("b", period=5).add("a", period=1)

    assert app.rows("-F", "sym,period") == ["[.] a 1", "[.] b 5"]
    assert app.rows("-F", "+period", "-s", "comm") == ["100.00% 6 app"]


def test_large_shares_are_coloured_on_request(tmp_path):
    app = NamedStacks(folder=tmp_path, fields=0).add("a", period=99).add("b")

    assert app.rows("-s", "sym", "--stdio-color") == ["\033[31m 99.00%\033[m [.] a", "\033[32m 1.00%\033[m [.] b"]


def test_a_name_that_grew_is_shown_whole():
    assert "pre exec child" in report_on("plugins", "-s", "comm", "-g", "none").stdout


def test_threads_and_processes_are_told_apart(tmp_path):
    app = NamedStacks(folder=tmp_path, fields=0)
    app.builder.comm("worker", tid=8)
    app.add("a", period=3, tid=8).add("a")

    assert app.rows("-s", "pid") == ["75.00% 8:worker", "25.00% 7:app"]
    assert app.rows("-s", "tgid") == ["100.00% 7:app"]


def test_time_goes_in_steps_of_the_quantum(tmp_path):
    app = NamedStacks(folder=tmp_path, fields=0)
    for milliseconds in (1001, 1009, 1010):
        app.add("a", time_ns=milliseconds * 10**6)

    assert app.rows("-F", "time,sample", "--time-quantum", "10ms") == ["1.000000 2", "1.010000 1"]


def test_sockets_come_from_the_topology(tmp_path):
    app = NamedStacks(folder=tmp_path, fields=F.CPU).add("a", period=3, cpu=0).add("b", cpu=1)
    app.builder.features[Feature.NRCPUS] = app.builder.pack("II", 2, 2)
    app.builder.features[Feature.CPU_TOPOLOGY] = app.builder.pack("IIiiii", 0, 0, 0, 0, 0, 1)

    assert app.rows("-s", "socket") == ["75.00% 000", "25.00% 001"]
    assert app.rows("-s", "sym", "--socket-filter", "1") == ["25.00% [.] b"]


def test_a_key_that_was_not_recorded_is_pointed_out(tmp_path):
    assert "sort key 'cpu'" in NamedStacks(folder=tmp_path).add("a").report("-s", "cpu").stderr


def test_branches_count_once_each(tmp_path):
    app = NamedStacks(folder=tmp_path, jit=True, events=[EventSpec(fields=BASIC | F.BRANCH_STACK)])
    app.builder.features[Feature.BRANCH_STACK] = b""
    loop = (app.address("loop"), app.address("loop"), PREDICTED | 5 << 4)
    app.add("loop", period=1000, branches=[loop, loop, loop, (app.address("main"), 0x5, MISPREDICTED)])

    assert app.rows("-s", "+mispredict", "-c", "app", "-w", "0,0,5")[1:] == [
        "75.00% [JIT] [.] loop [.] loop 5 N",
        "25.00% [JIT] [.] main [H] 0x0000000000000005 - Y",
    ]
    assert app.rows("--no-branch-stack", "-s", "sym") == ["100.00% [.] loop"]


def test_ipc_comes_from_the_instructions_between_branches():
    lines = report_on("synthetic-lbr", "-s", "symbol_to", "-q").lines

    # Of its 21 instructions, two are padding that never runs.
    assert next(line for line in lines if "find_account" in line).endswith("0.84 [ 90.5%]")


def test_branch_statistics_count_each_branch_by_its_own_kind(tmp_path):
    app = NamedStacks(folder=tmp_path, events=[EventSpec(fields=BASIC | F.BRANCH_STACK)])
    app.builder.features[Feature.BRANCH_STACK] = b""
    call, ret = ((app.address("f"), app.address("f"), kind << 20) for kind in (4, 6))
    app.add("f", branches=[call, ret, ret, ret])

    assert app.report("-s", "comm").lines[-2:] == ["CALL: 25.0%", "RET: 75.0%"]


def test_memory_accesses_count_by_their_weight(tmp_path):
    app = NamedStacks(folder=tmp_path, fields=F.ADDR | F.WEIGHT | F.DATA_SRC)
    for address, weight, source in ((0x40, 5, L1_HIT), (0x48, 5, L1_HIT), (0x80, 90, RAM_HIT)):
        app.add("load", period=1000, addr=address, weight=weight, data_src=source)

    assert app.rows("--mem-mode", "-s", "mem,local_weight,weight,dcacheline") == [
        "90.00% Local RAM hit 90 90 [X] 0x0000000000000080",
        "10.00% L1 hit 5 10 [X] 0x0000000000000040",
    ]
    assert app.rows("-F", "weight1,comm") == ["33.3 app"]


def test_tracepoints_sort_by_their_text_or_their_fields(tmp_path):
    fields = {"int state": "i", "int size": "i"}
    print_fmt = '"state=%s size=%d", REC->state ? "busy" : "idle", REC->size'
    samples = [payload(fields, *values) for values in ((1, 8), (1, 16), (1, 16), (0, 8))]
    path = tracepoint_recording(fields, print_fmt, *samples).write(tmp_path)

    def rows(*flags):
        return run_offperf("report", "--stdio", "-q", "-i", path, *flags).lines

    assert rows()[0] == "50.00% state=busy size=16"
    assert rows("-s", "state") == ["75.00% busy", "25.00% idle"]
    assert rows("-s", "event.state/raw") == ["75.00% 1", "25.00% 0"]
    assert rows("--raw-trace")[0] == "50.00% 1 16"
    assert {row.size: row.samples for row in offperf.open(path).report("size")} == {8: 2, 16: 2}


@pytest.mark.parametrize("key", SORT_KEYS.values(), ids=SORT_KEYS)
def test_each_key_keeps_every_sample_and_is_documented(key):
    name = {Mode.BRANCHES: "synthetic-lbr", Mode.MEMORY: "faults", None: "before"}[key.mode]
    profile = offperf.open(
        recording("waits" if key in (*WAIT_KEYS, PARALLELISM) else name), symfs=SYMFS, kallsyms=KALLSYMS
    )
    report = profile.report(key.name, mode=key.mode and key.mode.value, event="wall" if key in WAIT_KEYS else None)

    assert sum(row.samples for row in report) == sum(report.total_samples.values()) > 0
    assert key.name in report[0].as_dict()
    assert f"`{key.name}`" in (ROOT / "docs" / "report.md").read_text()


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["-s", "symbl"], "Did you mean 'symbol'?"),
        (["-s", "symbol_from"], "needs --branch-stack"),
        (["-s", "type"], "does not have perf's key 'type'"),
        (["-s", "sched.prev_pid"], "not a recorded tracepoint"),
        (["-s", "parent"], "Record with -g"),
        (["-g", "graph"], "Record with -g"),
        (["-g", "fractl"], "Did you mean 'fractal'?"),
        (["-g", "1,2,3"], "bad number '3'"),
        (["-b"], "Record with -b"),
        (["--mem-mode"], "perf mem record"),
        (["-H", "-F", "sym"], "cannot be used together"),
        (["-F", ""], "names no column"),
        (["-t", "."], "cannot separate columns"),
        (["--percent-limit", "nan"], "not a percentage"),
        (["--time-quantum", "0"], "not a time"),
        (["--group-sort-idx", "1"], "needs a group"),
        (["--total-cycles"], "Record with -b"),
        (["--branch-history"], "Record with -b"),
        (["--stitch-lbr"], "does not have perf's --stitch-lbr"),
    ],
)
def test_a_bad_request_gets_advice_and_no_output(tmp_path, flags, advice):
    result = NamedStacks(folder=tmp_path, fields=0).add("a").report(*flags, status=2)

    assert advice in result.stderr
    assert not result.stdout


def test_a_bad_pattern_names_its_option(tmp_path):
    assert (
        "no regular expression for --parent" in NamedStacks(folder=tmp_path).add("a").report("-p", "(", status=2).stderr
    )


@pytest.mark.parametrize(("size", "lines"), [(128, [0x80]), (0, [0x80, 0xC0]), (100, [0x80, 0xC0])])
def test_cache_line_has_the_recorded_size(tmp_path, size, lines):
    app = NamedStacks(folder=tmp_path, fields=F.ADDR | F.WEIGHT | F.DATA_SRC)
    app.builder.features[Feature.CLN_SIZE] = app.builder.pack("I", size)
    for address in (0x88, 0xC8):
        app.add("load", addr=address, weight=1, data_src=L1_HIT)

    assert sorted(int(row.split()[-1], 16) for row in app.rows("--mem-mode", "-s", "dcacheline")) == lines
