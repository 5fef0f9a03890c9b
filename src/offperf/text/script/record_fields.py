"""What side records hold, by name, for JSON and for Python. docs/script.md lists the names."""

from contextlib import suppress
from typing import Any

from offperf.perfdata import records
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import Record, RecordType
from offperf.text.record_text import NAMESPACE_NAMES, permissions
from offperf.text.script.pokes import NamedPoke


def record_fields(record: Record, named: NamedPoke | None) -> dict[str, Any] | None:
    """A side record's content, or None if it is too short. A text poke's is given as `named`."""
    if named is not None:
        symbol, _, offset = named.label.rpartition("+") if named.label else (None, "", "")
        place = {"addr": named.poke.address, "symbol": symbol, "symbol_offset": int(offset, 16) if offset else None}
        return place | {"old": bytes(named.poke.old), "new": bytes(named.poke.new)}
    with suppress(ShortData):
        return _fields(record)
    return None


def _fields(record: Record) -> dict[str, Any]:
    match record.type:
        case RecordType.MMAP | RecordType.MMAP2:
            mmap = records.parse_mmap(record)
            return {
                "pid": mmap.pid,
                "tid": mmap.tid,
                "addr": mmap.start,
                "size": mmap.size,
                "path": mmap.path,
                "file_offset": mmap.file_offset,
                "permissions": permissions(mmap),
                "build_id": mmap.build_id.hex() if mmap.build_id else None,
            }
        case RecordType.COMM:
            return {**records.parse_comm(record)._asdict(), "exec": bool(record.misc & records.MISC_COMM_EXEC)}
        case RecordType.FORK | RecordType.EXIT:
            return records.parse_task(record)._asdict()
        case RecordType.SWITCH | RecordType.SWITCH_CPU_WIDE:
            pid, tid = (None, None) if record.type == RecordType.SWITCH else record.reader().unpack("ii")
            out, preempted = (
                bool(record.misc & bit) for bit in (records.MISC_SWITCH_OUT, records.MISC_SWITCH_PREEMPTED)
            )
            return {"out": out, "preempted": preempted, "other_pid": pid, "other_tid": tid}
        case RecordType.NAMESPACES:
            pid, tid, links = records.parse_namespaces(record)
            named = zip(NAMESPACE_NAMES, links, strict=False)
            return {
                "pid": pid,
                "tid": tid,
                **{name: {"device": device, "inode": inode} for name, (device, inode) in named},
            }
        case RecordType.CGROUP:
            return records.parse_cgroup(record)._asdict()
        case RecordType.LOST:
            return {"lost": records.parse_lost_count(record)}
        case RecordType.KSYMBOL:
            symbol = records.parse_ksymbol(record)
            place = {"addr": symbol.address, "size": symbol.size}
            return {**place, "name": symbol.name, "kind": symbol.type, "registered": not symbol.unregisters}
        case RecordType.BPF_EVENT:
            return dict(zip(("kind", "flags", "id"), record.reader().unpack("HHI"), strict=True))
    return {}
