"""The symbols that simpleperf and hiperf put into a recording: for each binary, those that its samples hit."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from offperf.model.columns import U64_MASK
from offperf.model.strings import decode_name
from offperf.perfdata.features import Features, MobileFeature
from offperf.perfdata.fields import FieldReader, ShortData

_SIMPLEPERF_MODULE, _SIMPLEPERF_ELF, _SIMPLEPERF_DEX, _SIMPLEPERF_MAP = 1, 2, 3, 4
_UNKNOWN_ADDRESS = U64_MASK
# The fields of simpleperf's FileFeature message, and of the messages in it.
_PATH, _TYPE, _CODE_VADDR, _SYMBOL, _ABOUT_ELF, _ABOUT_MODULE = 1, 2, 3, 4, 6, 7
_START, _SIZE, _NAME = 1, 2, 3
_CODE_OFFSET = 1


class EmbeddedFile(NamedTuple):
    path: str
    symbols: list[tuple[int, int, str]]
    """(start, size, name), in the binary's own addresses. A size may be 0 for unknown."""
    code_vaddr: int = 0
    code_offset: int | None = 0
    """Where `code_vaddr` lies in the file or, for a module, in memory. None means at the start of the mapping."""
    is_absolute: bool = False
    """Its addresses are runtime addresses."""
    is_bytecode: bool = False


class EmbeddedSymbols:
    """The symbols of each binary, by path. A damaged section keeps the files before the damage."""

    def __init__(self, features: Features) -> None:
        self.files: dict[str, EmbeddedFile] = {}
        self.is_damaged = False
        readers: dict[int, Callable[[FieldReader], Iterator[EmbeddedFile]]] = {
            MobileFeature.FILE: partial(_sized_entries, _simpleperf_file),
            MobileFeature.FILE2: partial(_sized_entries, _simpleperf_message),
            MobileFeature.HIPERF_SYMBOLS: _hiperf_files,
        }
        for feature in filter(features.__contains__, readers):
            try:
                for file in readers[feature](features.reader(feature)):
                    if file.symbols:
                        self.files[file.path] = file
            except ShortData:
                self.is_damaged = True


def _sized_entries(parse: Callable[[FieldReader], EmbeddedFile], reader: FieldReader) -> Iterator[EmbeddedFile]:
    while reader.remaining:
        yield parse(reader.part(reader.u32()))


def _simpleperf_file(entry: FieldReader) -> EmbeddedFile:
    path = entry.terminated_string()
    kind, code_vaddr, count = entry.unpack("IQI")
    symbols = [(entry.u64(), entry.u32(), entry.terminated_string()) for _ in range(count)]
    return _of_kind(kind, EmbeddedFile(path, symbols, code_vaddr, entry.u64() if entry.remaining >= 8 else None))


def _simpleperf_message(entry: FieldReader) -> EmbeddedFile:
    fields = list(_protobuf_fields(entry))
    file, symbols = _Message(fields), (_Message.of(value) for number, value in fields if number == _SYMBOL)
    about = _Message.of(file.data(_ABOUT_ELF) or file.data(_ABOUT_MODULE))
    rows = [(symbol.number(_START), symbol.number(_SIZE), decode_name(symbol.data(_NAME))) for symbol in symbols]
    found = EmbeddedFile(decode_name(file.data(_PATH)), rows, file.number(_CODE_VADDR), about.number(_CODE_OFFSET))
    return _of_kind(file.number(_TYPE), found)


def _of_kind(kind: int, file: EmbeddedFile) -> EmbeddedFile:
    if kind in (_SIMPLEPERF_ELF, _SIMPLEPERF_MODULE):
        return file._replace(code_offset=None) if file.code_offset == _UNKNOWN_ADDRESS else file
    return EmbeddedFile(
        file.path, file.symbols, is_absolute=kind == _SIMPLEPERF_MAP, is_bytecode=kind == _SIMPLEPERF_DEX
    )


def _hiperf_files(reader: FieldReader) -> Iterator[EmbeddedFile]:
    for _ in range(reader.u32()):
        path = reader.string()
        _kind, code_vaddr, code_offset = reader.unpack("IQQ")
        reader.string()  # The build id.
        symbols = [(reader.u64(), reader.u32(), reader.string()) for _ in range(reader.u32())]
        is_placed = code_vaddr != _UNKNOWN_ADDRESS
        yield EmbeddedFile(path, symbols, code_vaddr, code_offset) if is_placed else EmbeddedFile(path, symbols)


class _Message:
    """A protobuf message. A field that is left out has its type's zero."""

    def __init__(self, fields: list[tuple[int, int | bytes]]) -> None:
        self._fields = dict(fields)

    @classmethod
    def of(cls, raw: int | bytes) -> "_Message":
        return cls(list(_protobuf_fields(FieldReader(raw, False))) if isinstance(raw, bytes) else [])

    def number(self, field: int) -> int:
        return value if isinstance(value := self._fields.get(field), int) else 0

    def data(self, field: int) -> bytes:
        return value if isinstance(value := self._fields.get(field), bytes) else b""


def _protobuf_fields(reader: FieldReader) -> Iterator[tuple[int, int | bytes]]:
    while reader.remaining:
        number, wire_type = divmod(_varint(reader), 8)
        match wire_type:
            case 0:
                yield number, _varint(reader)
            case 2:
                yield number, reader.take(_varint(reader))
            case 1 | 5:
                reader.take(8 if wire_type == 1 else 4)
            case _:
                raise ShortData


def _varint(reader: FieldReader) -> int:
    number = 0
    for shift in range(0, 64, 7):
        (byte,) = reader.take(1)
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number & U64_MASK
    raise ShortData
