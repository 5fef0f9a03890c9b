"""What simpleperf puts at the start of its records, where perf has header sections."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from offperf.model.diagnostics import Diagnostics
from offperf.perfdata.container import Container
from offperf.perfdata.features import Feature, MobileFeature
from offperf.perfdata.fields import FieldReader, ShortData
from offperf.perfdata.records import HEADER_SIZE, RecordType, SimpleperfRecord, type_and_size

_FEATURE_OF_RECORD: dict[int, int] = {
    SimpleperfRecord.KERNEL_SYMBOLS: MobileFeature.KALLSYMS,
    SimpleperfRecord.TRACING_DATA: Feature.TRACING_DATA,
    RecordType.TRACING_DATA: Feature.TRACING_DATA,
}
_LEADING = {*SimpleperfRecord, RecordType.TRACING_DATA}


def leading_features(container: Container, data: memoryview, path: str) -> dict[int, bytes]:
    """The kallsyms and the tracepoint formats, as if they were header sections."""
    found = {}
    pieces = _expanded(data[slice(*container.records)], container.big_endian, path)
    with suppress(ShortData):
        for kind, body in _joined(pieces, container.big_endian):
            reader = FieldReader(body, container.big_endian)
            if kind in _FEATURE_OF_RECORD and (contents := reader.take(reader.u32())):
                found[_FEATURE_OF_RECORD[kind]] = contents
    return found


def _expanded(records: memoryview, big_endian: bool, path: str) -> Iterable[bytes | memoryview]:
    """With `-z` even the first record is compressed. Damage is left for the pass over the records to report."""
    if len(records) < HEADER_SIZE or type_and_size(records, big_endian)[0] != RecordType.COMPRESSED:
        return [records]
    from offperf.perfdata.compression import Expander

    return Expander(big_endian, path, Diagnostics(), 0).plain_pieces(iter([records]))


def _joined(data: Iterable[bytes | memoryview], big_endian: bool) -> Iterator[tuple[int, bytes]]:
    """A record of more than 64 KiB is written in pieces."""
    pieces: list[bytes] = []
    for kind, body in _leading_records(data, big_endian):
        if kind == SimpleperfRecord.SPLIT:
            pieces.append(body)
        elif kind == SimpleperfRecord.SPLIT_END:
            yield from _leading_records([b"".join(pieces)], big_endian)
            pieces.clear()
        else:
            yield kind, body


def _leading_records(pieces: Iterable[bytes | memoryview], big_endian: bool) -> Iterator[tuple[int, bytes]]:
    """Each piece holds whole records."""
    for piece in pieces:
        data = memoryview(piece)
        while len(data) >= HEADER_SIZE:
            kind, size = type_and_size(data, big_endian)
            if kind not in _LEADING or size < HEADER_SIZE:
                return
            yield kind, bytes(data[HEADER_SIZE:size])
            data = data[size:]
