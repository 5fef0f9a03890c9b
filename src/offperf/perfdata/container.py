"""The file header and what it points to; in pipe mode, the records that stand in for it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from offperf import _native
from offperf.model.columns import U8
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import RecordingError
from offperf.perfdata.attr import SMALLEST_ATTR_SIZE, EventAttr, attr_size_at, parse_attr
from offperf.perfdata.features import Feature
from offperf.perfdata.fields import FieldReader, ShortData
from offperf.perfdata.foreign import not_a_recording
from offperf.perfdata.records import HEADER_SIZE, Record, RecordType, record_at

MAGICS = (b"PERFILE2", b"2ELIFREP")
FIRST_FORMAT_MAGICS = (b"PERFFILE", b"ELIFFREP")
COPY_AGAIN = "Copy it again from the machine that recorded it."
MAX_EVENTS = 65535
MAX_EVENT_IDS = 1 << 24

_PIPE_HEADER_SIZE = 16
_HEADER_WITHOUT_FEATURES = 72
_FULL_HEADER_SIZE = 104
_SECTION_SIZE = 16
_AFTER_HEADER = {RecordType.FINISHED_INIT, RecordType.FINISHED_ROUND, RecordType.COMPRESSED, RecordType.COMPRESSED2}
_PLAIN_RUN_AFTER_HEADER = 1 << 20
"""A writer that sends none of those is past its header after this many bytes of the kernel's records."""
_LONGEST_TRACING_DATA = 16 << 20
_CUT_OR_DAMAGED = "The file is cut short or damaged; copy it again from the machine that recorded it."


class Container(NamedTuple):
    big_endian: bool
    is_pipe: bool
    attrs: list[tuple[EventAttr, tuple[int, ...]]]
    """Each event with its ids."""
    features: dict[int, bytes]
    records: tuple[int, int]
    """Start and end."""
    data_section: tuple[int, int] = (0, 0)
    event_updates: Sequence[Record] = ()


def is_pipe_format(start: bytes) -> bool:
    return start[:8] in MAGICS and FieldReader(start[8:16].ljust(8), _is_big_endian(start)).u64() == _PIPE_HEADER_SIZE


def holds_pipe_header(data: U8) -> bool:
    """Whether this start of a stream has all the records that describe it, which its writer sends first."""
    big_endian = _is_big_endian(data[:16].tobytes())
    offsets, whole_until, met_damage = _native.find_tool_records(data[_PIPE_HEADER_SIZE:], big_endian)
    kinds = [record_at(data.data, _PIPE_HEADER_SIZE + offset, big_endian).type for offset in offsets.tolist()]
    plain_run = whole_until - int(offsets.max(initial=0))
    is_past_payload = not kinds or kinds[-1] != RecordType.TRACING_DATA or plain_run > _LONGEST_TRACING_DATA
    return (
        met_damage or not _AFTER_HEADER.isdisjoint(kinds) or (plain_run > _PLAIN_RUN_AFTER_HEADER and is_past_payload)
    )


def _is_big_endian(start: bytes) -> bool:
    """The first format's magic was text, so only the header's size tells the byte order."""
    return not any(start[8:12]) and any(start[12:16])


def read_container(data: U8, path: str, diagnostics: Diagnostics, *, header_only: bool = False) -> Container:
    """A stream may add build ids anywhere, which `header_only` does without."""
    start = data[:512].tobytes()
    if start[:8] not in MAGICS + FIRST_FORMAT_MAGICS:
        raise not_a_recording(path, start)
    big_endian = _is_big_endian(start)
    try:
        if FieldReader(start[8:], big_endian).u64() == _PIPE_HEADER_SIZE:
            ends = (1 << bits for bits in range(16, 64) if header_only and 1 << bits < len(data))
            end = next((end for end in ends if holds_pipe_header(data[:end])), len(data))
            container = _read_pipe(data[:end], big_endian)._replace(records=(_PIPE_HEADER_SIZE, len(data)))
        else:
            container = _read_file(data, path, big_endian, diagnostics)
    except ShortData:
        raise RecordingError(
            "the file ends within its header", path=path, offset=len(data), remedy=_CUT_OR_DAMAGED
        ) from None
    if len(container.attrs) > MAX_EVENTS:
        cause = f"the recording describes more events than the limit of {MAX_EVENTS:,}"
        raise RecordingError(cause, path=path, remedy="Record fewer events at a time.")
    if not container.attrs:
        raise RecordingError("the recording describes 0 events", path=path, remedy=_CUT_OR_DAMAGED)
    return container


