"""A comparison for a CI job to read, and for a pull request to show."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from offperf.analysis.diff.columns import change_columns
from offperf.analysis.diff.result import Comparison, DiffTable
from offperf.analysis.diff.statistics import FALSE_ALARM_RATE, Change
from offperf.model.columns import I64
from offperf.model.diagnostics import Diagnostic
from offperf.model.escaping import one_line
from offperf.model.strings import valid_text
from offperf.text.diff.changes import change_cells, change_summary

JSON_VERSION = 1

# Together they keep a comment within what code review sites accept.
_MAX_FLAGGED_ROWS = 50
_MAX_NOISE_ROWS = 10
_MAX_NAME_LENGTH = 200
_MAX_WARNINGS = 10


def diff_json(comparison: Comparison, fail_above: float | None, warnings: Iterable[Diagnostic]) -> str:
    document = {
        "version": JSON_VERSION,
        "confidence": 1 - FALSE_ALARM_RATE,
        "children": comparison.options.children,
        "fail_above": fail_above,
        "failed": fail_above is not None and bool(comparison.regressions(fail_above)),
        "comparisons": [
            _json_table(comparison, table, index, change, fail_above)
            for table in comparison.tables
            if table.size
            for index, change in table.changes()
        ],
        "warnings": [{"kind": found.kind, "message": _unicode(str(found))} for found in warnings],
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _json_table(
    comparison: Comparison, table: DiffTable, index: int, change: Change, fail_above: float | None
) -> dict[str, Any]:
    columns = change_columns(table, index, change)
    columns["regression"] = [False] * table.size if fail_above is None else table.regressed(change, fail_above).tolist()
    sides = {
        name: {
            "recordings": list(map(_unicode, comparison.paths[side])),
            "runs": table.sides[side].runs,
            "total_period": table.sides[side].total,
        }
        for name, side in (("base", 0), ("new", index))
    }
    return {
        "event": _unicode(table.event),
        **sides,
        "noise": "runs" if change.covers_runs else "sampling",
        "rows": [dict(zip(columns, map(_unicode, row), strict=True)) for row in zip(*columns.values(), strict=True)],
    }


def _unicode(value: Any) -> Any:
    """Names are bytes, and strict readers refuse the surrogates that stand for those outside UTF-8."""
    return valid_text(value) if isinstance(value, str) else value


def diff_markdown(comparison: Comparison, fail_above: float | None, warnings: Iterable[Diagnostic]) -> str:
    blocks = []
    if fail_above is not None:
        count = len(comparison.regressions(fail_above))
        outcome = f"**Failed:** {count} row{'s' * (count > 1)}" if count else "**Passed:** no row"
        blocks.append(f"{outcome} grew beyond noise by more than {fail_above:g}% of the baseline's total.")
    for table in (table for table in comparison.tables if table.size):
        blocks.append(f"### {_code(table.event)}")
        blocks.append("\n".join(f"- {line}" for line in change_summary(table, comparison.options)))
        for index, change in table.changes():
            base, new = (", ".join(map(_code, comparison.paths[side])) for side in (0, index))
            blocks += [f"{new} against {base}:", *_markdown_rows(table, index, change)]
    notes = [f"> - {_code(str(found), limit=None)}" for found in warnings][:_MAX_WARNINGS]
    blocks += ["\n".join(["> **Warnings**", *notes])] if notes else []
    return "\n\n".join(blocks or ["There are no samples to compare."]) + "\n"


def _markdown_rows(table: DiffTable, index: int, change: Change) -> Iterator[str]:
    flagged, noise = np.flatnonzero(change.significant), np.flatnonzero(~change.significant)
    yield _markdown_table(table, index, change, flagged[:_MAX_FLAGGED_ROWS]) if len(flagged) else "No row changed."
    if len(flagged) > _MAX_FLAGGED_ROWS:
        yield f"{len(flagged) - _MAX_FLAGGED_ROWS} more rows changed; `--json` lists them all."
    if len(noise):
        yield f"<details><summary>Within noise: {min(len(noise), _MAX_NOISE_ROWS)} of {len(noise)} rows</summary>"
        yield _markdown_table(table, index, change, noise[:_MAX_NOISE_ROWS])
        yield "</details>"


def _markdown_table(table: DiffTable, index: int, change: Change, rows: I64) -> str:
    table, change = table.take(rows), change.take(rows)
    names = {
        key.header.strip(): [_code(label.strip()).replace("|", "\\|") for label in key.labels]
        for key in table.keys.values()
    }
    periods = {
        title: list(map(str, table.sides[side].period.tolist())) for title, side in (("Base", 0), ("New", index))
    }
    figures = periods | change_cells(table, change)
    lines = [[*names, *figures], ["---"] * len(names) + ["---:"] * len(figures)]
    lines += map(list, zip(*names.values(), *figures.values(), strict=True))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _code(name: str, limit: int | None = _MAX_NAME_LENGTH) -> str:
    """A code span, in which a name cannot be markup."""
    name = one_line(_unicode(name))
    name = name if limit is None or len(name) <= limit else name[:limit] + "..."
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}" if len(fence) > 1 or not name else f"`{name}`"
