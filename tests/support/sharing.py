"""Forges what `perf c2c record` writes on a machine with two nodes: CPUs 0 and 1, and CPUs 2 and 3."""

from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.features import Feature
from offperf.perfdata.records import RecordType as R
from support.builder import BASIC, MARK_USER, EventSpec, RecordingBuilder, padded

# As Linux describes the accesses of a Skylake server.
L1_HIT, FILL_BUFFER, L2_HIT, L3_HIT = 0x268100142, 0x1868100242, 0x468100442, 0x668200842
LOCAL_HITM, LOCAL_DRAM = 0x668800842, 0x1A68401042
REMOTE_HITM, REMOTE_DRAM = 0x2868800042, 0x3A68400042
STORE_HIT, STORE_MISS = 0x68080144, 0x68080184
LOCKED = 1 << 25
NODE_BYTES = 1 << 30
CODE, HEAP = 0x400000, 0x7F0000000000


class Sharing(RecordingBuilder):
    """Process 7 runs /app, and has private memory at HEAP."""

    def __init__(self, *, stacks=False):
        fields = BASIC | F.CPU | F.ADDR | F.WEIGHT | F.DATA_SRC | F.PHYS_ADDR | (F.CALLCHAIN if stacks else 0)
        super().__init__(
            events=[EventSpec(name, fields, 4) for name in ("cpu/mem-loads,ldlat=30/P", "cpu/mem-stores/P")]
        )
        nodes = [self.pack("IQQ", node, 1, 1) + self.string(cpus) for node, cpus in enumerate(("0-1", "2-3"))]
        self.features[Feature.NRCPUS] = self.pack("II", 4, 4)
        self.features[Feature.NUMA_TOPOLOGY] = self.pack("I", 2) + b"".join(nodes)
        self.features[Feature.MEM_TOPOLOGY] = self.words([1, NODE_BYTES, 2, 0, 2, 2, 0b01, 1, 2, 2, 0b10])
        self.process(7)

    def process(self, pid):
        self.comm("app", pid=pid)
        self.mmap(CODE, 0x10000, "/app", pid=pid)
        self.mmap(HEAP, 0x100000, "//anon", pid=pid, prot=3, offset=HEAP)

    def shared_memory(self, pid, start, path, inode):
        body = self.pack("iiQQQIIQQII", pid, pid, start, 0x1000, 0, 0, 1, inode, 0, 3, 1) + padded(path)
        self.side(R.MMAP2, body, pid=pid)

    def access(self, count, source, address, code, *, cpu=0, cycles=10, node=0, callers=(), **thread):
        values = {"addr": address, "phys_addr": node * NODE_BYTES + address % 0x100000 + 0x100000, "data_src": source}
        chain = [MARK_USER, *(CODE + offset for offset in (code, *callers))]
        for _ in range(count):
            time_ns, is_store = len(self.records), source >> 2 & 1
            self.sample(CODE + code, time_ns, event=is_store, cpu=cpu, weight=cycles, chain=chain, **values, **thread)


def false_sharing(**options):
    """Two threads each update a counter of their own in one line. A lock is truly shared, and a buffer not at all."""
    rec = Sharing(**options)
    rec.fork(7, tid=8)
    first, second = {"cpu": 0, "callers": (0x900, 0xA00)}, {"cpu": 2, "tid": 8, "callers": (0x940, 0xA00)}
    rec.access(30, LOCAL_HITM, HEAP + 0x40, 0x100, cycles=100, **first)
    rec.access(10, L1_HIT, HEAP + 0x40, 0x100, cycles=6, **first)
    rec.access(20, STORE_HIT, HEAP + 0x40, 0x108, **first)
    rec.access(45, REMOTE_HITM, HEAP + 0x48, 0x200, cycles=300, **second)
    rec.access(15, STORE_HIT, HEAP + 0x48, 0x208, **second)
    rec.access(5, STORE_MISS, HEAP + 0x48, 0x208, **second)
    rec.access(15, LOCAL_HITM | LOCKED, HEAP + 0x1010, 0x300, cycles=80, node=1, **first)
    rec.access(10, LOCAL_HITM | LOCKED, HEAP + 0x1010, 0x300, cycles=130, node=1, **second)
    for line, source in enumerate((L1_HIT, FILL_BUFFER, L2_HIT, L3_HIT, LOCAL_DRAM, REMOTE_DRAM, STORE_HIT)):
        rec.access(line + 1, source, HEAP + 0x8000 + 64 * line, 0x400, **first)
    return rec
