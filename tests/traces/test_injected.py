"""Recordings in which `perf inject --itrace` has already replaced the trace with samples."""

import pytest

from offperf.model.traces import SYNTH_TYPE, TraceEvent
from support.builder import EventSpec, RecordingBuilder
from support.command import run_offperf


@pytest.mark.parametrize("kind", [TraceEvent.CBR, TraceEvent.ERRORS])
def test_samples_are_printed_without_the_packets_that_they_lack(tmp_path, kind):
    rec = RecordingBuilder(events=[EventSpec("injected", type=SYNTH_TYPE, config=kind)])
    rec.sample(0x1234)

    result = run_offperf("script", "-i", rec.write(tmp_path), "-F", "event,synth,ip")

    assert result.lines == ["injected: 1234"]
    assert "the synth field of injected is left out" in result.stderr
