"""What simpleperf puts at the start of its records, where perf has header sections."""

from collections.abc import Iterator
from contextlib import suppress

from offperf.perfdata.container import Container
from offperf.perfdata.features import Feature, MobileFeature
from offperf.perfdata.fields import FieldReader, ShortData
from offperf.perfdata.records import HEADER_SIZE, RecordType, SimpleperfRecord

_FEATURE_OF_RECORD: dict[int, int] = {
    SimpleperfRecord.KERNEL_SYMBOLS: MobileFeature.KALLSYMS,
    SimpleperfRecord.TRACING_DATA: Feature.TRACING_DATA,
    RecordType.TRACING_DATA: Feature.TRACING_DATA,
}
_LEADING = {*SimpleperfRecord, RecordType.TRACING_DATA}


def leading_features(container: Container, data: memoryview) -> dict[int, bytes]:
    """The kallsyms and the tracepoint formats, as if they were header sections."""
    found = {}
    with suppress(ShortData):
        for kind, body in _joined(data[slice(*container.records)], container.big_endian):
            reader = FieldReader(body, container.big_endian)
            if kind in _FEATURE_OF_RECORD and (contents := reader.take(reader.u32())):
                found[_FEATURE_OF_RECORD[kind]] = contents
    return found


def _joined(data: memoryview, big_endian: bool) -> Iterator[tuple[int, bytes]]:
    """A record of more than 64 KiB is written in pieces."""
    pieces: list[bytes] = []
    for kind, body in _leading_records(data, big_endian):
        if kind == SimpleperfRecord.SPLIT:
            pieces.append(body)
        elif kind == SimpleperfRecord.SPLIT_END:
            yield from _leading_records(memoryview(b"".join(pieces)), big_endian)
            pieces.clear()
        else:
            yield kind, body


def _leading_records(data: memoryview, big_endian: bool) -> Iterator[tuple[int, bytes]]:
    while len(data) >= HEADER_SIZE:
        kind, high, low = FieldReader(bytes(data[:HEADER_SIZE]), big_endian).unpack("IHH")
        size = low if kind == RecordType.TRACING_DATA else high << 16 | low
        if kind not in _LEADING or size < HEADER_SIZE:
            return
        yield kind, bytes(data[HEADER_SIZE:size])
        data = data[size:]