def _read_pipe(data: U8, big_endian: bool) -> Container:
    attrs = []
    features: dict[int, bytes] = {}
    build_ids = []
    updates = []
    for offset in (_native.find_tool_records(data[_PIPE_HEADER_SIZE:], big_endian)[0] + _PIPE_HEADER_SIZE).tolist():
        record = record_at(data.data, offset, big_endian)
        reader = record.reader()
        end = offset + HEADER_SIZE + len(record.body)
        with suppress(ShortData):
            if record.type == RecordType.ATTR:
                attr = parse_attr(reader.take(attr_size_at(record.body, 0, big_endian)), big_endian)
                attrs.append((attr, reader.words(reader.remaining // 8)))
            elif record.type == RecordType.FEATURE:
                feature = reader.u64()
                features[feature] = reader.take(reader.remaining)
            elif record.type == RecordType.TRACING_DATA:
                features[Feature.TRACING_DATA] = data[end : end + reader.u32()].tobytes()
            elif record.type == RecordType.BUILD_ID:
                build_ids.append(data[offset:end].tobytes())
            elif record.type == RecordType.EVENT_UPDATE:
                updates.append(record)
    if build_ids:
        features[Feature.BUILD_ID] = b"".join(build_ids)
    # The stream closes its features with an empty one whose number is one past the last that its writer knew.
    if features and not features[max(features)]:
        del features[max(features)]
    return Container(big_endian, True, attrs, features, (_PIPE_HEADER_SIZE, len(data)), event_updates=updates)


def _read_file(data: U8, path: str, big_endian: bool, diagnostics: Diagnostics) -> Container:
    header = FieldReader(data[8:_FULL_HEADER_SIZE].tobytes(), big_endian)
    size, attr_stride, attrs_at, attrs_size, data_at, data_size, _, _ = header.words(8)
    if size < _HEADER_WITHOUT_FEATURES or attr_stride < SMALLEST_ATTR_SIZE + _SECTION_SIZE:
        raise RecordingError("the header states impossible sizes", path=path, offset=8, remedy=_CUT_OR_DAMAGED)
    if attrs_at + attrs_size > len(data):
        cause = f"the event table needs {attrs_size} bytes, but the file ends at {len(data):#x}"
        raise RecordingError(cause, path=path, offset=attrs_at, remedy=_CUT_OR_DAMAGED)
    bitmap = _feature_bitmap(header.take(32), big_endian) if size >= _FULL_HEADER_SIZE else 0
    attrs = _read_attrs(data, range(attrs_at, attrs_at + attrs_size - attr_stride + 1, attr_stride), big_endian, path)

    data_end = data_at + data_size
    features: dict[int, bytes] = {}
    lacking = "Build ids, event names and the other header sections are missing, so binaries cannot be verified"
    if data_size == 0 and not _feature_table_is_at(data, data_end, bitmap, big_endian):
        message = (
            f"perf record did not finish (it was killed, or is still running); every whole sample is read. {lacking}"
        )
        remedy = "Stop perf record with Ctrl-C or SIGTERM to get them."
        diagnostics.add("recording-unfinished", message, path=path, remedy=remedy)
        data_end = len(data)
    elif data_end > len(data):
        message = (
            f"the file is cut short: {data_end - len(data)} of its {data_size} bytes of records are gone. {lacking}"
        )
        diagnostics.add("recording-cut", message, path=path, remedy=COPY_AGAIN)
        data_end = len(data)
    else:
        features = _read_features(data, data_end, bitmap, big_endian)
        if lost := bitmap.bit_count() - len(features):
            message = f"{lost} of its header sections are cut off or damaged; the samples are whole"
            diagnostics.add("features-cut", message, path=path, remedy="Copy it again for build ids and event names.")
    return Container(big_endian, False, attrs, features, (min(data_at, data_end), data_end), (data_at, data_size))


def _read_attrs(data: U8, entries: range, big_endian: bool, path: str) -> list[tuple[EventAttr, tuple[int, ...]]]:
    attrs = []
    id_count = 0
    for offset in entries[: MAX_EVENTS + 1]:
        entry = FieldReader(data[offset : offset + entries.step].tobytes(), big_endian)
        attr = parse_attr(entry.take(entries.step - _SECTION_SIZE), big_endian)
        ids_at, ids_size = entry.words(2)
        id_count += ids_size // 8
        if id_count > MAX_EVENT_IDS and ids_at + ids_size <= len(data):
            cause = f"its events have more ids than the limit of {MAX_EVENT_IDS:,}"
            raise RecordingError(cause, path=path, remedy="Record fewer events, or on fewer CPUs or threads.")
        if ids_size and ids_at + ids_size > len(data):
            raise RecordingError(
                "an event's ids lie outside the file", path=path, offset=offset, remedy=_CUT_OR_DAMAGED
            )
        attrs.append((attr, FieldReader(data[ids_at : ids_at + ids_size].tobytes(), big_endian).words(ids_size // 8)))
    return attrs


def _feature_bitmap(raw: bytes, big_endian: bool) -> int:
    """The bitmap is in the writer's own words. Every perf sets HOSTNAME, which tells 64-bit words from 32-bit."""
    if not big_endian:
        return int.from_bytes(raw, "little")
    wide, narrow = (
        sum(int.from_bytes(raw[at : at + word], "big") << 8 * at for at in range(0, len(raw), word)) for word in (8, 4)
    )
    return narrow if narrow >> Feature.HOSTNAME & 1 and not wide >> Feature.HOSTNAME & 1 else wide


def _feature_table_is_at(data: U8, offset: int, bitmap: int, big_endian: bool) -> bool:
    """Tells a finished recording that has no records from one whose recorder was killed."""
    with suppress(ShortData):
        first_at = FieldReader(data[offset : offset + 8].tobytes(), big_endian).u64()
        return bitmap != 0 and offset + _SECTION_SIZE * bitmap.bit_count() <= first_at <= len(data)
    return False


def _read_features(data: U8, table_at: int, bitmap: int, big_endian: bool) -> dict[int, bytes]:
    features = {}
    table = FieldReader(data[table_at : table_at + _SECTION_SIZE * bitmap.bit_count()].tobytes(), big_endian)
    # Sections do not overlap, so together they are no larger than the file.
    room = len(data)
    with suppress(ShortData):
        for feature in (bit for bit in range(bitmap.bit_length()) if bitmap >> bit & 1):
            offset, size = table.words(2)
            if offset + size <= len(data) and size <= room:
                features[feature] = data[offset : offset + size].tobytes()
                room -= size
    return features
