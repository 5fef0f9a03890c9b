"""What `Profile.annotate` returns."""

from typing import Any

from offperf.analysis.annotate.result import Annotation, BranchFigures
from offperf.api.tabular import Tabular

_BRANCH_COLUMNS = ("entered", "taken", "reached", "mispredicted", "cycles", "ipc")


class Annotations(list[Annotation], Tabular):
    """A list of functions. As a table it has a row for each instruction and event."""

    def _column_sets(self) -> list[dict[str, list[Any]]]:
        return [_columns(annotation, event) for annotation in self for event in range(len(annotation.events))]

    def _shown_columns(self) -> dict[str, list[Any]]:
        """The instructions that have samples, the hottest first."""
        columns = self._all_columns()
        periods = columns.get("period", [])
        rows = sorted((row for row, period in enumerate(periods) if period), key=lambda row: -periods[row])
        columns["address"] = [f"{address:x}" for address in columns.get("address", [])]
        return {name: [values[row] for row in rows] for name, values in columns.items()}


def _columns(annotation: Annotation, event: int) -> dict[str, list[Any]]:
    instructions = annotation.instructions
    lines = [annotation.lines.get((entry.file or "", entry.line)) for entry in instructions]
    branches = [annotation.branches.get(entry.address, BranchFigures()) for entry in instructions]
    return {
        "event": [annotation.events[event]] * len(instructions),
        "binary": [annotation.binary] * len(instructions),
        "symbol": [annotation.symbol] * len(instructions),
        "address": [entry.address for entry in instructions],
        "instruction": [entry.text for entry in instructions],
        "percent": [annotation.percent(entry.cost)[event] for entry in instructions],
        "period": [entry.cost.period[event] for entry in instructions],
        "samples": [entry.cost.samples[event] for entry in instructions],
        "file": [entry.file for entry in instructions],
        "line": [entry.line or None for entry in instructions],
        "source": [line and line.text for line in lines],
        **{name: [getattr(own, name) or None for own in branches] for name in _BRANCH_COLUMNS if annotation.branches},
    }
