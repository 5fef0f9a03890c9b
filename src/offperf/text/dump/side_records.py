"""The decoded parts of the records that only a dump shows, or that it shows in its own way."""

from collections.abc import Callable

from offperf.model.escaping import one_line
from offperf.perfdata.fields import FieldReader, ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import MISC_LOST_TO_BPF, RecordType
from offperf.perfdata.side_records import SideRecords
from offperf.perfdata.tracepoints.spelling import bit_list
from offperf.perfdata.units import c_hex
from offperf.text.record_text import describe_record

_UNHANDLED = ": unhandled!"
_CPU_LIST, _CPU_MASK = 0, 1
_ANY_CPU = 0xFFFF


def side_details(recording: Recording, side: SideRecords, row: int) -> str:
    """What follows `PERF_RECORD_TYPE`, with the final newline."""
    record = side.record(row)
    try:
        if record.type == RecordType.LOST_SAMPLES:
            cause = " (BPF)" if record.misc & MISC_LOST_TO_BPF else ""
            name = recording.events[side.event.item(row)].name
            return f": {one_line(name)}: lost samples :{record.reader().u64()}{cause}\n"
        if record.type in _DESCRIBERS:
            return _DESCRIBERS[record.type](record.reader()) + "\n"
    except ShortData:
        return " [the record is too short]\n"
    return describe_record(record)


def _aux(reader: FieldReader) -> str:
    offset, size, flags = reader.words(3)
    letters = "".join(letter for bit, letter in enumerate("TOP") if flags >> bit & 1)
    return f" offset: {c_hex(offset)} size: {c_hex(size)} flags: {c_hex(flags)} [{letters}]"


def _aux_trace(reader: FieldReader) -> str:
    size, offset, reference = map(c_hex, reader.words(3))
    index, tid, cpu = reader.unpack("Iii")
    return f" size: {size}  offset: {offset}  ref: {reference}  idx: {index}  tid: {tid}  cpu: {cpu}"


def _id_index(reader: FieldReader) -> str:
    entries = ["\n ... id: {}  idx: {}  cpu: {}  tid: {}".format(*reader.unpack("QQqq")) for _ in range(reader.u64())]
    if reader.remaining >= 16 * len(entries):
        entries = [entry + "  machine_pid: {}  vcpu: {}".format(*reader.unpack("qQ")) for entry in entries]
    return f" nr: {len(entries)}{''.join(entries)}"


def _thread_map(reader: FieldReader) -> str:
    tids = [str(reader.unpack("q16x")[0]) for _ in range(reader.u64())]
    return f" nr: {len(tids)} thread{'s' * (len(tids) > 1)}: {', '.join(tids)}"


def _cpus(reader: FieldReader) -> str:
    (encoding,) = reader.unpack("H")
    if encoding == _CPU_MASK:
        count, word_size = reader.unpack("HH")
        words = reader.unpack(f"{count}I" if word_size == 4 else f"4x{count}Q")
        return bit_list(int.from_bytes(b"".join(word.to_bytes(4 if word_size == 4 else 8) for word in words[::-1])))
    if encoding == _CPU_LIST:
        cpus = set(reader.unpack(f"{reader.unpack('H')[0]}H"))
        has_any, bits = _ANY_CPU in cpus, sum(1 << cpu for cpu in cpus - {_ANY_CPU})
    else:
        has_any, first, last = reader.unpack("?xHH")
        bits = 0 if first == _ANY_CPU else max((2 << last) - (1 << first), 0)
    return ",".join(filter(None, ["-1" if has_any else "", bit_list(bits)]))


def _event_update(reader: FieldReader) -> str:
    kind, event_id = reader.words(2)
    changes = (
        lambda: f"unit:  {one_line(reader.rest_as_string())}",
        lambda: f"scale: {reader.unpack('d')[0]:f}",
        lambda: f"name:  {reader.rest_as_string()}",
        lambda: _cpus(reader),
    )
    return f"\n... id:    {event_id}\n... {changes[kind]() if kind < len(changes) else 'unknown type'}"


def _time_conversion(reader: FieldReader) -> str:
    # The misspelling is perf's.
    values: dict[str, object] = dict(zip(("Time Shift", "Time Muliplier", "Time Zero"), reader.words(3), strict=True))
    if reader.remaining:
        cycles, mask, has_zero, is_short = reader.unpack("QQBB")
        values |= {
            "Time Cycles": cycles,
            "Time Mask": c_hex(mask),
            "Cap Time Zero": has_zero,
            "Cap Time Short": is_short,
        }
    return "".join(f"\n... {name:16}{value}" for name, value in values.items()) + f"\n{_UNHANDLED}"


def _throttle(reader: FieldReader) -> str:
    return ": time: {} id: {} stream id: {}".format(*reader.words(3))


def _deferred_chain(reader: FieldReader) -> str:
    cookie, count = reader.words(2)
    frames = "".join(f"\n..... {index:2}: {word:016x}" for index, word in enumerate(reader.words(count)))
    return f": cookie: {cookie:#x}\n... FP chain: nr:{count}{frames}"


_DESCRIBERS: dict[int, Callable[[FieldReader], str]] = {
    RecordType.LOST: lambda reader: ": id:{}: lost:{}".format(*reader.words(2)),
    RecordType.THROTTLE: _throttle,
    RecordType.UNTHROTTLE: _throttle,
    RecordType.READ: lambda reader: ": {} {} {}".format(*reader.unpack("iiQ")),
    RecordType.AUX: _aux,
    RecordType.ITRACE_START: lambda reader: " pid: {} tid: {}".format(*reader.unpack("II")),
    RecordType.AUX_OUTPUT_HW_ID: lambda reader: f" hw_id: {c_hex(reader.u64())}",
    RecordType.CALLCHAIN_DEFERRED: _deferred_chain,
    RecordType.ID_INDEX: _id_index,
    RecordType.AUXTRACE: _aux_trace,
    RecordType.THREAD_MAP: _thread_map,
    RecordType.CPU_MAP: lambda reader: f": {_cpus(reader)}",
    RecordType.EVENT_UPDATE: _event_update,
    RecordType.TIME_CONV: _time_conversion,
    RecordType.FINISHED_INIT: lambda _: _UNHANDLED,
}
