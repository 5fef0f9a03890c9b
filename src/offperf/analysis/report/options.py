"""What a report is asked to show."""

from enum import Enum, StrEnum
from typing import Any, NamedTuple

from offperf.model.errors import UsageError, unknown_name
from offperf.query.query import Query

DEFAULT_PARENT = "^sys_|^do_page_fault"


class Mode(Enum):
    """What a row counts: samples by their period, recorded branches, or memory accesses by their weight."""

    SAMPLES = "samples"
    BRANCHES = "branches"
    MEMORY = "memory"


class Latency(Enum):
    """Where the columns of latency stand. The rows are sorted by the first column."""

    HIDDEN = "hidden"
    SECOND = "second"
    FIRST = "first"


class GraphStyle(StrEnum):
    GRAPH = "graph"
    FLAT = "flat"
    FRACTAL = "fractal"
    FOLDED = "folded"
    NONE = "none"


class GraphOrder(StrEnum):
    """Which end of a stack is the root."""

    CALLER = "caller"
    CALLEE = "callee"


class GraphKey(StrEnum):
    """What frames must share to be one node."""

    FUNCTION = "function"
    ADDRESS = "address"
    SRCLINE = "srcline"


class GraphValue(StrEnum):
    PERCENT = "percent"
    PERIOD = "period"
    COUNT = "count"


class GraphOptions(NamedTuple):
    style: GraphStyle = GraphStyle.GRAPH
    threshold: float = 0.5
    """In percent: of the event's total, or with `fractal` of what goes on below the parent."""
    print_limit: int = 0
    order: GraphOrder | None = None
    """None: by caller unless Children is turned off."""
    key: GraphKey = GraphKey.FUNCTION
    value: GraphValue = GraphValue.PERCENT

    def updated(self, text: str) -> "GraphOptions":
        """With the settings of a `-g` argument. Words may be shortened; the numbers are the threshold and the limit."""
        kinds = {"style": GraphStyle, "order": GraphOrder, "key": GraphKey, "value": GraphValue}
        words = [(field, word) for field, kind in kinds.items() for word in kind]
        numbers = iter((("threshold", float), ("print_limit", int)))
        changes: dict[str, Any] = {}
        for token in filter(None, text.split(",")):
            if match := next(((field, word) for field, word in words if word.startswith(token)), None):
                changes[match[0]] = match[1]
            elif token[0] not in "0123456789.":
                raise unknown_name("call graph setting", token, [word for _, word in words])
            else:
                try:
                    field, convert = next(numbers)
                    changes[field] = convert(token.removesuffix("%"))
                except (StopIteration, ValueError):
                    raise UsageError(
                        f"bad number '{token}' in the call graph settings '{text}'",
                        remedy="Give a threshold in percent and then at most a whole print limit, as in graph,0.5,10.",
                    ) from None
        return self._replace(**changes)


class ReportOptions(NamedTuple):
    sort: str | None = None
    """As for `--sort`."""
    default_sort: str | None = None
    """Takes the place of `comm,dso,symbol`."""
    fields: str | None = None
    """As for `--fields`."""
    figures: tuple[str, ...] = ()
    """Figures to show after the overhead, unless `fields` replaces the columns."""
    query: Query = Query()
    symbol_filter: str | None = None
    socket: int | None = None
    latency: Latency = Latency.HIDDEN
    parallelism: tuple[int, ...] = ()
    """Hides the samples at which any other number of threads were running."""
    hide_unresolved: bool = False
    relative: bool = False
    """Whether totals leave out what the filters hide."""
    mode: Mode | None = None
    """None: branches if the recording has them, else samples."""
    children: bool = True
    graph: GraphOptions = GraphOptions()
    parent: str | None = None
    exclude_other: bool = False
    ignore_callees: str | None = None
    hierarchy: bool = False
    branch_history: bool = False
    """Whether a sample's stack is the branches that led to it."""
    group: bool | None = None
    """None: recorded groups share a table. True: so do all events, if there is no group."""
    group_sort_index: int = 0
    skip_empty: bool = True
    time_quantum_ns: int = 100_000_000
    nanoseconds: bool = False
    full_source_path: bool = False
    raw_trace: bool = False
    verbose: bool = False
    tight_columns: bool = False
    """Whether to leave out the room that perf keeps for addresses in columns of binaries."""
    by_name: bool = False
    """Whether to leave out what differs from run to run: addresses, and the process ids in the names of JIT code."""
    squares: bool = False
    """Whether to fill in `Table.squares`."""

    @property
    def outermost_first(self) -> bool:
        return self.children if self.graph.order is None else self.graph.order is GraphOrder.CALLER
