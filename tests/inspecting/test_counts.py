"""Numbers in a recording that are not samples: counter readings, and samples that were left out."""

import pytest

import offperf
from offperf.perfdata.records import MISC_LOST_TO_BPF, RecordType
from support.builder import EventSpec, RecordingBuilder
from support.command import run_offperf


def counted(folder, big_endian=False):
    events = [EventSpec("task-clock", config=1), EventSpec("cycles", type=0), EventSpec("branches", type=0, config=4)]
    rec = RecordingBuilder(events=events, big_endian=big_endian)
    first_interval = [(100, 0, 1_000_000, 10, 10), (101, 0, 5, 10, 5)]
    second_interval = [(100, 0, 2_000_000, 20, 20), (100, 1, 500_000, 20, 20), (101, 0, 70, 20, 10), (102, 0, 0, 20, 0)]
    for event_id, cpu, *reading in first_interval + second_interval:
        rec.add(RecordType.STAT, rec.pack("QIIQQQ", event_id, cpu, 0, *reading))
    return rec.write(folder)


@pytest.mark.parametrize("big_endian", [False, True])
def test_report_prints_the_totals_of_a_stat_recording(tmp_path, big_endian):
    result = run_offperf("report", "-i", counted(tmp_path, big_endian))

    assert result.lines[2:] == [
        "2.50 msec task-clock",
        "140 cycles (scaled from 50.00% of the time)",
        "<not counted> branches",
    ]
    assert result.stderr == ""


def test_other_commands_say_what_a_stat_recording_is(tmp_path):
    path = counted(tmp_path)

    assert "written by perf stat record" in run_offperf("script", "-i", path).stderr
    assert "written by perf stat record" in run_offperf("doctor", "-i", path).stdout


def test_samples_that_a_filter_rejected_are_not_lost(tmp_path):
    rec = RecordingBuilder()
    rec.sample(5)
    rec.side(RecordType.LOST_SAMPLES, rec.words([900]), 2, misc=MISC_LOST_TO_BPF)
    rec.side(RecordType.LOST_SAMPLES, rec.words([3]), 3, misc=0)

    found = {one.kind: one for one in offperf.open(rec.write(tmp_path)).diagnostics}

    assert found["samples-lost"].message.startswith("3 samples")
    assert found["samples-filtered"].message.startswith("900 samples")
    assert not found["samples-filtered"].warn
