"""Side-band records as JSON objects. docs/script.md lists the members."""

import json
from contextlib import suppress
from functools import cached_property
from typing import Any

from offperf.model.strings import Part, Strings
from offperf.perfdata import records
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import Record, RecordType
from offperf.perfdata.side_records import SideRecords
from offperf.text.record_text import NAMESPACE_NAMES, permissions
from offperf.text.script.json_values import origin_members
from offperf.text.script.parts import GrowingTexts, per_distinct, texts_of
from offperf.text.script.pokes import NamedPoke
from offperf.text.script.prefix import Origins
from offperf.text.script.side_records import SideRecordPrinter


class RecordObjects(SideRecordPrinter):
    def parts(self, side: SideRecords, origins: Origins) -> list[Part]:
        pokes = self.pokes(side)
        contents = (self._content(side.record(row), pokes.get(row)) for row in range(side.size))
        wall_offset_ns = self.profile.recording.features.wall_clock_offset_ns
        return [
            per_distinct(lambda kind: f'{{"type":"{RecordType(kind).name.lower()}"', origins.record_type),
            *origin_members(origins, self.fields, self._comms.current(), wall_offset_ns),
            b',"record":',
            Strings.of(json.dumps(content, separators=(",", ":")) for content in contents),
            b"}\n",
        ]

    @cached_property
    def _comms(self) -> GrowingTexts:
        return texts_of(self.profile.comms, json.dumps)

    def _content(self, record: Record, named: NamedPoke | None) -> dict[str, Any] | None:
        if named is None:
            with suppress(ShortData):
                return _content(record)
            return None
        poke, label, old_code, new_code = named
        symbol, _, offset = label.rpartition("+") if label else (None, "", "")
        content: dict[str, Any] = {
            "addr": hex(poke.address),
            "symbol": symbol,
            "symbol_offset": int(offset, 16) if label else None,
        }
        content |= {"old": poke.old.hex(), "new": poke.new.hex()}
        if "disasm" in self.fields:
            content |= {"old_disasm": [text for _, text in old_code], "new_disasm": [text for _, text in new_code]}
        return content


def _content(record: Record) -> dict[str, Any]:
    match record.type:
        case RecordType.MMAP | RecordType.MMAP2:
            mmap = records.parse_mmap(record)
            return {
                "pid": mmap.pid,
                "tid": mmap.tid,
                "addr": hex(mmap.start),
                "size": mmap.size,
                "path": mmap.path,
                "file_offset": hex(mmap.file_offset),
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
            place = {"addr": hex(symbol.address), "size": symbol.size}
            return {**place, "name": symbol.name, "kind": symbol.type, "registered": not symbol.unregisters}
        case RecordType.BPF_EVENT:
            return dict(zip(("kind", "flags", "id"), record.reader().unpack("HHI"), strict=True))
    return {}
