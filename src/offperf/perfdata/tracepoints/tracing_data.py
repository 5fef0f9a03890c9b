"""The tracing data of a recording: copies of tracefs files, one after another."""

import re
from typing import TYPE_CHECKING, Literal

from offperf.model.strings import decode_name

if TYPE_CHECKING:
    from offperf.perfdata.tracepoints.event_format import TraceFormat

_MAGIC = b"\x17\x08\x44tracing"
_NAME_AND_ID = re.compile(rb"\s*name: *(\S+)\s+ID: *(\d{1,20})\s")
_KERNEL_LONG = re.compile(rb"commit;\s*offset:\d+;\s*size:([48]);")
_KERNEL_STRING = re.compile(rb'^0x([0-9a-f]{1,16}) : "(.*?)(?:\\n)?"$', re.MULTILINE)


class _Damaged(Exception):
    pass


class TraceFormats:
    """Finds each event's format. Damaged data keeps the formats before the damage, which `damage` describes."""

    def __init__(self, tracing_data: bytes) -> None:
        self.damage: str | None = None
        self._data = tracing_data
        self._position = 0
        self._byte_order: Literal["little", "big"] = "little"
        self._long_size = 8
        self._kernel_strings: dict[int, bytes] = {}
        self._sources: dict[int, tuple[str, bytes]] = {}
        self._formats: dict[int, TraceFormat] = {}
        try:
            if tracing_data:
                self._read()
        except _Damaged as error:
            self.damage = str(error)

    def name_of(self, config: int) -> str | None:
        """`system:event`, without the cost of parsing the format."""
        return self._sources[config][0] if config in self._sources else None

    def for_event(self, config: int) -> "TraceFormat | None":
        """The format of the tracepoint event whose `attr.config` this is."""
        from offperf.perfdata.tracepoints.event_format import TraceFormat
        from offperf.perfdata.tracepoints.fields import Kernel

        if config in self._sources and config not in self._formats:
            name, source = self._sources[config]
            kernel = Kernel(self._byte_order == "big", self._long_size, self._kernel_strings)
            self._formats[config] = TraceFormat(name, decode_name(source), kernel)
        return self._formats.get(config)

    def _read(self) -> None:
        self._expect(_MAGIC)
        self._string()  # The version only says what follows the parts read here.
        self._byte_order = "big" if self._number(1) else "little"
        self._long_size = 4 if self._number(1) == 4 else 8
        self._number(4)  # The page size.
        self._expect(b"header_page\0")
        # The size above is perf's own, and a 32-bit perf may run on a 64-bit kernel.
        if kernel_long := _KERNEL_LONG.search(self._block(8)):
            self._long_size = int(kernel_long[1])
        self._expect(b"header_event\0")
        self._block(8)
        self._read_system("ftrace")
        for _ in range(self._number(4)):
            self._read_system(self._string())
        self._block(4)  # kallsyms, in old recordings.
        self._kernel_strings = {int(address, 16): text for address, text in _KERNEL_STRING.findall(self._block(4))}

    def _read_system(self, system: str) -> None:
        for _ in range(self._number(4)):
            source = self._block(8)
            if head := _NAME_AND_ID.match(source):
                self._sources[int(head[2])] = (f"{system}:{decode_name(head[1])}", source)

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._data) - self._position:
            raise _Damaged("the tracepoint formats are cut short")
        self._position += size
        return self._data[self._position - size : self._position]

    def _expect(self, marker: bytes) -> None:
        if self._take(len(marker)) != marker:
            raise _Damaged("the tracepoint formats are damaged")

    def _number(self, size: int) -> int:
        return int.from_bytes(self._take(size), self._byte_order)

    def _block(self, length_size: int) -> bytes:
        return self._take(self._number(length_size))

    def _string(self) -> str:
        return decode_name(self._take(self._data.find(b"\0", self._position) + 1 - self._position)[:-1])
