"""perf's one-line descriptions of side-band records."""

from collections.abc import Callable, Iterator

from offperf.model.escaping import one_line
from offperf.perfdata import records
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import PokeRecord, Record, RecordType
from offperf.perfdata.units import c_hex

NAMESPACE_NAMES = ("net", "uts", "ipc", "pid", "user", "mnt", "cgroup")
_BYTES_PER_LINE = 16


def describe_record(record: Record) -> str:
    """What follows `PERF_RECORD_TYPE`, with the final newline."""
    try:
        return _DESCRIBERS[record.type](record) + "\n" if record.type in _DESCRIBERS else "\n"
    except ShortData:
        return " [the record is too short]\n"


def describe_poke(poke: PokeRecord, label: str | None = None) -> str:
    return "\n".join(
        [
            f" {poke.address:x} {one_line(label or '')} old len {len(poke.old)} new len {len(poke.new)}",
            *_byte_lines("Old", poke.old),
            *_byte_lines("New", poke.new),
        ]
    )


def _byte_lines(age: str, code: bytes) -> Iterator[str]:
    for start in range(0, len(code), _BYTES_PER_LINE):
        yield f"            {age} bytes: {code[start : start + _BYTES_PER_LINE].hex(' ')}"


def permissions(mmap: records.Mmap) -> str:
    letters = "".join(letter if mmap.prot >> bit & 1 else "-" for bit, letter in enumerate("rwx"))
    return letters + ("s" if mmap.flags & records.MAP_SHARED else "p")


def _mmap(record: Record) -> str:
    mmap = records.parse_mmap(record)
    head = f" {mmap.pid}/{mmap.tid}: [{c_hex(mmap.start)}({c_hex(mmap.size)}) @ {c_hex(mmap.file_offset)}"
    if record.type == RecordType.MMAP:
        return f"{head}]: {'x' if mmap.prot & records.PROT_EXEC else 'r'} {one_line(mmap.path)}"
    identity = "{:02x}:{:02x} {} {}".format(*mmap.inode) if mmap.build_id is None else f"<{mmap.build_id.hex()}>"
    return f"{head} {identity}]: {permissions(mmap)} {one_line(mmap.path)}"


def _comm(record: Record) -> str:
    comm = records.parse_comm(record)
    return f"{' exec' if record.misc & records.MISC_COMM_EXEC else ''}: {one_line(comm.name)}:{comm.pid}/{comm.tid}"


def _task(record: Record) -> str:
    task = records.parse_task(record)
    return f"({task.pid}:{task.tid}):({task.parent_pid}:{task.parent_tid})"


def _namespaces(record: Record) -> str:
    pid, tid, links = records.parse_namespaces(record)
    names = [*NAMESPACE_NAMES, *["UNKNOWN"] * len(links)]
    entries = [f"{index}/{names[index]}: {device}/{c_hex(inode)}" for index, (device, inode) in enumerate(links)]
    listed = ", \n\t\t ".join(", ".join(entries[start : start + 4]) for start in range(0, len(entries), 4))
    return f" {pid}/{tid} - nr_namespaces: {len(links)}\n\t\t[{listed}]"


def _switch(record: Record) -> str:
    out = record.misc & records.MISC_SWITCH_OUT
    direction = "IN" if not out else "OUT preempt" if record.misc & records.MISC_SWITCH_PREEMPTED else "OUT"
    if record.type == RecordType.SWITCH:
        return f" {direction:11}"
    pid, tid = record.reader().unpack("ii")
    return f" {direction:11}  {'next' if out else 'prev'} pid/tid: {pid:5}/{tid:<5}"


def _ksymbol(record: Record) -> str:
    return one_line(" addr {:x} len {} type {} flags 0x{:x} name {}".format(*records.parse_ksymbol(record)))


_DESCRIBERS: dict[int, Callable[[Record], str]] = {
    RecordType.MMAP: _mmap,
    RecordType.MMAP2: _mmap,
    RecordType.COMM: _comm,
    RecordType.FORK: _task,
    RecordType.EXIT: _task,
    RecordType.NAMESPACES: _namespaces,
    RecordType.CGROUP: lambda record: one_line(" cgroup: {} {}".format(*records.parse_cgroup(record))),
    RecordType.SWITCH: _switch,
    RecordType.SWITCH_CPU_WIDE: _switch,
    RecordType.LOST: lambda record: f" lost {records.parse_lost_count(record)}",
    RecordType.KSYMBOL: _ksymbol,
    RecordType.BPF_EVENT: lambda record: " type {}, flags {}, id {}".format(*record.reader().unpack("HHI")),
    RecordType.TEXT_POKE: lambda record: describe_poke(records.parse_poke(record)),
}
