"""Waits for the kernel's locks, requests to block devices, and interrupts."""

from functools import partial

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import U64_MASK
from offperf.sources.spans.kind import EdgeReader, Hits, SpanKind, Tracepoints
from offperf.sources.spans.pairing import Role, SecondStart, as_edges

_SPIN, _READ, _WRITE, _RT, _PER_CPU, _MUTEX = (1 << bit for bit in range(6))
LOCK_TYPES = {
    0: "semaphore",
    _SPIN: "spinlock",
    _SPIN | _READ: "rwlock:R",
    _SPIN | _WRITE: "rwlock:W",
    _READ: "rwsem:R",
    _WRITE: "rwsem:W",
    _RT: "rt-mutex",
    _RT | _READ: "rwlock-rt:R",
    _RT | _WRITE: "rwlock-rt:W",
    _PER_CPU | _READ: "pcpu-sem:R",
    _PER_CPU | _WRITE: "pcpu-sem:W",
    _MUTEX: "mutex",
    _MUTEX | _SPIN: "mutex",
}
"""By the flags of `lock:contention_begin`."""
SPINNING_LOCKS = tuple(name for flags, name in LOCK_TYPES.items() if flags & _SPIN and not flags & _MUTEX)

_SOFTIRQS = dict(
    enumerate(("HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"))
)
_BLOCK_OPERATIONS = {"R": "read", "W": "write", "D": "discard", "F": "flush", "N": "other"}
_MINOR_BITS = 20
_FIRST_LINE = 1 << 32
"""The subject of interrupt line 0. Those below are the names' ids, which softirqs and vectors use."""


def _if_all(tracepoints: Tracepoints, readers: dict[str, EdgeReader]) -> dict[str, EdgeReader]:
    return readers if readers.keys() <= tracepoints.keys() else {}


def _lock_begin(hits: Hits) -> SampleBatch:
    name = hits.names.ids_of("lock", lambda flags: LOCK_TYPES.get(flags, "unknown"), hits.number("flags"))
    return as_edges(hits.rows, Role.START, hits.task, name, hits.number("lock_addr"))


def _lock_end(hits: Hits) -> SampleBatch:
    name = hits.names.id_of("lock", "unknown")
    return as_edges(hits.rows, Role.END, hits.task, name, hits.number("lock_addr"), hits.number("ret"))


def _lock_readers(tracepoints: Tracepoints) -> dict[str, EdgeReader]:
    return _if_all(tracepoints, {"lock:contention_begin": _lock_begin, "lock:contention_end": _lock_end})


def _operation(letters: str) -> str:
    """A leading F asks for a flush before the operation, unless the flush is all there is to do."""
    return _BLOCK_OPERATIONS.get(letters[letters[:2] in ("FR", "FW", "FD") :][:1], "other")


def _block_request(role: Role, hits: Hits) -> SampleBatch:
    (letters, which), device, sector = hits.text("rwbs"), hits.number("dev"), hits.number("sector")
    operations, fields = list(map(_operation, letters)), hits.layout.fields

    def spell(device: int, which: int) -> str:
        return f"{operations[which]} {device >> _MINOR_BITS}:{device & (1 << _MINOR_BITS) - 1}"

    # A request with no data is issued at sector 0 and completed at sector -1.
    sector = np.where(sector.astype(np.uint64) == np.uint64(U64_MASK), 0, sector)
    is_flush = np.array([operation == "flush" for operation in operations])[which]
    roles = np.full(hits.rows.size, role)
    if role is Role.END and "nr_sector" in fields:
        # A write that needed a flush is completed once more, without data, when that is done.
        roles[(hits.number("nr_sector") == 0) & ~is_flush] = Role.END_IF_OPEN
    result = next((hits.number(field) for field in ("error", "errors") if field in fields), 0)
    queue = 2 * device.astype(np.int64) + is_flush
    return as_edges(hits.rows, roles, queue, hits.names.ids_of("block", spell, device, which), sector, result)


def _block_readers(tracepoints: Tracepoints) -> dict[str, EdgeReader]:
    start, end = partial(_block_request, Role.START), partial(_block_request, Role.END)
    at_device = _if_all(tracepoints, {"block:block_rq_issue": start, "block:block_rq_complete": end})
    return at_device or _if_all(tracepoints, {"block:block_io_start": start, "block:block_io_done": end})


def _handler_entry(hits: Hits) -> SampleBatch:
    (devices, which), line = hits.text("name"), hits.number("irq")
    name = hits.names.ids_of("irq", lambda line, which: f"irq {line} {devices[which]}", line, which)
    return as_edges(hits.rows, Role.START, hits.rows.cpu, name, line.astype(np.int64) + _FIRST_LINE)


def _handler_exit(hits: Hits) -> SampleBatch:
    line = hits.number("irq")
    name = hits.names.ids_of("irq", "irq {}".format, line)
    return as_edges(hits.rows, Role.END, hits.rows.cpu, name, line.astype(np.int64) + _FIRST_LINE)


def _softirq(role: Role, hits: Hits) -> SampleBatch:
    name = hits.names.ids_of("irq", lambda vector: f"softirq {_SOFTIRQS.get(vector, vector)}", hits.number("vec"))
    return as_edges(hits.rows, role, hits.rows.cpu, name, name)


def _vector(vector: str, role: Role, hits: Hits) -> SampleBatch:
    name = hits.names.id_of("irq", vector)
    return as_edges(hits.rows, role, hits.rows.cpu, name, name)


def _interrupt_readers(tracepoints: Tracepoints) -> dict[str, EdgeReader]:
    pairs: dict[str, tuple[EdgeReader, EdgeReader]] = {
        "irq:irq_handler": (_handler_entry, _handler_exit),
        "irq:softirq": (partial(_softirq, Role.START), partial(_softirq, Role.END)),
    }
    for stem in (name.removesuffix("_entry") for name in tracepoints if name.startswith(("irq_vectors:", "ipi:"))):
        vector = stem.partition(":")[2]
        pairs[stem] = (partial(_vector, vector, Role.START), partial(_vector, vector, Role.END))
    readers: dict[str, EdgeReader] = {}
    for stem, (start, end) in pairs.items():
        readers |= _if_all(tracepoints, {f"{stem}_entry": start, f"{stem}_exit": end})
    return readers


# A mutex's waiter begins once to spin and again to sleep, and ends once.
LOCKS = SpanKind(
    "lock",
    "-g -e lock:contention_begin,lock:contention_end",
    _lock_readers,
    SecondStart.IS_IGNORED,
    subjects_overlap=True,
)
BLOCK_REQUESTS = SpanKind(
    "block",
    "-a -e block:block_rq_issue,block:block_rq_complete",
    _block_readers,
    SecondStart.REPLACES,
    subjects_overlap=True,
    owner="other",
)
INTERRUPTS = SpanKind("irq", "-a -e 'irq:irq_handler_*,irq:softirq_e*'", _interrupt_readers, owner="cpu")
