import numpy as np
import pytest

from offperf.perfdata.attr import SampleField
from offperf.perfdata.aux_trace import TimeConversion, read_aux_trace, trace_kind
from offperf.perfdata.records import RecordType
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.load import load_profile
from support.aux_trace import add_aux_record, add_piece, add_time_conversion, add_trace_info
from support.builder import BASIC, EventSpec, RecordingBuilder


def traced(**options):
    rec = RecordingBuilder(events=[EventSpec("unit", BASIC | SampleField.CPU, type=9)], **options)
    add_time_conversion(rec, 1, 3, 100)
    add_trace_info(rec, 3, [9, 1])
    rec.side(RecordType.ITRACE_START, rec.pack("ii", 7, 8), 5, cpu=2)
    add_aux_record(rec, 0, 8, 1, 20, cpu=2)
    add_piece(rec, b"abcdefgh", index=1, cpu=2)
    add_piece(rec, b"ABCDEFGH", index=0, cpu=1)
    add_piece(rec, b"ijklmnopqrstuvwx", offset=8, index=1, cpu=2)
    return rec


def read(tmp_path, data):
    (tmp_path / "perf.data").write_bytes(data)
    profile = load_profile(str(tmp_path / "perf.data"), SymbolOptions())
    assert trace_kind(profile.recording) == 3
    return read_aux_trace(profile.recording, profile.chunks())


@pytest.mark.parametrize("form", ["file", "pipe", "compressed", "big-endian"])
def test_pieces_are_sorted_into_their_buffers(tmp_path, form):
    rec = traced(big_endian=form == "big-endian")
    if form == "compressed":
        rec.compress()

    trace = read(tmp_path, rec.pipe_bytes() if form == "pipe" else rec.file_bytes())

    found = [(buffer.cpu, [(piece.offset, bytes(piece.data)) for piece in buffer.pieces]) for buffer in trace.buffers]
    assert found == [(1, [(0, b"ABCDEFGH")]), (2, [(0, b"abcdefgh"), (8, b"ijklmnopqrstuvwx")])]
    assert trace.info_words == (9, 1)
    assert trace.time.to_ns(np.array([11], np.uint64)).tolist() == [116]
    assert trace.aux_records[["time_ns", "size", "flags", "cpu"]].tolist() == [(20, 8, 1, 2)]
    assert trace.switches[["time_ns", "cpu", "other_tid"]].tolist() == [(5, 2, 8)]


def test_the_start_of_a_cut_piece_is_kept(tmp_path):
    last = read(tmp_path, traced().pipe_bytes()[:-5]).buffers[1].pieces[-1]

    assert bytes(last.data) == b"ijklmnopqrs"


def test_a_short_counter_wraps():
    time = TimeConversion(0, 1, 0, cycles=0x1F0, mask=0xFF, is_short=True)

    assert time.to_ns(np.array([0xF8, 0x02], np.uint64)).tolist() == [0x1F8, 0x202]
