"""Writes tracing data, and the payloads that go with it."""

import struct

import numpy as np

from offperf.perfdata.attr import SampleField
from offperf.perfdata.features import Feature
from offperf.perfdata.tracepoints.tracing_data import TraceFormats
from support.builder import BASIC, EventSpec, RecordingBuilder

EVENT_ID = 42


def tracing_data(fields, print_fmt, **options):
    """`fields` pairs each C declaration with its struct code. They lie end to end, after 4 bytes of common_pid."""
    return tracing_data_of({"demo:event": (fields, print_fmt)}, **options)


def tracing_data_of(events, *, order="<", long_size=8, strings=""):
    """`events` gives each SYSTEM:NAME its fields and print fmt. Their ids count up from EVENT_ID."""

    def system(number, name, fields, print_fmt):
        lines, offset = "", 0
        for declaration, code in {"int common_pid": "i", **fields}.items():
            size = struct.calcsize(order + code)
            lines += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{int(code[-1] in 'bhiq')};\n"
            offset += size
        group, event = name.split(":")
        text = f"name: {event}\nID: {number}\nformat:\n{lines}\nprint fmt: {print_fmt}\n"
        return group.encode() + struct.pack(order + "xI", 1) + block(text)

    def block(text, length="Q"):
        return struct.pack(order + length, len(text.encode())) + text.encode()

    return b"".join(
        [
            b"\x17\x08\x44tracing0.6\0" + struct.pack(order + "BBI", order == ">", long_size, 4096),
            b"header_page\0" + block(f"\tfield: local_t commit;\toffset:8;\tsize:{long_size};\tsigned:1;\n"),
            b"header_event\0" + block(""),
            struct.pack(order + "II", 0, len(events)),
            *(system(number, name, *events[name]) for number, name in enumerate(events, EVENT_ID)),
            block("", "I") + block(strings, "I") + block(""),
        ]
    )


def payload(fields, *values, order="<", tail=b""):
    return struct.pack(order + "i" + "".join(fields.values()), 7, *values) + tail


def as_columns(payloads):
    sizes = np.array([len(each) for each in payloads], np.uint64)
    return np.frombuffer(b"".join(payloads), np.uint8), np.cumsum(sizes) - sizes, sizes


def trace_format(fields, print_fmt='""', **options):
    return TraceFormats(tracing_data(fields, print_fmt, **options)).for_event(EVENT_ID)


def printed(fields, print_fmt, *payloads, namer=None, **options):
    return trace_format(fields, print_fmt, **options).text(*as_columns(payloads), namer).tolist()


def tracepoint_recording(fields, print_fmt, *payloads):
    builder = RecordingBuilder(events=[EventSpec("demo:event", BASIC | SampleField.RAW, type=2, config=EVENT_ID)])
    builder.features[Feature.TRACING_DATA] = tracing_data(fields, print_fmt)
    for time_ns, raw in enumerate(payloads, 1):
        builder.sample(0x1000, time_ns, raw=raw)
    return builder
