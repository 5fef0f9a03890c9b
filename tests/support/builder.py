"""Writes recordings, record by record."""

import struct
from typing import NamedTuple

import zstandard

from offperf.perfdata.attr import FLAG_NAMES
from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.features import Feature
from offperf.perfdata.records import RecordType as R

KERNEL, USER = 1, 2
MARK_KERNEL, MARK_USER, MARK_DEFERRED = (2**64 + mark for mark in (-128, -512, -640))
BASIC = F.IDENTIFIER | F.IP | F.TID | F.TIME | F.PERIOD


class EventSpec(NamedTuple):
    name: str = "cpu-clock"
    fields: int = BASIC
    type: int = 1
    config: int = 0
    period: int = 1000
    flags: tuple = ("sample_id_all",)
    read_format: int = 0
    branch_type: int = 0
    user_regs: int = 0
    intr_regs: int = 0


class RecordingBuilder:
    """Event i has the id 100 + i. `fields` adds to the basic fields of a single default event."""

    def __init__(self, pid=7, *, fields=0, events=None, arch="x86_64", big_endian=False, attr_size=136):
        self.pid = pid
        self.events = events or [EventSpec(fields=BASIC | fields)]
        self.big_endian = big_endian
        self.attr_size = attr_size
        self.records = []
        self.features = {Feature.HOSTNAME: self.string("box"), Feature.ARCH: self.string(arch)}
        self.features[Feature.EVENT_DESC] = self.pack("II", len(self.events), attr_size) + b"".join(
            self._attr(event) + self.pack("I", 1) + self.string(event.name) + self.pack("Q", 100 + index)
            for index, event in enumerate(self.events)
        )

    def pack(self, layout, *values):
        return struct.pack((">" if self.big_endian else "<") + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.record(kind, body, misc))

    def side(self, kind, body, time_ns=0, *, pid=None, tid=None, misc=USER, event=0, cpu=0, junk=b""):
        """A record from the kernel, with its trailer."""
        pid, tid = self._thread(pid, tid)
        spec = self.events[event]
        parts = {
            F.TID: self.pack("ii", pid, tid),
            F.TIME: self.pack("Q", time_ns),
            F.ID: self.pack("Q", 100 + event),
            F.STREAM_ID: self.pack("Q", 0),
            F.CPU: self.pack("iI", cpu, 0),
            F.IDENTIFIER: self.pack("Q", 100 + event),
        }
        trailer = b"".join(part for field, part in parts.items() if spec.fields & field)
        self.add(kind, body + (trailer if "sample_id_all" in spec.flags else b"") + junk, misc)

    def comm(self, name, time_ns=0, *, pid=None, tid=None, is_exec=False):
        pid, tid = self._thread(pid, tid)
        self.side(R.COMM, self.pack("ii", pid, tid) + padded(name), time_ns, pid=pid, tid=tid, misc=is_exec << 13)

    def fork(self, pid, time_ns=0, *, parent=None, tid=None, synthesized=False, kind=R.FORK):
        parent = self.pid if parent is None else parent
        body = self.pack("iiiiQ", pid, parent, tid or pid, parent, time_ns)
        self.side(kind, body, time_ns, pid=pid, tid=tid, misc=synthesized << 13)

    def mmap(self, start, size, path, time_ns=0, *, offset=0, pid=None, prot=5, build_id=None, misc=USER):
        pid, tid = self._thread(pid, None)
        identity = bytes(24) if build_id is None else self.pack("B3x20s", len(build_id), build_id)
        body = self.pack("iiQQQ", pid, tid, start, size, offset) + identity + self.pack("II", prot, 2) + padded(path)
        self.side(R.MMAP2, body, time_ns, pid=pid, misc=misc | (build_id is not None) << 14)

    def kernel(self, start, size, anchor="_text", anchor_addr=None, build_id=None):
        offset = start if anchor_addr is None else anchor_addr
        self.mmap(start, size, f"[kernel.kallsyms]{anchor}", offset=offset, pid=-1, build_id=build_id, misc=KERNEL)

    def module(self, start, size, path, build_id=None):
        self.mmap(start, size, path, pid=-1, build_id=build_id, misc=KERNEL)

    def ksymbol(self, address, size, name, time_ns=0, *, unregister=False, kind=2, junk=b""):
        body = self.pack("QIHH", address, size, kind, unregister) + padded(name)
        self.side(R.KSYMBOL, body, time_ns, misc=0, junk=junk)

    def poke(self, address, old, new, time_ns=0, *, junk=b""):
        body = self.pack("QHH", address, len(old), len(new)) + old + new
        self.side(R.TEXT_POKE, body + bytes(-len(body) % 8), time_ns, misc=KERNEL, junk=junk)

    def build_id(self, path, build_id, *, misc=USER, with_size=True, align=64):
        name = padded(path, align)
        entry = self.pack(
            "IHHi20sB3x", 0, misc | with_size << 15, 36 + len(name), -1, build_id, with_size * len(build_id)
        )
        self.features[Feature.BUILD_ID] = self.features.get(Feature.BUILD_ID, b"") + entry + name

    def end_round(self):
        self.add(R.FINISHED_ROUND)

    def sample(self, ip, time_ns=1, *, period=1, pid=None, tid=None, event=0, cpu=0, misc=None, **values):
        """`values`: addr, read, chain, raw, branches, regs, abi, stack, stack_used, weight, data_src and so on."""
        get = values.get
        raw = get("raw", b"") + bytes(-(len(get("raw", b"")) + 4) % 8)
        stack, aux = get("stack", b""), get("aux", b"") + bytes(-len(get("aux", b"")) % 8)
        branches = get("branches", ())

        def registers(name):
            return self.words([get("abi", 2), *get(name)] if get(name) else [0])

        def word(name):
            return self.words([get(name, 0)])

        parts = {
            F.IDENTIFIER: self.words([100 + event]),
            F.IP: self.words([ip]),
            F.TID: self.pack("ii", *self._thread(pid, tid)),
            F.TIME: self.words([time_ns]),
            F.ADDR: word("addr"),
            F.ID: self.words([100 + event]),
            F.STREAM_ID: word("stream_id"),
            F.CPU: self.pack("iI", cpu, 0),
            F.PERIOD: self.words([period]),
            F.READ: self.words(get("read", ())),
            F.CALLCHAIN: self.words([len(get("chain", ())), *get("chain", ())]),
            F.RAW: self.pack("I", len(raw)) + raw,
            F.BRANCH_STACK: self.words([len(branches), *(value for branch in branches for value in branch)]),
            F.REGS_USER: registers("regs"),
            F.STACK_USER: self.words([len(stack)]) + (stack and stack + self.words([get("stack_used", len(stack))])),
            F.WEIGHT | F.WEIGHT_STRUCT: word("weight"),
            F.DATA_SRC: word("data_src"),
            F.TRANSACTION: word("transaction"),
            F.REGS_INTR: registers("intr_regs"),
            F.PHYS_ADDR: word("phys_addr"),
            F.CGROUP: word("cgroup"),
            F.DATA_PAGE_SIZE: word("data_page_size"),
            F.CODE_PAGE_SIZE: word("code_page_size"),
            F.AUX: self.words([len(aux)]) + aux,
        }
        body = b"".join(part for field, part in parts.items() if self.events[event].fields & field)
        self.add(R.SAMPLE, body, (KERNEL if ip >> 63 else USER) if misc is None else misc)

    def compress(self, kind=R.COMPRESSED, piece=50):
        """Replaces the records so far with small pieces of one zstd stream, which records straddle."""
        compressor = zstandard.ZstdCompressor().compressobj()
        plain, self.records = b"".join(self.records), []
        for start in range(0, len(plain), piece):
            payload = compressor.compress(plain[start : start + piece]) + compressor.flush(
                zstandard.COMPRESSOBJ_FLUSH_BLOCK
            )
            if kind == R.COMPRESSED2:
                payload = self.words([len(payload)]) + payload + bytes(-len(payload) % 8)
            self.add(kind, payload)

    def file_bytes(self, word_size=8):
        count, data = len(self.events), b"".join(self.records)
        attrs_at = 104 + 8 * count
        attrs = b"".join(self._attr(event) + self.words([104 + 8 * i, 8]) for i, event in enumerate(self.events))
        data_at = attrs_at + len(attrs)
        table, sections = b"", b""
        for _, section in sorted(self.features.items()):
            table += self.words([data_at + len(data) + 16 * len(self.features) + len(sections), len(section)])
            sections += section
        bitmap = sum(1 << feature for feature in self.features).to_bytes(32, "little")
        if self.big_endian:
            bitmap = b"".join(bitmap[at : at + word_size][::-1] for at in range(0, 32, word_size))
        header = self._magic() + self.words([104, self.attr_size + 16, attrs_at, len(attrs), data_at, len(data), 0, 0])
        return header + bitmap + self.words(range(100, 100 + count)) + attrs + data + table + sections

    def pipe_bytes(self):
        attrs = [self.record(R.ATTR, self._attr(event) + self.words([100 + i])) for i, event in enumerate(self.events)]
        features = [self.record(R.FEATURE, self.words([number]) + raw) for number, raw in self.features.items()]
        return b"".join([self._magic(), self.words([16]), *attrs, *features, *self.records])

    def write(self, directory, name="perf.data"):
        path = directory / name
        path.write_bytes(self.file_bytes())
        return path

    def _magic(self):
        return b"2ELIFREP" if self.big_endian else b"PERFILE2"

    def _thread(self, pid, tid):
        pid = self.pid if pid is None else pid
        return pid, pid if tid is None else tid

    def _attr(self, event):
        bits = [FLAG_NAMES.index(name) for name in event.flags]
        flags = sum(1 << (63 - bit if self.big_endian else bit) for bit in bits)
        head = self.pack(
            "IIQQQQQ", event.type, self.attr_size, event.config, event.period, event.fields, event.read_format, flags
        )
        tail = self.pack("24xQQ8xQ", event.branch_type, event.user_regs, event.intr_regs)
        return (head + tail).ljust(self.attr_size, b"\0")[: self.attr_size]


def padded(text, align=8):
    raw = text.encode("utf-8", "surrogateescape") + b"\0"
    return raw + bytes(-len(raw) % align)
