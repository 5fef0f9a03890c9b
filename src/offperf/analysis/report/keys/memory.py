"""Keys that describe a memory access."""

from collections.abc import Callable

import numpy as np

from offperf.analysis.report.keys import code
from offperf.analysis.report.keys.key import Cells, SortKey, each_distinct, number_key, ranks_by
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.options import Mode
from offperf.analysis.report.places import Places
from offperf.model.columns import I32, U64, Integers
from offperf.model.tables import BinaryKind
from offperf.perfdata.attr import SampleField
from offperf.perfdata.memory_source import MemorySource
from offperf.perfdata.units import page_size_name

_ADDRESS_WIDTH = 22


def _data_locations(found: Observations) -> list[I32]:
    return [found.profile.locate(found.rows, found.fields.addr)]


def _data(found: Observations) -> Places:
    return Places.at(found.profile, found.options, _data_locations(found)[0])


def _address_cells(places: Places, levels: list[str], addresses: U64, offsets: U64, width: int = 0) -> Cells:
    names = code.function_names(places)
    functions = places.profile.symbols.functions
    values = [
        code.long_address(address) if name is None else f"{name}+{offset:#x}" if functions[index].is_data else name
        for name, index, address, offset in zip(
            names, places.function.tolist(), addresses.tolist(), offsets.tolist(), strict=True
        )
    ]
    width = max((_ADDRESS_WIDTH + (len(name) + width if name else 0) for name in names), default=0)
    return Cells(values, list(map(str.__add__, levels, values)), width=width)


def _data_symbol_cells(found: Observations, places: Places) -> Cells:
    data = _data(found)
    return _address_cells(data, code.levels(places), data.runtime_addr, data.symbol_offset)


def _code_symbol_cells(found: Observations, places: Places) -> Cells:
    cells = code.symbol_cells(places._replace(is_frame=np.ones(places.size, bool)))
    return cells._replace(order=(), width=cells.width + (18 if (places.function >= 0).any() else 0))


def _within_line(found: Observations) -> np.uint64:
    """The bits of an address that say where in its cache line it is."""
    return np.uint64(found.profile.recording.features.cache_line_bytes - 1)


def _cache_lines(found: Observations) -> list[Integers]:
    """Memory that no file backs is each process's own."""
    profile, data = found.profile, _data(found)
    private = np.array([binary.kind is BinaryKind.ANONYMOUS for binary in profile.binaries] + [False])[data.binary]
    owner = np.where(private, profile.threads.pid[found.rows.thread], 0)
    return [data.cpu_mode, data.binary, owner, data.shown_addr & ~_within_line(found)]


def _cache_line_cells(found: Observations, places: Places) -> Cells:
    data = _data(found)
    into_line = data.shown_addr & _within_line(found)
    levels = [level if binary >= 0 else "[X] " for level, binary in zip(code.levels(places), data.binary, strict=True)]
    offsets = (data.symbol_offset - into_line).view(np.int64).clip(0).view(np.uint64)
    return _address_cells(data, levels, data.shown_addr - into_line, offsets, 1)


def _physical_cells(found: Observations, places: Places) -> Cells:
    addresses = found.fields.phys_addr.tolist()
    return Cells(addresses, list(map(str.__add__, code.levels(places), map(code.long_address, addresses))))


def _source_key(
    name: str, header: str, help: str, part: Callable[[MemorySource], str], bits: slice, width: int
) -> SortKey:
    """Rows differ by the words, and are ordered by the `bits` of `data_src` that perf compares."""

    def words(data_src: int) -> str:
        return part(MemorySource.decode(data_src))

    def cells(found: Observations, places: Places) -> Cells:
        sources = found.fields.data_src
        labels = each_distinct(sources, words)
        order = sources >> np.uint64(bits.start) & np.uint64((1 << bits.stop - bits.start) - 1)
        return Cells([label.strip() for label in labels], labels, [order], width)

    return SortKey(
        name,
        header,
        help,
        cells,
        lambda found: [ranks_by(found.fields.data_src, words)],
        reads=lambda found: [found.fields.data_src],
    )


MEMORY_KEYS = [
    key._replace(mode=Mode.MEMORY)
    for key in (
        SortKey(
            "symbol_daddr",
            "Data Symbol",
            "the data's address",
            _data_symbol_cells,
            lambda found: [found.fields.addr.view(np.int64)],
            reads=_data_locations,
            align="",
        ),
        SortKey(
            "symbol_iaddr",
            "Code Symbol",
            "the instruction's address, shown as its symbol",
            _code_symbol_cells,
            of_places=lambda places: [places.runtime_addr.view(np.int64)],
            align="",
        ),
        SortKey(
            "dso_daddr",
            "Data Object",
            "the mapping that holds the data",
            lambda found, _: code.dso_cells(_data(found)),
            lambda found: [~code.dso_ids(_data(found))[0]],
            reads=_data_locations,
        ),
        _source_key("locked", "Locked", "whether the bus was locked", lambda source: source.locked, slice(24, 26), 6),
        _source_key("tlb", "TLB access", "the TLB's answer", lambda source: source.tlb, slice(26, 33), 22),
        _source_key("mem", "Memory access", "where the data was found", lambda source: source.level, slice(5, 19), 39),
        _source_key("snoop", "Snoop", "the snoop's answer", lambda source: source.snoop, slice(19, 24), 12),
        SortKey(
            "dcacheline",
            "Data Cacheline",
            "the data's cache line",
            _cache_line_cells,
            _cache_lines,
            reads=_data_locations,
            align="",
        ),
        SortKey(
            "phys_daddr",
            "Data Physical Address ",
            "the data's physical address",
            _physical_cells,
            lambda found: [found.fields.phys_addr],
            reads=lambda found: [found.fields.phys_addr],
            needs_field=SampleField.PHYS_ADDR,
        ),
        number_key(
            "data_page_size",
            "Data Page Size",
            "the size of the data's page",
            lambda found: found.fields.data_page_size,
            page_size_name,
            width=_ADDRESS_WIDTH,
        )._replace(needs_field=SampleField.DATA_PAGE_SIZE),
        _source_key("blocked", "Blocked", "why the load was blocked", lambda source: source.blocked, slice(40, 43), 10),
    )
]
