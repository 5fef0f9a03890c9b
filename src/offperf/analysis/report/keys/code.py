"""Keys that describe an address."""

from collections.abc import Callable, Sequence
from operator import add, attrgetter

import numpy as np

from offperf.analysis.function_names import whole_function
from offperf.analysis.report.keys.key import Cells, SortKey, dense_ranks, each_distinct, ranks_by, ranks_of
from offperf.analysis.report.places import Places
from offperf.model.columns import I32, I64, NO_ID, U64_MASK, Integers, group_rows
from offperf.model.tables import BinaryKind, CpuMode, Function
from offperf.perfdata.units import c_hex
from offperf.query.frames import NO_FRAME_LEFT

UNKNOWN_DSO = "[unknown]"
UNKNOWN_SYMBOL = "[unknown]"
UNKNOWN_LINE = "??:0"
INLINED = " (inlined)"

UNRESOLVED_SYMBOL_WIDTH = 22
_UNRESOLVED_DSO_WIDTH = 16
_VERBOSE_WIDTH = 21
_NO_FUNCTION = Function("", NO_ID)

_LEVELS: dict[int, str] = {CpuMode.KERNEL: "k", CpuMode.USER: ".", CpuMode.GUEST_KERNEL: "g", CpuMode.GUEST_USER: "u"}


def levels(places: Places) -> list[str]:
    return each_distinct(places.cpu_mode, lambda mode: f"[{_LEVELS.get(mode, 'H')}] ")


def long_address(address: int) -> str:
    return f"{address:#018x}" if address else "0" * 16


def _dso_name(places: Places, binary: int) -> str:
    symbols = places.profile.symbols
    if binary < 0:
        return UNKNOWN_DSO
    recorded = symbols.binaries[binary]
    is_named_by_pid = (recorded.kind is BinaryKind.JIT and not recorded.label) or recorded.name.startswith("jitted-")
    if places.options.by_name and is_named_by_pid:
        return "[JIT]"
    return symbols.image(binary).long_name if places.options.verbose else symbols.binary_name(binary)


def dso_ids(places: Places) -> list[Integers]:
    return [ranks_by(places.binary, lambda binary: (binary < 0, _dso_name(places, binary)))]


def dso_cells(places: Places) -> Cells:
    names = each_distinct(places.binary, lambda binary: _dso_name(places, binary))
    options = places.options
    roomy = (places.function < 0).any() and not (options.query.filters.dsos or options.tight_columns)
    return Cells(names, names, width=_UNRESOLVED_DSO_WIDTH if roomy else 0)


def function_ranks(places: Places) -> I32:
    """The order of the places' functions: by address, and last those without a symbol.

    Copies of a binary under one name share their functions.
    """
    distinct = group_rows(places.function)
    ids = places.function[distinct.first_row]
    functions = list(map([*places.profile.symbols.functions, _NO_FUNCTION].__getitem__, ids.tolist()))

    def column(field: str, kind: str) -> Integers:
        return np.fromiter(map(attrgetter(field), functions), kind, len(functions))

    is_unnamed = (ids < 0).view(np.uint8)
    columns: list[Integers]
    if places.options.by_name:
        columns = [is_unnamed, column("inlined", "u1")]
    else:
        binaries = ranks_by(column("binary", "i4"), lambda binary: _dso_name(places, binary))
        # perf compares addresses as signed numbers.
        columns = [is_unnamed, column("start", "u8").view(np.int64), column("end", "u8"), binaries]
    # Comparing names is slow, and most functions differ without them.
    alike = group_rows(*columns)
    tied, names = np.flatnonzero(alike.row_counts()[alike.of_row] > 1), np.zeros(len(ids), np.int32)
    names[tied] = ranks_of([functions[row].name for row in tied.tolist()])
    return dense_ranks([*columns, names], len(ids)).astype(np.int32)[distinct.of_row]


def symbol_ids(places: Places) -> list[Integers]:
    if places.options.by_name:
        return [function_ranks(places)]
    return [function_ranks(places), np.where(places.function < 0, places.shown_addr.view(np.int64), 0)]


def function_names(places: Places) -> list[str | None]:
    functions = places.profile.symbols.functions
    return [functions[index].name if index >= 0 else None for index in places.function.tolist()]


