"""The page of a comparison: a differential flame graph, and the table of changes."""

import os
from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np

from offperf.analysis.diff.columns import change_columns
from offperf.analysis.diff.result import Comparison, DiffTable
from offperf.analysis.diff.stacks import RunStacks
from offperf.analysis.doctor.result import Finding
from offperf.analysis.explore.stacks import WholeStacks
from offperf.html.document import write_document
from offperf.html.payload import Label, Payload, function_labels
from offperf.model.catalog import Catalog
from offperf.model.diagnostics import Diagnostic
from offperf.model.errors import UsageError
from offperf.model.strings import valid_text
from offperf.query.query import Query
from offperf.text.diff.changes import change_summary, verdicts

_FIGURES = ("base_period", "new_period", "change", "change_low", "change_high", "change_percent")
_NO_SYMBOL = "(no symbol)"


def write(comparison: Comparison, runs: Sequence[RunStacks], warnings: Iterable[Diagnostic], file: IO[bytes]) -> None:
    """The comparison has two sides."""
    runs = [run for run in runs if comparison.tables[run.event].sides[1].change]
    if not runs:
        raise UsageError("there are no samples to compare", remedy="Check the filters, and the events of each side.")
    events = {run.event: run.table.catalog.events[0] for run in sorted(runs, key=lambda run: (run.event, -run.side))}
    functions = [_matched_labels(run.table.catalog) for run in runs]
    labels = Payload([WholeStacks.of_shaped(run.table) for run in runs], functions)
    data, columns, nodes = labels.packed([run.table.rows.stack for run in runs], Query())
    sizes = [run.table.rows.size for run in runs]
    run_counts = np.repeat([comparison.tables[run.event].sides[run.side].runs for run in runs], sizes)
    columns |= dict.fromkeys(("thread", "timeStep", "instruction"), np.zeros(len(nodes), np.uint8)) | {
        "node": nodes,
        "event": np.repeat([list(events).index(run.event) for run in runs], sizes),
        "side": np.repeat([run.side for run in runs], sizes),
        "period": np.concatenate([run.table.rows.period for run in runs]) / run_counts,
        "samples": np.concatenate([run.table.rows.count for run in runs]),
    }
    findings = [Finding(found.kind, found.path or "", found.message, found.remedy or "") for found in warnings]
    data |= {
        "title": " → ".join(map(_side_name, comparison.paths)),
        "facts": list(dict.fromkeys(fact for run in runs for fact in run.table.catalog.facts.values())),
        "events": [event._asdict() for event in events.values()],
        "findings": [finding._asdict() for finding in findings],
        "comparison": [_changes(comparison, comparison.tables[event], labels) for event in events],
    }
    write_document(data, columns, file)


def _matched_labels(catalog: Catalog) -> list[Label]:
    """Offsets differ between builds, so all of a binary's code without a symbol has one name."""
    return [
        label if function.resolved else label._replace(name=f"{label.binary} {_NO_SYMBOL}")
        for label, function in zip(function_labels(catalog), catalog.functions, strict=True)
    ]


def _side_name(paths: list[str]) -> str:
    return valid_text(os.path.basename(os.path.normpath(paths[0]))) + f" and {len(paths) - 1} more" * (len(paths) > 1)


def _changes(comparison: Comparison, table: DiffTable, labels: Payload) -> dict[str, object]:
    ((side, change),) = table.changes()
    columns = change_columns(table, side, change)
    keys = sorted(table.keys.values(), key=lambda key: key.name not in ("symbol", "inline"))
    texts = [
        [valid_text(label.strip()) for label in key.labels]
        if key.name not in ("symbol", "inline")
        else [valid_text(name or _NO_SYMBOL) for name in key.values]
        for key in keys
    ]
    # A row leads to its boxes by its function's name, and by its binary's if it has that too.
    numbers = {(label.name, binary): n for label, n in labels.numbers.items() for binary in (label.binary, None)}
    binaries = columns.get("dso", [None] * table.size)
    return {
        "headers": [key.header for key in keys],
        "notes": change_summary(table, comparison.options)[1:],
        "runs": [own.runs for own in table.sides],
        "wholeBefore": table.sides[0].total,
        "total": {},
        "functions": [],
        "rows": [
            {"keys": names, "label": numbers.get((names[0], binary)), "verdict": verdict}
            | dict(zip(_FIGURES, figures, strict=True))
            for names, binary, verdict, *figures in zip(
                zip(*texts, strict=True), binaries, verdicts(change), *(columns[name] for name in _FIGURES), strict=True
            )
        ],
    }
