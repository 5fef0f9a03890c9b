import pytest

from support.builder import EventSpec, RecordingBuilder
from support.command import run_offperf
from support.tracepoints import payload, tracepoint_recording

FIELDS = {"long size": "q", "char name[4]": "4s"}


def report(path, *options, status=0):
    return run_offperf("report", "--stdio", "-q", "-i", path, *options, status=status)


@pytest.fixture
def allocations(tmp_path):
    sizes = [(10, b"few"), (10, b"few"), (80, b"big"), (-5, b"few")]
    return tracepoint_recording(FIELDS, '""', *(payload(FIELDS, *one) for one in sizes)).write(tmp_path)


def test_a_field_takes_the_place_of_the_period(allocations):
    assert report(allocations, "-s", "name", "--weight", "size").lines == ["80.00% big", "20.00% few"]


@pytest.mark.parametrize(("field", "told"), [("sise", "size"), ("name", "not a number")])
def test_a_field_that_cannot_weigh_is_refused(allocations, field, told):
    assert told in report(allocations, "--weight", field, status=2).stderr


@pytest.mark.parametrize(("wanted", "period"), [("cycles", 1), ("cycles:P", 1), ("sched_switch", 2)])
def test_modifiers_and_subsystems_may_be_left_out(tmp_path, wanted, period):
    rec = RecordingBuilder(events=[EventSpec("cycles:P"), EventSpec("sched:sched_switch")])
    rec.sample(0x1000, period=1)
    rec.sample(0x1000, period=2, event=1)

    assert report(rec.write(tmp_path), "-F", "period", "-s", "pid", "--event", wanted).lines == [f"{period} 7::7"]


def test_comm_nodigit_joins_the_threads_of_a_pool(tmp_path):
    rec = RecordingBuilder()
    for tid, name in enumerate(["worker-1", "worker-22", "worker-3", "main"], 7):
        rec.comm(name, tid=tid)
        rec.sample(0x1000, tid=tid)

    assert report(rec.write(tmp_path), "-s", "comm_nodigit").lines == ["75.00% worker-<N>", "25.00% main"]