def inlined_flags(places: Places) -> list[bool]:
    functions = places.profile.symbols.functions
    return [index >= 0 and functions[index].inlined for index in places.function.tolist()]


def _name_order(names: Sequence[str | None]) -> list[Integers]:
    return [np.array([name is None for name in names], np.uint8), ranks_of([name or "" for name in names])]


def symbol_cells(places: Places) -> Cells:
    names, inlined, addresses = function_names(places), inlined_flags(places), places.shown_addr.tolist()
    shown = list(names)
    for row in np.flatnonzero(places.function < 0).tolist():
        shown[row] = UNKNOWN_SYMBOL if places.options.by_name else long_address(addresses[row])
    for row in np.flatnonzero(inlined).tolist():
        shown[row] = f"{names[row]}{INLINED}"
    labels = list(map(add, levels(places), shown))
    extra = _VERBOSE_WIDTH if places.options.verbose else 0
    width = max(map(len, filter(None, names)), default=-4 - extra) + 4 + extra
    width = max(width, UNRESOLVED_SYMBOL_WIDTH if (places.function < 0).any() else 0)
    if places.options.verbose:
        origins = each_distinct(places.binary, lambda binary: _symbol_origin(places, binary))
        labels = [f"{c_hex(a):<18} {o} {x}" for a, o, x in zip(addresses, origins, labels, strict=True)]
    return Cells(names, labels, _name_order(names), width, {"inlined": inlined})


def _symbol_origin(places: Places, binary: int) -> str:
    return "!" if binary < 0 else places.profile.symbols.image(binary).origin


def _whole_names(places: Places) -> list[str | None]:
    functions = places.profile.symbols.functions
    return each_distinct(places.function, lambda index: whole_function(functions[index].name) if index >= 0 else None)


def _whole_function_ids(places: Places) -> list[Integers]:
    """Each method that `perf inject --jit` saves is a binary of its own, so binaries go by name here."""
    functions, named = places.profile.symbols.functions, places._replace(options=places.options._replace(by_name=True))
    names = ranks_by(places.function, lambda index: whole_function(functions[index].name) if index >= 0 else "")
    return [names, *dso_ids(named)]


def _whole_function_cells(places: Places) -> Cells:
    names = _whole_names(places)
    labels = [level + (name or UNKNOWN_SYMBOL) for level, name in zip(levels(places), names, strict=True)]
    return Cells(names, labels, _name_order(names), max(map(len, labels), default=0))


def _symoff_ids(places: Places) -> list[Integers]:
    places = places.with_symbols()
    return [*symbol_ids(places), np.where(places.function < 0, np.uint64(0), ~places.symbol_offset)]


def _symoff_cells(places: Places) -> Cells:
    names = function_names(places.with_symbols())
    unnamed = UNKNOWN_SYMBOL if places.options.by_name else "{:#011x}"
    values = [
        unnamed.format(address) if name is None else f"{name}+{offset:#x}"
        for name, offset, address in zip(names, places.symbol_offset.tolist(), places.shown_addr.tolist(), strict=True)
    ]
    offsets = places.profile.symbols.file_offset_of(places.location)
    return Cells(values, list(map(str.__add__, levels(places), values)), [*_name_order(names), ~offsets])


def _file_names(places: Places) -> list[str]:
    def name(file: int) -> str:
        path = places.profile.symbols.source_files[file] if file >= 0 else ""
        return path if places.options.full_source_path else path.rpartition("/")[2]

    return each_distinct(places.file, name)


def source_lines(places: Places) -> list[str]:
    """`file:line` for each place; empty where that is not known."""
    return [file and f"{file}:{line}" for file, line in zip(_file_names(places), places.line.tolist(), strict=True)]


def srcline_labels(places: Places) -> list[str]:
    """`file:line` for each place or, without line information, the nearest thing that is known."""
    labels = source_lines(places)
    if places.options.query.transforms.has_patterns:
        for row in np.flatnonzero(places.named(NO_FRAME_LEFT.__eq__)).tolist():
            labels[row] = NO_FRAME_LEFT
    missing = [row for row, label in enumerate(labels) if not label]
    bare = places.take(np.array(missing, np.int64)).with_symbols()
    symbols = places.profile.symbols
    for row, name, offset, binary in zip(
        missing, function_names(bare), bare.symbol_offset.tolist(), bare.binary.tolist(), strict=True
    ):
        if name is not None:
            labels[row] = f"{name}+{offset}"
        elif places.options.by_name and binary >= 0:
            labels[row] = _dso_name(places, binary) + UNKNOWN_SYMBOL
        else:
            labels[row] = f"{symbols.binary_name(binary)}[{offset:x}]" if binary >= 0 else UNKNOWN_LINE
    return labels


