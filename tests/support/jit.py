"""Writes jitdump files, and recordings of the code in them."""

import struct

from support.builder import EventSpec, RecordingBuilder

CODE = 0x7F1200000000
PID = 4000


class MonotonicRecording(RecordingBuilder):
    """As `perf record -k mono` makes it."""

    def __init__(self, **event):
        super().__init__(PID, events=[EventSpec(flags=("sample_id_all", "use_clockid"), **event)])

    def _attr(self, event):
        attr = super()._attr(event)
        return attr[:92] + self.pack("i", 1) + attr[96:]


class Dump:
    def __init__(self, order="<", created=0, flags=0, padding=0):
        self.order = order
        self.data = struct.pack(order + "6IQQ", 0x4A695444, 1, 40, 62, padding, PID, created, flags)

    def record(self, kind, time, layout, *values, tail=b""):
        body = struct.pack(self.order + layout, *values) + tail
        self.data += struct.pack(self.order + "IIQ", kind, 16 + len(body), time) + body
        return self

    def load(self, time, name, address=CODE, index=0):
        return self.record(
            0, time, "IIQQQQ", PID, PID, address, address, 0x20, index, tail=name.encode() + b"\0" + bytes(range(0x20))
        )

    def move(self, time, address, index=0):
        return self.record(1, time, "IIQQQQQ", PID, PID, address, CODE, address, 0x20, index)

    def lines(self, *entries):
        tail = b"".join(
            struct.pack(self.order + "QII", CODE + at, line, 0) + file + b"\0" for at, file, line in entries
        )
        return self.record(2, 0, "QQ", CODE, len(entries), tail=tail)

    def unwinding(self, frame_size):
        """For the next function, whose return address lies at the top of a frame of that size."""
        common = struct.pack("<II", 20, 0) + b"\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
        function = struct.pack("<IIiI", 16, 28, -0x20 - 32, 0x20) + bytes([0, 0x0E, frame_size, 0])
        return self.record(4, 0, "QQQ", 64, 20, 64, tail=common + function + b"\1" * 20)

    def write(self, directory, name=f"jit-{PID}.dump"):
        (directory / name).write_bytes(self.data)
        return directory / name


def jit_recording(tmp_path, samples, rec=None, *, marker=True):
    """`samples` are (time, offset into the code area)."""
    rec = rec or MonotonicRecording()
    if marker:
        rec.mmap(0x5000, 0x1000, f"/jit-{PID}.dump", time_ns=100)
    rec.mmap(CODE, 0x10000, "//anon", time_ns=101)
    for time_ns, offset in samples:
        rec.sample(CODE + offset, time_ns)
    return rec.write(tmp_path)
