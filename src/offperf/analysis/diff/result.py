"""A finished comparison, as plain data."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offperf.analysis.diff.matches import Match
from offperf.analysis.diff.options import Compute, DiffOptions, Gate
from offperf.analysis.diff.runs import Runs
from offperf.analysis.diff.statistics import Change
from offperf.analysis.report.table import KeyColumn
from offperf.model.columns import F64, U64, Integers, Mask
from offperf.model.diagnostics import Diagnostic
from offperf.model.errors import OffperfError
from offperf.perfdata.recording import Event

FUNCTION_KEYS = ("symbol", "function", "inline")


class Side(NamedTuple):
    """The baseline, or something compared with it: one recording, or several runs of the same thing."""

    runs: int
    """How many of its recordings have the event. With none, it has no rows."""
    total: int
    """The mean period of a run."""
    period: U64
    """Each row's mean over the runs; with Children, including what it calls."""
    own_period: U64
    """The same without what it calls."""
    samples: U64
    """Each row's own samples, in all runs."""
    present: Mask
    change: Change | None = None
    """Against the baseline; None for the baseline itself, and where either lacks the event."""
    total_change: Change | None = None
    """Likewise, with one row: all the samples that pass the filters."""
    moves: tuple[Match, ...] = ()
    """The functions between which cost only moved."""

    def percent(self) -> F64:
        return 100.0 * self.period / float(self.total) if self.total else np.zeros(len(self.period))

    def take(self, rows: Integers) -> "Side":
        change = self.change and self.change.take(rows)
        return self._replace(
            period=self.period[rows],
            own_period=self.own_period[rows],
            samples=self.samples[rows],
            present=self.present[rows],
            change=change,
        )


class DiffTable(NamedTuple):
    """The rows of one event."""

    event: str
    keys: dict[str, KeyColumn]
    sides: list[Side]
    """The baseline first."""
    listed_total: int
    """What the Baseline column is a share of. With `baseline_only`, perf leaves out the rows that it drops."""
    recorded_event: Event
    """As the baseline has it."""
    in_nanoseconds: bool
    is_filtered: bool
    """Whether the totals hold samples that no row has."""

    @property
    def size(self) -> int:
        return len(self.sides[0].period)

    def take(self, rows: Integers) -> "DiffTable":
        keys = {name: column.take(rows.tolist()) for name, column in self.keys.items()}
        return self._replace(keys=keys, sides=[side.take(rows) for side in self.sides])

    def changes(self) -> Iterator[tuple[int, Change]]:
        """Each side that can be compared with the baseline, by its index."""
        return ((index, side.change) for index, side in enumerate(self.sides) if side.change)

    def of_baseline(self, amounts: F64) -> F64:
        """In percent of the baseline's total; infinite where something grew from a total of nothing."""
        total = self.sides[0].total
        return 100.0 * amounts / float(total) if total else np.where(amounts > 0, np.inf, 0.0)

    def regressed(self, change: Change, percent: float) -> Mask:
        """The rows that grew beyond noise by more than `percent` of the baseline's total, less what only moved."""
        growth = change.amount - change.moved
        return change.significant & (growth > 0) & (self.of_baseline(growth) > percent)

    def function_names(self) -> list[str | None]:
        """None for each row if no key names a function."""
        key = next((self.keys[name] for name in FUNCTION_KEYS if name in self.keys), None)
        return key.values if key else [None] * self.size

    def figures(self, index: int, options: DiffOptions) -> F64:
        """What `options.compute` makes of each row of a side."""
        base, side = self.sides[0], self.sides[index]
        if options.compute is Compute.CHANGE:
            return side.change.amount if side.change else np.zeros(self.size)
        if options.compute is Compute.RATIO:
            return side.period / np.maximum(base.period, 1)
        if options.compute is Compute.WEIGHTED:
            return side.period * float(options.weights[1]) - base.period * float(options.weights[0])
        return side.percent() - base.percent()

    def row_name(self, row: int) -> str:
        return " ".join(column.labels[row].strip() for column in self.keys.values())


class Regression(NamedTuple):
    table: DiffTable
    side: int
    row: int | None
    """None for the total."""
    percent: float
    """Its growth, as a share of the baseline's total."""


class Comparison(NamedTuple):
    tables: list[DiffTable]
    """One for each event of the baseline."""
    paths: list[list[str]]
    """The recordings of each side."""
    options: DiffOptions
    diagnostics: list[Diagnostic]
    """What the recordings show only together."""
    runs: Runs
    matches: list[Match]
    """The names that were taken for one. Cost that moved between rows is in each `Side`."""

    def check_can_judge(self) -> None:
        """A gate that has seen nothing must not pass."""
        for index, paths in enumerate(self.paths):
            if not any(table.sides[index].total and table.size for table in self.tables):
                cause = "--fail-above has no samples to judge" + (" of the baseline's events" if index else "")
                raise OffperfError(cause, path=paths[0], remedy="Check the filters, and record each side the same way.")

    def regressions(self, percent: float, gate: Gate = Gate.BOTH) -> list[Regression]:
        """The totals first, and then the largest."""
        totals = [
            Regression(table, index, None, table.of_baseline(side.total_change.amount).item())
            for table in self.tables
            for index, side in enumerate(table.sides)
            if gate is not Gate.ROWS and side.total_change and table.regressed(side.total_change, percent).item()
        ]
        return totals if gate is Gate.TOTAL else totals + self.grown_rows(percent)

    def grown_rows(self, percent: float) -> list[Regression]:
        found = []
        for table in self.tables:
            for side, change in table.changes():
                rows = np.flatnonzero(table.regressed(change, percent))
                shares = table.of_baseline((change.amount - change.moved)[rows]).tolist()
                found += [Regression(table, side, *growth) for growth in zip(rows.tolist(), shares, strict=True)]
        return sorted(found, key=lambda regression: -regression.percent)
