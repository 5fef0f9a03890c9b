"""Recordings of `perf record --off-cpu`."""

import json

import pytest

from offperf.perfdata.attr import SampleField
from support.builder import BASIC, MARK_USER, EventSpec
from support.command import run_offperf
from support.named_stacks import NamedStacks
from support.schedules import ns

NO_TIME = 0xFFFFFFFF << 32


@pytest.fixture(params=["in the raw data", "in the fields of older perfs"])
def rec(tmp_path, request):
    is_packed = request.param == "in the raw data"
    chained = BASIC | SampleField.CALLCHAIN
    waits = EventSpec("offcpu-time", BASIC | SampleField.RAW if is_packed else chained, config=10, period=1)
    rec = NamedStacks(folder=tmp_path, events=[EventSpec(fields=chained, period=10**6), waits])

    def wait(time_ns, function, length_ns):
        if not is_packed:
            return rec.add("main", function, period=length_ns, time_ns=time_ns, event=1)
        raw = rec.builder.words([7 << 32 | 7, length_ns, 3, MARK_USER, rec.address(function), rec.address("main"), 0])
        return rec.builder.sample(0, time_ns, period=0, pid=0, event=1, raw=raw)

    rec.add("main", "work", period=10**6, time_ns=ns(1))
    wait(ns(701), "nap_long", 700 * 10**6)
    rec.add("main", "work", period=10**6, time_ns=ns(760))
    wait(NO_TIME, "nap_short", 50 * 10**6)
    return rec


def times(rec, event):
    rows = rec.open().report("comm,symbol", event=event, children=False)
    return {(row.comm, row.symbol): row.period / 1e6 for row in rows}


def test_thread_period_and_stack_are_found(rec):
    waits = {("app", "nap_long"): 700, ("app", "nap_short"): 50}

    assert times(rec, "offcpu-time") == times(rec, "off-cpu") == waits
    assert times(rec, "wall") == times(rec, "critical-path") == waits | {("app", "work"): 2}


@pytest.mark.parametrize("flags", [(), ("-e", "off-cpu"), ("-e", "wall")])
def test_placeholder_times_do_not_stretch_the_firefox_export(rec, flags):
    exported = run_offperf("export", "-i", rec.save(), "--format", "firefox", "-o", "-", *flags).stdout
    threads = json.loads(exported)["threads"]

    assert 0 < max(time for thread in threads for time in thread["samples"]["time"]) < 1000
    assert {thread["samples"]["weightType"] for thread in threads} == {"tracing-ms"}
