"""What is asked about contended cache lines, and what is found."""

from typing import Literal, NamedTuple

from offperf.analysis.c2c.counts import AccessCounts
from offperf.analysis.report.call_graph import CallGraphs
from offperf.analysis.report.options import GraphOptions, GraphStyle
from offperf.query.filters import Filters

Ranking = Literal["tot", "lcl", "rmt", "peer"]
COUNT_OF_RANKING: dict[Ranking, str] = {"tot": "hitm", "lcl": "local_hitm", "rmt": "remote_hitm", "peer": "peer"}
COALESCE_FIELDS = ("pid", "tid", "iaddr", "dso")


class ContentionOptions(NamedTuple):
    ranking: Ranking | None = None
    """None: by peer snoops on Arm, and by all HITMs elsewhere."""
    coalesce: tuple[str, ...] = ("iaddr",)
    """What tells a line's users apart, besides the offset."""
    show_all: bool = False
    double_lines: bool = False
    source_lines: bool = True
    filters: Filters = Filters()
    graph: GraphOptions = GraphOptions(style=GraphStyle.NONE)


class Memory(NamedTuple):
    """Where some accesses' data lay. It takes physical addresses and the machine's memory layout."""

    nodes: tuple[int, ...] = ()
    address_changes: int = 0
    """How often an access had another physical address than the one before it: perf's `PA cnt`."""


class Cycles(NamedTuple):
    """The mean latency of each kind of load, or 0 if there was none."""

    remote_hitm: float
    local_hitm: float
    remote_peer: float
    local_peer: float
    other_loads: float


class LineUser(NamedTuple):
    """The accesses to one offset of a line. What was not coalesced by is that of the first."""

    offset: int
    pid: int
    tid: int
    comm: str
    code_address: int
    symbol: str | None
    symbol_label: str
    dso: str
    srcline: str | None
    counts: AccessCounts
    cycles: Cycles
    memory: Memory
    cpus: tuple[int, ...]
    counts_of_node: dict[int, AccessCounts]
    """By the node of the CPU."""
    graph_row: int = -1


class CacheLine(NamedTuple):
    address: int
    counts: AccessCounts
    memory: Memory
    users: list[LineUser]
    """Those that stored, or had loads of the kind that is ranked by, in the order of their offsets."""


class Contention(NamedTuple):
    total: AccessCounts
    shared_line_count: int
    """Of those with any HITM or peer snoop."""
    on_shared_lines: AccessCounts
    lines: list[CacheLine]
    """The most contended first."""
    events: list[str]
    node_cpus: dict[int, frozenset[int]]
    options: ContentionOptions
    graphs: CallGraphs | None = None
