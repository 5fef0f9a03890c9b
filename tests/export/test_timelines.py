"""What threads did over time, in the Perfetto trace and in the Firefox Profiler's markers."""

import json
import subprocess

import pytest

import offperf
from offperf.perfdata.attr import SampleField
from support.builder import BASIC, EventSpec, RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.paths import KALLSYMS, SYMBOL_FLAGS, SYMFS, recording
from support.perfetto_traces import Trace
from support.spans import LOCKS, SYSTEM_CALLS, Traced, probes

SCHEDULER = {
    "sched:sched_switch": {"pid_t prev_pid": "i", "long prev_state": "q", "pid_t next_pid": "i"},
    "sched:sched_waking": {"pid_t pid": "i"},
}
MS = 10**6


@pytest.fixture
def handover():
    """Thread 7 sleeps from 2 ms on. Thread 8 wakes it at 5 ms, and gives it the CPU at 6 ms."""
    rec = Traced(SCHEDULER)
    rec.comm("helper", tid=8)
    rec.hit("sched_switch", 1 * MS, 0, 0, 7, pid=0)
    rec.hit("sched_switch", 2 * MS, 7, 1, 8, stack=["schedule", "pipe_read"])
    rec.hit("sched_waking", 5 * MS, 7, tid=8, stack=["try_to_wake_up", "pipe_write"])
    rec.hit("sched_switch", 6 * MS, 8, 0, 7, tid=8, stack=["schedule", "preempt"])
    rec.hit("sched_switch", 9 * MS, 7, 1, 8, stack=["schedule", "pipe_read"])
    return rec


def test_samples_are_those_of_the_recording(tmp_path):
    table = offperf.open(recording("fp"), symfs=SYMFS, kallsyms=KALLSYMS).to_arrow(inline=True).to_pylist()
    trace = Trace(tmp_path, "-i", recording("fp"), *SYMBOL_FLAGS, "--inline")

    assert trace.samples == [(r["event"], r["time"], r["tid"], r["period"], tuple(r["stack"])) for r in table] != []
    assert {f"{row['tid']}" for row in table} <= {name.split()[-1] for name in trace.tracks.values() if name}


def test_states_follow_each_other_and_a_wake_up_points_at_its_thread(handover, tmp_path):
    trace = Trace(tmp_path, *handover.options(tmp_path))
    states, (wake_up,) = trace.on("prog 7/state"), trace.on("helper 8/wake-ups")

    assert [(own.name, own.start / MS, own.end / MS) for own in states] == [
        ("running", 1, 2),
        ("sleeping", 2, 5),
        ("runnable", 5, 6),
        ("running", 6, 9),
    ]
    assert (states[1].stack, states[1].arguments) == (("schedule", "pipe_read"), {"woken by": "helper 8"})
    assert (wake_up.start, wake_up.stack) == (5 * MS, ("try_to_wake_up", "pipe_write"))
    assert wake_up.arrows == states[2].arrows != ()
    assert not trace.samples


def test_derived_event_gives_the_samples(handover, tmp_path):
    trace = Trace(tmp_path, *handover.options(tmp_path), "--event", "off-cpu", "--tid", 7)

    assert {sample.event for sample in trace.samples} == {"off-cpu"}
    assert sum(sample.period for sample in trace.samples) == 4 * MS
    assert not trace.on("helper 8/state")


def test_spans_nest_even_when_they_start_at_one_time(tmp_path):
    rec = Traced(probes("outer", "inner") | SYSTEM_CALLS | LOCKS)
    rec.hit("outer", 10, 0)
    rec.hit("inner", 10, 0)
    rec.call(0, 12, 18, -11)
    rec.hit("inner__return", 20, 0, 3)
    rec.hit("inner", 20, 0)
    rec.hit("contention_begin", 21, 0xABC0, 32, stack=["mutex_lock", "save"])
    rec.hit("contention_end", 25, 0xABC0, 0)
    rec.hit("outer__return", 30, 0, 0)
    trace = Trace(tmp_path, *rec.options(tmp_path))

    assert [(own.name, own.start, own.end, own.depth, own.arguments) for own in trace.on("prog 7/probes")] == [
        ("outer", 10, 30, 0, {}),
        ("inner", 10, 20, 1, {"result": 3}),
        ("inner", 20, 30, 1, {"partial": "its end was not recorded"}),
    ]
    assert trace.on("prog 7/system calls")[0][1:7] == ("read", 12, 18, 0, ("tracer",), {"result": -11})
    assert trace.on("prog 7/lock waits")[0][1:7] == ("mutex", 21, 25, 0, ("mutex_lock", "save"), {"lock": 0xABC0})


def test_requests_that_overlap_get_as_few_tracks_as_will_do(tmp_path):
    fields = {"dev_t dev": "I", "sector_t sector": "Q", "char rwbs[8]": "8s"}
    rec = Traced({"block:block_rq_issue": fields, "block:block_rq_complete": fields})
    for sector in range(1, 30):
        rec.hit("block_rq_issue", sector * 10, 1, sector, b"R")
        rec.hit("block_rq_complete", sector * 10 + 25, 1, sector, b"R")
    trace = Trace(tmp_path, *rec.options(tmp_path))

    assert [(own.start, own.end, own.depth) for own in trace.on("block I/O")] == [
        (start, start + 25, 0) for start in range(10, 300, 10)
    ]
    assert list(trace.tracks.values()).count("block I/O") == 3


@pytest.mark.parametrize("name", ["perfetto", "firefox"])
def test_pipe_gives_what_the_file_does(handover, tmp_path, name):
    _, path, *symbols = handover.options(tmp_path)
    piped, read = (
        subprocess.check_output([*PROGRAM, "export", "--format", name, *symbols, "-i", source], input=path.read_bytes())
        for source in ("-", path)
    )

    # Firefox's profile starts with the name of the input.
    assert piped.split(b'"oscpu"')[-1] == read.split(b'"oscpu"')[-1]


def test_what_has_no_times_is_refused(tmp_path):
    rec = RecordingBuilder(events=[EventSpec(fields=BASIC & ~SampleField.TIME)])
    rec.sample(0x1000)
    output = ("-o", tmp_path / "out.pftrace")

    assert "--no-timestamp" in run_offperf("export", "-i", rec.write(tmp_path), *output, status=2).stderr
    assert "offperf export" in run_offperf("merge", recording("flat"), *output, status=2).stderr
    assert "no samples" in run_offperf("export", "-i", recording("flat"), "--tid", 1, *output, status=2).stderr
    assert not (tmp_path / "out.pftrace").exists()


def test_firefox_has_a_marker_for_each_wait(handover, tmp_path):
    profile = json.loads(run_offperf("export", "--format", "firefox", *handover.options(tmp_path)).stdout)
    (thread,) = (own for own in profile["threads"] if own["name"].startswith("prog"))
    markers, texts = thread["markers"], thread["stringArray"]

    def function_of(node):
        return texts[thread["funcTable"]["name"][thread["frameTable"]["func"][thread["stackTable"]["frame"][node]]]]

    assert [texts[name] for name in markers["name"]] == ["sleeping", "runnable"]
    assert (markers["startTime"], markers["endTime"], markers["phase"]) == ([1, 4], [4, 5], [1, 1])
    data = markers["data"][0]
    assert (data["type"], data["waker"]) == (profile["meta"]["markerSchema"][0]["name"], "helper 8")
    assert function_of(thread["stackTable"]["prefix"][data["cause"]["stack"]]) == "pipe_read"
    assert thread["samples"]["time"] == [1, 8]
