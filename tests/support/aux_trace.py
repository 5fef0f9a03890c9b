"""Adds a hardware trace's records to a recording."""

from offperf.perfdata.features import Feature
from offperf.perfdata.records import RecordType as R


def add_trace_info(rec, kind, words):
    rec.features[Feature.AUXTRACE] = rec.words([0])
    rec.add(R.AUXTRACE_INFO, rec.pack("II", kind, 0) + rec.words(words))


def add_time_conversion(rec, shift=0, multiplier=1, zero=0, *, cycles=0, mask=0, has_zero=True):
    rec.add(R.TIME_CONV, rec.pack("QQQQQ??6x", shift, multiplier, zero, cycles, mask, has_zero, mask != 0))


def add_piece(rec, data, *, offset=0, reference=0, index=0, tid=-1, cpu=0):
    data = bytes(data) + bytes(-len(data) % 8)
    header = rec.pack("QQQIiiI", len(data), offset, reference, index, tid, cpu, 0)
    rec.records.append(rec.record(R.AUXTRACE, header) + data)


def add_aux_record(rec, offset, size, flags=0, time_ns=0, **origin):
    rec.side(R.AUX, rec.words([offset, size, flags]), time_ns, **origin)
