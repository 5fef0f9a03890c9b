"""What the commands and Python make of an Intel PT trace."""

import json
import random
import subprocess
from collections import Counter

import pytest

import offperf
from offperf.perfdata.aux_trace import TraceKind
from support import intel_pt as pt
from support.aux_trace import add_piece, add_trace_info
from support.builder import EventSpec, RecordingBuilder
from support.command import run_offperf
from support.intel_pt import START_NS, Cpu, TraceRecording, random_run, script
from support.programs import require
from support.x86_code import Code, random_program

LIBRARY = Code(0x7F0000001000, "checksum: avx; .again: load; jcc .again; ret; rare: ret")
APP = Code(
    0x555500001000,
    "main: call parse; call serve; jcc main; .end: syscall; parse: op; ret; serve: call parse; call*; .last: op; ret",
)


def requests(*loops):
    """In each, `checksum` goes round so many times."""
    cpu = Cpu(APP, LIBRARY).start(APP["main"])
    for number, count in enumerate(loops, 1):
        cpu.run(
            APP[".end"] if number == len(loops) else APP["main"],
            LIBRARY.base,
            *[1] * (count - 1),
            0,
            number < len(loops),
        )
    return cpu.run(None, None)


def recording(folder, cpu, **options):
    return TraceRecording(folder, **options).load(APP).load(LIBRARY, "/lib/sum.so").trace(cpu.finish())


@pytest.fixture
def traced(tmp_path):
    return recording(tmp_path, requests(3, 5)).arguments()


def indented(result):
    return [line.partition("\t")[2].rstrip() for line in result.stdout.splitlines() if "\t" in line]


def test_call_trace_indents_each_call_under_the_binary_that_makes_it(traced):
    result = run_offperf("script", *traced, "--call-trace")

    assert indented(result) == ["    parse", "    serve", "        parse", "        checksum"] * 2 + [""]
    assert result.stdout.splitlines()[2].startswith(f"             app       7     0.001000000: ({'/app':50})\t")


def test_an_interrupt_does_not_look_like_a_call(tmp_path):
    cpu = Cpu(APP).start(APP["main"]).run(APP["parse"])

    assert indented(run_offperf("script", *recording(tmp_path, cpu).arguments(), "--call-trace")) == [
        "    parse",
        "    parse (interrupted)",
    ]


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("--call-trace", ["serve", "parse", "checksum"]),
        ("--call-ret-trace", ["serve", "parse", "parse", "checksum", "checksum", "serve"]),
    ],
)
def test_graph_function_keeps_what_happens_within_its_calls(traced, view, expected):
    result = run_offperf("script", *traced, view, "--graph-function", "nothing,serve")

    assert [name.strip() for name in indented(result)] == expected * 2


def test_graph_function_keeps_the_instructions_of_its_calls(traced):
    lines = script(traced, "i1i", "ip,sym", "--graph-function", "serve")

    assert Counter(line.split()[1] for line in lines) == {"serve": 8, "parse": 4, "checksum": 20}


def test_insn_trace_prints_bytes_or_assembly(traced):
    assert run_offperf("script", *traced, "--insn-trace").lines[1].endswith("parse+0x0 (/app) insn: 48 01 d8")
    assert run_offperf("script", *traced, "--insn-trace=disasm").lines[0].endswith("(/app) callq parse+0x0")


def test_ipc_counts_from_the_last_branch_whose_cycles_are_known(traced):
    figures = [line.split("(")[1].strip(")").split("/") for line in script(traced, "b", "ip,ipc") if "IPC" in line]

    assert len(figures) > 3
    assert all(instructions == cycles for instructions, cycles in figures)
    assert sum(int(cycles) for _, cycles in figures) == len(requests(3, 5).instructions)


def test_last_branches_are_newest_first(traced):
    line = script(traced, "i1il3", "ip,brstacksym", "-S", "checksum")[0]

    assert [branch.split("/")[:2] for branch in line[12:].split()] == [
        ["serve+0x5", "checksum+0x0"],
        ["parse+0x3", "serve+0x5"],
        ["serve+0x0", "parse+0x0"],
    ]


