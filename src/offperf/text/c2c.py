"""The tables of `c2c report`, as perf lays them out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from offperf.analysis.c2c.result import COUNT_OF_RANKING, CacheLine, Contention, LineUser, Memory
from offperf.analysis.report.keys.code import UNRESOLVED_SYMBOL_WIDTH
from offperf.model.escaping import one_line
from offperf.perfdata.tracepoints.spelling import bit_list
from offperf.text.c2c_summary import percent, section_title, summary_text
from offperf.text.call_graph import GraphWriter

_Row = TypeVar("_Row")
_LINE_RULE = "  " + "-" * 70
_SYMBOL_WIDTH = 30


class _Column(NamedTuple, Generic[_Row]):
    header: str
    width: int
    cell: Callable[[_Row], object]
    is_name: bool = False


_Group = tuple[str, list[_Column[_Row]]]
"""Columns under one title."""


def contention_text(found: Contention, *, stats_only: bool, node_info: int, full_symbols: bool) -> Iterator[str]:
    yield from summary_text(found)
    if stats_only:
        return
    yield "\n" + section_title("           Shared Data Cache Line Table") + "#\n"
    groups = _line_columns(found)
    yield _header(groups)
    yield from (_row(groups, numbered) for numbered in enumerate(found.lines))
    yield "\n" + section_title("      Shared Cache Line Distribution Pareto") + "#\n"
    yield from _pareto(found, _user_columns(found, node_info, full_symbols=full_symbols))


def _header(groups: Sequence[_Group[_Row]]) -> str:
    columns = [column for _, own in groups for column in own]
    titles = (title.rjust(sum(column.width + 2 for column in own) - 2) for title, own in groups)
    rows = (titles, (own.header.rjust(own.width) for own in columns), ("." * own.width for own in columns))
    return "".join(f"# {'  '.join(row)}\n" for row in rows) + "#\n"


def _row(groups: Sequence[_Group[_Row]], row: _Row) -> str:
    cells = ((column, str(column.cell(row))) for _, own in groups for column in own)
    return "".join(f"  {cell.ljust(own.width) if own.is_name else cell.rjust(own.width)}" for own, cell in cells) + "\n"


def _numbers(numbers: Iterable[int]) -> str:
    return bit_list(sum(1 << number for number in numbers))


def _memory_columns(memories: Sequence[Memory], memory_of: Callable[[_Row], Memory]) -> list[_Column[_Row]]:
    width = max((len(_numbers(memory.nodes)) for memory in memories), default=0)
    return [
        _Column("Node", max(width, 4), lambda row: _numbers(memory_of(row).nodes) or "N/A"),
        _Column("PA cnt", 6, lambda row: memory_of(row).address_changes),
    ]


def _line_columns(found: Contention) -> list[_Group[tuple[int, CacheLine]]]:
    def counts(width: int = 7, **names: str) -> list[_Column[tuple[int, CacheLine]]]:
        return [_Column(header, width, count_of(name)) for name, header in names.items()]

    def count_of(name: str) -> Callable[[tuple[int, CacheLine]], int]:
        return lambda row: int(getattr(row[1].counts, name))

    ranking = found.options.ranking or "tot"
    score, total = count_of(COUNT_OF_RANKING[ranking]), getattr(found.total, COUNT_OF_RANKING[ranking])
    contended = ("------- Load Hitm -------", counts(hitm="Total", local_hitm="LclHitm", remote_hitm="RmtHitm"))
    if ranking == "peer":
        contended = ("------- Load Peer -------", counts(peer="Total", local_peer="Local", remote_peer="Remote"))
    share_header = "Snoop" if ranking == "peer" else "Hitm"
    title = "------- Double-Cacheline -------" if found.options.double_lines else "----------- Cacheline ----------"
    memory = _memory_columns([line.memory for line in found.lines], _memory_of_line)
    return [
        ("", [_Column("Index", 5, lambda row: row[0])]),
        (title, [_Column("Address", 18, lambda row: hex(row[1].address)), *memory]),
        (ranking.title(), [_Column(share_header, 7, lambda row: f"{percent(score(row), total):.2f}%")]),
        contended,
        *(("Total", [column]) for column in counts(records="records", loads="Loads", stores="Stores")),
        (
            "--------- Stores --------",
            counts(store_l1_hits="L1Hit", store_l1_misses="L1Miss", stores_without_level="N/A"),
        ),
        ("----- Core Load Hit -----", counts(fill_buffer_hits="FB", l1_hits="L1", l2_hits="L2")),
        ("- LLC Load Hit --", counts(8, llc_hits="LclHit") + counts(local_hitm="LclHitm")),
        ("- RMT Load Hit --", counts(8, remote_hits="RmtHit") + counts(remote_hitm="RmtHitm")),
        ("--- Load Dram ----", counts(8, local_dram="Lcl", remote_dram="Rmt")),
    ]


def _memory_of_line(row: tuple[int, CacheLine]) -> Memory:
    return row[1].memory


_Use = tuple[CacheLine, LineUser]


def _shares(found: Contention) -> list[tuple[str, dict[str, str]]]:
    """The counts of a line that are split among its users, with their headers."""
    loads = ("----- HITM -----", {"remote_hitm": "RmtHitm", "local_hitm": "LclHitm"})
    if found.options.ranking == "peer":
        loads = ("-- Peer Snoop --", {"remote_peer": "Rmt", "local_peer": "Lcl"})
    stores = {"store_l1_hits": "L1 Hit", "store_l1_misses": "L1 Miss", "stores_without_level": "N/A"}
    return [loads, ("------- Store Refs ------", stores)]


def _user_columns(found: Contention, node_info: int, *, full_symbols: bool) -> list[_Group[_Use]]:
    users, fields = [user for line in found.lines for user in line.users], found.options.coalesce

    def share(count: str, header: str) -> _Column[_Use]:
        return _Column(header, 7, lambda use: f"{percent(*(getattr(own.counts, count) for own in use[::-1])):.2f}%")

    def cycles(kind: str, header: str) -> _Column[_Use]:
        return _Column(header, 8, lambda use: f"{getattr(use[1].cycles, kind):.0f}")

    def name(
        header: str, text: Callable[[LineUser], str], least: int = 0, most: int | None = None
    ) -> list[_Column[_Use]]:
        width = max(least, len(header), *(len(one_line(text(user))[:most]) for user in users))
        return [_Column(header, width, lambda use: one_line(text(use[1]))[:most], is_name=True)]

    kind = "peer" if found.options.ranking == "peer" else "hitm"
    latencies = [cycles(f"remote_{kind}", f"rmt {kind}"), cycles(f"local_{kind}", f"lcl {kind}")]
    has_unnamed = any(user.symbol is None for user in users)
    most = None if full_symbols else _SYMBOL_WIDTH
    memory = _memory_columns([user.memory for user in users], _memory_of_user)
    groups: list[tuple[bool, str, list[_Column[_Use]]]] = [
        (True, "", [_Column("Num", 5, lambda _: "")]),
        *((True, title, [share(*own) for own in counts.items()]) for title, counts in _shares(found)),
        (True, "--------- Data address ---------", [_Column("Offset", 18, lambda use: hex(use[1].offset)), *memory]),
        ("pid" in fields, "", [_Column("Pid", 7, lambda use: use[1].pid)]),
        ("tid" in fields, "", name("Tid", lambda user: f"{user.tid:7}:{user.comm}")),
        ("iaddr" in fields, "", [_Column("Code address", 18, lambda use: hex(use[1].code_address))]),
        (True, "---------- cycles ----------", [*latencies, cycles("other_loads", "load")]),
        (True, "Total", [_Column("records", 7, lambda use: use[1].counts.records)]),
        (True, "cpu", [_Column("cnt", 8, lambda use: len(use[1].cpus))]),
        (
            "iaddr" in fields,
            "",
            name("Symbol", lambda user: user.symbol_label, has_unnamed * UNRESOLVED_SYMBOL_WIDTH, most),
        ),
        ("iaddr" in fields or "dso" in fields, "Shared", name("Object", lambda user: user.dso, has_unnamed * 16)),
        (any(user.srcline for user in users), "", name("Source:Line", lambda user: user.srcline or "")),
        (True, "", [_node_column(found, node_info)]),
    ]
    return [(title, columns) for is_shown, title, columns in groups if is_shown]


def _memory_of_user(use: _Use) -> Memory:
    return use[1].memory


def _node_column(found: Contention, detail: int) -> _Column[_Use]:
    ranked_by = COUNT_OF_RANKING[found.options.ranking or "tot"]

    def of_node(user: LineUser, node: int) -> str:
        cpus = found.node_cpus[node].intersection(user.cpus)
        if not cpus:
            return " " * 20 if detail == 1 else ""
        if detail != 1:
            return f"{node:2}{{{_numbers(cpus)}}}" if detail else f"{node:2}"
        pairs = [
            [getattr(own, name) for own in (user.counts_of_node[node], user.counts)] for name in (ranked_by, "stores")
        ]
        shares = (f"{percent(part, whole):5.1f}%" if whole else "   n/a" for part, whole in pairs)
        return f"{node:2}{{{len(cpus):2} {' '.join(shares)}}}"

    def cell(use: _Use) -> str:
        return " ".join(filter(None, (of_node(use[1], node) for node in sorted(found.node_cpus))))

    shares = f"Node{{cpus %{'peers' if ranked_by == 'peer' else 'hitms'} %stores}}"
    return _Column(("Node", shares, "Node{cpu list}")[min(detail, 2)], 4, cell, is_name=True)


def _pareto(found: Contention, groups: list[_Group[_Use]]) -> Iterator[str]:
    names = [name for _, counts in _shares(found) for name in counts]
    for number, line in enumerate(found.lines):
        counts = "".join(f"  {getattr(line.counts, name):7}" for name in names)
        yield "\n" if number else _header(groups)
        yield f"{_LINE_RULE}\n  {number:5}{counts}  {line.address:#18x}\n{_LINE_RULE}\n"
        for user in line.users:
            yield _row(groups, (line, user)).rstrip() + "\n" + _graph(found, line, user)


def _graph(found: Contention, line: CacheLine, user: LineUser) -> str:
    """Its percentages are of the line's accesses."""
    if found.graphs is None:
        return ""
    options, graphs = found.options.graph, found.graphs.with_total(line.counts.records)
    writer = GraphWriter(
        graphs, options, line.counts.records, skip_first=False, separator=None, paint=lambda text, _: text
    )
    return writer.text(graphs.trees(np.array([user.graph_row]), options)[0], user.counts.records)
