"""A finished report, as plain data."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offperf.analysis.report.figures import LATENCIES, WITH_CALLEES, Figure
from offperf.model.columns import F64, I32, I64, U64, Integers, group_rows, sum_by_id

if TYPE_CHECKING:
    from offperf.analysis.report.call_graph import CallGraphs
    from offperf.analysis.report.options import ReportOptions
    from offperf.analysis.report.places import Places


class KeyColumn(NamedTuple):
    """One sort key's cell in each row."""

    name: str
    header: str
    values: list[Any]
    """For programs: a name, a number, or None where nothing is known."""
    labels: list[str]
    """As perf prints them."""
    ids: I64
    """Equal in rows that the key does not tell apart. They settle the ties that `ranks` leave."""
    ranks: I64
    width: int = 0
    """The least width that perf gives the column."""
    align: str = "<"
    """`<` or `>`; empty for a column that is not padded when it comes last."""
    details: Mapping[str, list[Any]] = {}
    """Further values for programs, such as `inlined`."""
    clipped: bool = False
    """Whether longer labels are cut to `width`, in place of widening the column."""

    def take(self, rows: list[int]) -> "KeyColumn":
        return self._replace(
            values=list(map(self.values.__getitem__, rows)),
            labels=list(map(self.labels.__getitem__, rows)),
            ids=self.ids[rows],
            ranks=self.ranks[rows],
            details={name: list(map(values.__getitem__, rows)) for name, values in self.details.items()},
        )


class EventTotals(NamedTuple):
    """What an event's percentages are shares of."""

    event: int
    name: str
    samples: int
    period: int
    latency: int = 0

    def total_of(self, quantity: str) -> int:
        return self.latency if quantity in LATENCIES else self.period


class Table(NamedTuple):
    """The rows of one event, or of a group with its leader first."""

    title: str
    events: list[EventTotals]
    keys: dict[str, KeyColumn]
    sums: dict[str, U64]
    """By quantity, indexed by event and row. `period` and `samples` are always there; `children` if it was computed."""
    origin: I64
    """Each row's id in `graphs`."""
    graphs: "CallGraphs | None" = None
    in_group: bool = False
    """Whether other events were recorded with this one, shown or not."""
    squares: F64 | None = None
    """For each row, the sum of the squared periods behind its Children, or else behind its own period."""
    places: "Places | None" = None
    """By `origin`, the address that each row began with."""

    @property
    def size(self) -> int:
        return len(self.origin)

    def take(self, rows: Integers) -> "Table":
        chosen = rows.tolist()
        return self._replace(
            keys={name: column.take(chosen) for name, column in self.keys.items()},
            sums={name: sums[:, rows] for name, sums in self.sums.items()},
            origin=self.origin[rows],
            squares=None if self.squares is None else self.squares[rows],
        )

    def percent(self, quantity: str = "period", event: int = 0) -> NDArray[np.float64]:
        total = self.events[event].total_of(quantity)
        return 100.0 * self.sums[quantity][event] / float(total) if total else np.zeros(self.size)

    def reaches(self, percent_limit: float) -> NDArray[np.bool_]:
        """Which rows `--percent-limit` lets through."""
        shares = self.percent("children" if "children" in self.sums else "period")
        return shares.astype(np.float32) >= np.float32(percent_limit)

    def order(self, by: Sequence[Figure | str], sort_event: int = 0) -> I64:
        """The rows with the largest figures first, and keys in their own order."""
        events = list(range(len(self.events)))
        if 0 < sort_event < len(events):
            events = [events.pop(sort_event), *events[1:]]
        columns: list[Integers] = []
        for criterion in by:
            if isinstance(criterion, str):
                columns += [self.keys[criterion].ranks] if criterion in self.keys else []
            elif criterion.quantity in WITH_CALLEES:
                columns += [~self.sums[criterion.quantity][events[0]]] if criterion.quantity in self.sums else []
            else:
                columns += [~self.sums[criterion.quantity][event] for event in events]
        columns += [column.ids for column in self.keys.values()]
        return np.lexsort(columns[::-1]) if columns else np.arange(self.size)

    def merged_by(self, names: Sequence[str]) -> tuple["Table", I32]:
        """A coarser table with only these keys and no Children, and where each row went."""
        groups = group_rows(np.zeros(self.size, np.uint8), *(self.keys[name].ids for name in names))
        first = groups.first_row.tolist()
        sums = {
            quantity: np.array([sum_by_id(groups.of_row, np.ascontiguousarray(of), groups.size) for of in by_event])
            for quantity, by_event in self.sums.items()
            if quantity not in WITH_CALLEES
        }
        keys = {name: self.keys[name].take(first) for name in names}
        return Table(self.title, self.events, keys, sums, np.arange(groups.size)), groups.of_row


class Layout(NamedTuple):
    """The columns of a report. A string names a key; a table lacks the tracepoint fields of other events."""

    shown: list[Figure | str]
    sorted_by: list[Figure | str]
    levels: list[list[str]]
    """The keys of each level of a hierarchy."""
    sort: str
    """The sort order that was used, with the default filled in."""


class Report(NamedTuple):
    tables: list[Table]
    layout: Layout
    options: "ReportOptions"
    """With the mode that was used."""
    lost_samples: int = 0
    branch_kinds: Sequence[tuple[str, float]] = ()
    """The percentage of each kind of branch, if the recording classifies them."""


def value_columns(keys: Mapping[str, KeyColumn]) -> dict[str, list[Any]]:
    """What programs get of the keys. A tracepoint's field goes by its own name."""
    columns: dict[str, list[Any]] = {}
    for key in keys.values():
        columns[key.name.rpartition(".")[2]] = key.values
        columns.update(key.details)
    return columns