def test_recorded_samples_get_stacks_and_last_branches_from_the_trace(tmp_path):
    cpu = Cpu(APP, LIBRARY).start(APP["main"]).run(LIBRARY.base, LIBRARY.base).interrupt()
    sampled_ns = cpu.time_ns + 10
    rec = recording(tmp_path, cpu.idle(50).start(cpu.ip).run(None, 0, 0, None), others=[EventSpec()])
    rec.sample(LIBRARY.base, sampled_ns, event=1)

    assert [line.split()[-1] for line in script(rec.arguments(), "G", "ip,sym", "--no-inline")] == [
        "checksum",
        "serve",
        "main",
    ]
    assert script(rec.arguments(), "L2", "ip,brstacksym")[0].count("checksum+0x0") == 2
    assert "# Samples: 2 of event 'cpu-clock'" in run_offperf("report", *rec.arguments(), "--itrace=L2", "-b").lines


def test_quick_mode_needs_no_code(traced, tmp_path):
    (tmp_path / "app").unlink()

    assert script(traced, "qie", "ip") == [f"{APP['main']:x}", f"{LIBRARY.base:x}", f"{LIBRARY.base:x}"]


def test_samples_can_be_skipped(traced):
    assert script(traced, "i1is5", "ip") == script(traced, "i1i", "ip")[5:]


@pytest.mark.parametrize("period", ["500ns", "500t"])
def test_a_period_of_time_samples_evenly_between_timing_packets(tmp_path, period):
    cpu = requests(20_000)
    arguments = recording(tmp_path, cpu).arguments()

    periods = [int(line) for line in script(arguments, f"i{period}", "period")]

    assert len(periods) == len(cpu.instructions) // 500
    assert all(abs(period - 500) <= 4 for period in periods)


def test_report_has_perfs_defaults_and_exact_counts(tmp_path):
    arguments = recording(tmp_path, requests(110_000)).arguments()
    report = run_offperf("report", *arguments, "--stdio", "-s", "sym", "-g", "none")
    exact = run_offperf("report", *arguments, "--stdio", "--itrace=i1i", "-F", "sample,sym", "-q")

    assert any(line.startswith("# Samples: 2 of event 'instructions:u") for line in report.lines)
    assert "100.00% 0.00% [.] main" in report.lines
    assert exact.lines[0] == "220002 [.] checksum"


def test_annotate_counts_each_instruction_exactly(traced, tmp_path):
    [found] = offperf.open(traced[1], symfs=tmp_path).annotate("checksum", itrace="i1i")

    assert [instruction.cost.samples for instruction in found.instructions] == [(2,), (8,), (8,), (2,)]


def test_diff_and_export_take_the_decoded_samples(tmp_path):
    before, after = (recording(tmp_path, requests(n)).write(tmp_path, f"{n}.data") for n in (1, 41))
    options = ("--symfs", tmp_path, "--itrace=i1ig")

    lines = run_offperf("diff", before, after, *options).lines

    assert [line for line in lines if "Event" in line] == ["# Event 'instructions:u'"]
    assert "25.00% +62.50% sum.so [.] checksum" in lines
    assert "app;main;serve;checksum 84" in run_offperf("export", "-i", after, *options, "--format", "folded").lines


def test_json_has_the_fields_of_traces(traced):
    objects = [json.loads(line) for line in run_offperf("script", *traced, "--call-trace", "--json").lines]

    assert objects[1]["synth"] == {"cbr": 10, "freq": 1000, "percent": 100}
    assert [objects[2][name] for name in ("flags", "depth", "symbol")] == [["branch", "call"], 1, "main"]
    assert objects[2]["target"]["symbol"] == "parse"


def test_python_has_a_table_of_branches(traced, tmp_path):
    rows = offperf.open(traced[1], symfs=tmp_path).to_arrow("branches", symbols="serve").to_pylist()

    assert [(row["flags"], row["to_symbol"], row["to_dso"], row["depth"]) for row in rows[:3]] == [
        ("call", "parse", "app", 2),
        ("call", "checksum", "sum.so", 2),
        ("return", "main", "app", 0),
    ]


def findings(arguments):
    found = json.loads(run_offperf("doctor", *arguments, "--json").stdout)["findings"]
    return {finding["kind"]: finding for finding in found if finding["kind"].startswith("trace-")}


