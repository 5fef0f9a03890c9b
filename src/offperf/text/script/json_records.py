"""Side-band records as JSON objects. docs/script.md lists the members."""

import json
from functools import cached_property
from typing import Any

from offperf.model.strings import Part, Strings
from offperf.perfdata.records import Record, RecordType
from offperf.perfdata.side_records import SideRecords
from offperf.text.script.json_values import origin_members
from offperf.text.script.parts import GrowingTexts, per_distinct, texts_of
from offperf.text.script.pokes import NamedPoke
from offperf.text.script.prefix import Origins
from offperf.text.script.record_fields import record_fields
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

    def _content(self, record: Record, poke: NamedPoke | None) -> dict[str, Any] | None:
        content = record_fields(record, poke)
        if content and poke and "disasm" in self.fields:
            content |= {f"{age}_disasm": [text for _, text in getattr(poke, f"{age}_code")] for age in ("old", "new")}
        return content and {name: _spelled(name, value) for name, value in content.items()}


def _spelled(name: str, value: object) -> object:
    """Many readers of JSON would round a 64-bit number."""
    if isinstance(value, bytes):
        return value.hex()
    return hex(value) if isinstance(value, int) and name in ("addr", "file_offset") else value