def _text_key(name: str, header: str, help: str, labels_of: Callable[[Places], list[str]]) -> SortKey:
    def cells(places: Places) -> Cells:
        labels = labels_of(places)
        return Cells([label or None for label in labels], labels, width=max(map(len, labels), default=0))

    def ids(places: Places) -> list[Integers]:
        # Many places share a line, and so a label.
        lines = group_rows(places.file, places.line, np.where(places.file < 0, places.location, -1))
        return [ranks_of(labels_of(places.take(lines.first_row)))[lines.of_row]]

    key = _place_key(name, header, help, ids, cells)
    return key._replace(needs_lines=True, align="")


def _size_key(name: str, header: str, help: str, sizes_of: Callable[[Places], I64]) -> SortKey:
    def cells(places: Places) -> Cells:
        sizes = [None if size < 0 else size for size in sizes_of(places).tolist()]
        return Cells(sizes, ["unknown" if size is None else str(size) for size in sizes])

    return _place_key(name, header, help, lambda places: [np.maximum(sizes_of(places), 0)], cells)._replace(align=">")


def _symbol_sizes(places: Places) -> I64:
    functions = places.profile.symbols.functions

    def size(index: int) -> int:
        return (functions[index].end - functions[index].start) & (U64_MASK >> 1) if index >= 0 else -1

    return np.array(each_distinct(places.with_symbols().function, size), np.int64)


def _mapping_sizes(places: Places) -> I64:
    mappings = places.profile.mappings
    sizes: I64 = np.append((mappings.end - mappings.start).view(np.int64), -1)
    return sizes[places.profile.locations.mapping[places.location]]


def _address_cells(places: Places) -> Cells:
    addresses = places.runtime_addr.tolist()
    return Cells(addresses, list(map(c_hex, addresses)), width=18)


def _place_key(
    name: str, header: str, help: str, ids: Callable[[Places], Sequence[Integers]], cells: Callable[[Places], Cells]
) -> SortKey:
    return SortKey(name, header, help, lambda _, places: cells(places), of_places=ids)


DSO = _place_key("dso", "Shared Object", "the binary, library or kernel module", dso_ids, dso_cells)
SYMBOL = _place_key("symbol", "Symbol", "the function", symbol_ids, symbol_cells)._replace(align="")
INLINE = _place_key(
    "inline",
    "Innermost Function",
    "the innermost inlined function, or else the symbol",
    lambda places: symbol_ids(places.with_innermost()),
    lambda places: symbol_cells(places.with_innermost()),
)._replace(align="", needs_lines=True)
FUNCTION = _place_key(
    "function",
    "Function",
    "the function by name, with all its compiled versions and parts in a binary",
    _whole_function_ids,
    _whole_function_cells,
)._replace(align="")
SYMOFF = _place_key("symoff", "Symbol Offset", "the symbol and the offset in it", _symoff_ids, _symoff_cells)._replace(
    align=""
)
SRCLINE = _text_key("srcline", "Source:Line", "the source file and line", srcline_labels)
SRCFILE = _text_key("srcfile", "Source File", "the source file", _file_names)
SYMBOL_SIZE = _size_key("symbol_size", "Symbol size", "the size of the symbol", _symbol_sizes)
DSO_SIZE = _size_key("dso_size", "DSO size", "the size of the mapping", _mapping_sizes)
ADDR = _place_key(
    "addr", "Address", "the runtime address", lambda places: [places.runtime_addr.view(np.int64)], _address_cells
)
IPC_NULL = _place_key(
    "ipc_null",
    "IPC   [IPC Coverage]",
    "the empty column that perf adds to `--sort symbol`",
    symbol_ids,
    lambda places: Cells([None] * places.size, ["-      -"] * places.size),
)