@pytest.mark.parametrize(("build_id", "state"), [(None, "not found"), (b"other", "wrong build")])
def test_code_that_is_missing_is_counted_and_never_walked(traced, tmp_path, build_id, state):
    (tmp_path / "lib/sum.so").unlink()
    if build_id:
        LIBRARY.elf(build_id).write(tmp_path / "lib/sum.so")

    finding = findings(traced)["trace-no-code"]

    assert (finding["subject"], finding["is_problem"]) == ("/lib/sum.so", True)
    assert f"breaks off once: the code of sum.so is missing ({state})" in finding["message"]
    assert not any("checksum" in line for line in script(traced, "i1i", "ip,sym"))


def test_code_that_differs_is_counted_and_its_path_is_taken_back(tmp_path):
    other = Code(LIBRARY.base, "checksum: nop; nop; jmp .on; .on: jcc .out; .out: syscall")
    rec = TraceRecording(tmp_path).load(APP).load(other, "/lib/sum.so").trace(requests(3).finish())

    assert "the code of sum.so differs from what ran" in findings(rec.arguments())["trace-mismatch"]["message"]
    assert not any("checksum" in line for line in script(rec.arguments(), "i1i", "ip,sym"))


def test_a_loop_that_needs_no_packets_ends(tmp_path):
    endless = Code(LIBRARY.base, "checksum: nop; .a: call .b; nop; .b: jmp .a")
    rec = TraceRecording(tmp_path).load(APP).load(endless, "/lib/sum.so").trace(requests(3).finish())

    assert script(rec.arguments(), "e", "ip")[0].endswith("code 10: Never-ending loop")


def test_a_whole_trace_has_no_problems_and_no_warnings(traced):
    assert "100.00% in named functions" in run_offperf("doctor", *traced, "--strict").stdout
    assert run_offperf("script", *traced, "--itrace=bpe").stderr == ""


def test_the_branches_can_be_asked_for_as_an_event(traced):
    report = run_offperf("report", *traced, "--stdio", "--event", "branches", "-F", "sample,sym", "-q")

    assert report.lines == ["8 [.] checksum", "6 [.] main", "6 [.] serve", "4 [.] parse"]


def test_a_pack_has_every_binary_that_the_trace_runs_through(tmp_path):
    rec = recording(tmp_path / "box", requests(1)).load(Code(0x7F0000100000, "unused: ret"), "/lib/unused.so")

    packed = run_offperf("pack", *rec.arguments(), "-o", tmp_path / "pack.tar.gz")

    assert "unused.so" not in packed.stdout + packed.stderr
    assert script(("-i", tmp_path / "pack.tar.gz"), "i1ie", "ip,sym") == script(rec.arguments(), "i1ie", "ip,sym")


def test_a_coresight_trace_is_named_and_left_alone(tmp_path):
    rec = RecordingBuilder(events=[EventSpec(), EventSpec("cs_etm//", type=9)])
    add_trace_info(rec, TraceKind.CORESIGHT, [1, 9 << 32])
    add_piece(rec, bytes(16))
    rec.sample(0x1000)

    result = run_offperf("script", "-i", rec.write(tmp_path), "--call-trace")

    assert "its CoreSight trace is not decoded" in result.stderr
    assert "perf inject --itrace" in result.stderr


@pytest.mark.parametrize(
    ("letters", "fields"),
    [("b", "ip,addr,sym"), ("i7ig", "period,ip,sym"), ("i50il4", "ip,brstacksym"), ("cr", "callindent")],
)
def test_perf_reads_the_same_from_a_random_run(tmp_path, letters, fields):
    """This also keeps the writer of packets honest."""
    rng, config = random.Random(1), pt.TSC | pt.MTC | pt.CYC
    code = random_program(rng, 0x555500001000, 30)
    cpu = random_run(rng, code, Cpu(code, config=config, time_ns=START_NS, psb_every=300), 9000)
    arguments = TraceRecording(tmp_path, config).load(code).trace(cpu.finish()).arguments()
    command = ["script", *map(str, arguments), f"--itrace={letters}", "-F", fields]

    theirs = subprocess.run([require("perf"), *command], capture_output=True, text=True, check=True).stdout
    ours = run_offperf(*command).stdout.replace(" (interrupted)", "")

    assert len(theirs.splitlines()) > 100
    assert without_spelling(ours) == without_spelling(theirs)


def without_spelling(text):
    """Older perfs print fewer flags for each last branch, and addresses in stacks as offsets."""
    return [[word.split("/-")[0][-3:] for word in line.split()] for line in text.splitlines()]
