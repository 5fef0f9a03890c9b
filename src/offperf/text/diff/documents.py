"""A comparison for a CI job to read, and for a pull request to show."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from offperf.analysis.diff.columns import change_columns, total_figures
from offperf.analysis.diff.growth import Growth
from offperf.analysis.diff.matches import Match
from offperf.analysis.diff.options import Gate
from offperf.analysis.diff.result import Comparison, DiffTable
from offperf.analysis.diff.statistics import FALSE_ALARM_RATE, Change
from offperf.model.columns import I64
from offperf.model.diagnostics import Diagnostic
from offperf.model.escaping import one_line
from offperf.model.strings import valid_text
from offperf.text.diff.changes import (
    amount_text,
    change_cells,
    change_summary,
    growth_parts,
    match_parts,
    table_matches,
)

JSON_VERSION = 1

# Together they keep a comment within what code review sites accept.
_MAX_FLAGGED_ROWS = 50
_MAX_NOISE_ROWS = 10
_MAX_NAME_LENGTH = 200
_MAX_WARNINGS = 10
_MAX_MATCHES = 20


class Judgement(NamedTuple):
    """What a gate makes of a comparison."""

    fail_above: float | None
    gate: Gate
    growths: Sequence[Growth]


def diff_json(comparison: Comparison, judgement: Judgement, warnings: Iterable[Diagnostic]) -> str:
    fail_above = judgement.fail_above
    document = {
        "version": JSON_VERSION,
        "confidence": 1 - FALSE_ALARM_RATE,
        "children": comparison.options.children,
        "fail_above": fail_above,
        "gate": judgement.gate,
        "failed": fail_above is not None and bool(comparison.regressions(fail_above, judgement.gate)),
        "comparisons": [
            _json_table(comparison, table, index, change, judgement)
            for table in comparison.tables
            if table.size
            for index, change in table.changes()
        ],
        "warnings": [{"kind": found.kind, "message": _unicode(str(found))} for found in warnings],
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _json_table(
    comparison: Comparison, table: DiffTable, index: int, change: Change, judgement: Judgement
) -> dict[str, Any]:
    columns = change_columns(table, index, change)
    total = table.sides[index].total_change
    assert total

    def fails(judged: Change, exempting: Gate) -> list[bool]:
        if judgement.fail_above is None or judgement.gate is exempting:
            return [False] * len(judged.amount)
        return list(table.regressed(judged, judgement.fail_above).tolist())

    columns["regression"] = fails(change, Gate.TOTAL)
    rows = [dict(zip(columns, map(_unicode, row), strict=True)) for row in zip(*columns.values(), strict=True)]
    for growth in _growths_in(table, index, judgement):
        rows[growth.regression.row or 0]["growth"] = _json_growth(growth)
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
        "total": total_figures(table, total) | {"regression": fails(total, Gate.ROWS)[0]},
        "matches": [
            {"kind": kind, "before": [*map(_unicode, before)], "after": [*map(_unicode, after)]}
            for kind, before, after in (*comparison.matches, *table.sides[index].moves)
        ],
        "rows": rows,
    }


def _growths_in(table: DiffTable, index: int, judgement: Judgement) -> list[Growth]:
    return [one for one in judgement.growths if one.regression.table is table and one.regression.side == index]


def _json_growth(growth: Growth) -> dict[str, Any]:
    lines = [
        {
            "file": line.file,
            "line": line.after_line,
            "base_line": line.before_line,
            "source": line.text,
            "change": amount,
        }
        for line, amount in growth.lines
    ]
    return {
        "lines": [{name: _unicode(value) for name, value in line.items()} for line in lines],
        "callers": [{"symbol": _unicode(name), "change": amount} for name, amount in growth.callers],
    }


def _unicode(value: Any) -> Any:
    """Names are bytes, and strict readers refuse the surrogates that stand for those outside UTF-8."""
    return valid_text(value) if isinstance(value, str) else value


def diff_markdown(comparison: Comparison, judgement: Judgement, warnings: Iterable[Diagnostic]) -> str:
    blocks = [] if judgement.fail_above is None else [_outcome(comparison, judgement.fail_above, judgement.gate)]
    for table in (table for table in comparison.tables if table.size):
        blocks.append(f"### {_code(table.event)}")
        blocks.append("\n".join(f"- {line}" for line in change_summary(table, comparison.options, in_units=True)))
        for index, change in table.changes():
            base, new = (", ".join(map(_code, comparison.paths[side])) for side in (0, index))
            growths = _growths_in(table, index, judgement)
            blocks += [f"{new} against {base}:", *_markdown_rows(table, index, change, growths)]
        blocks += _markdown_matches(table_matches(table, comparison.matches))
    notes = [f"> - {_code(str(found), limit=None)}" for found in warnings][:_MAX_WARNINGS]
    blocks += ["\n".join(["> **Warnings**", *notes])] if notes else []
    return "\n\n".join(blocks or ["There are no samples to compare."]) + "\n"


def _outcome(comparison: Comparison, fail_above: float, gate: Gate) -> str:
    regressions = comparison.regressions(fail_above, gate)
    rows = sum(regression.row is not None for regression in regressions)
    limit = f"grew beyond noise by more than {fail_above:g}% of the baseline's total"
    if rows:
        total = ", and so did the total" if len(regressions) > rows else ""
        return f"**Failed:** {rows} row{'s' if rows > 1 else ''} {limit}{total}."
    if regressions:
        return f"**Failed:** the total grew beyond noise by more than {fail_above:g}%."
    if gate is Gate.TOTAL:
        return f"**Passed:** the total did not grow beyond noise by more than {fail_above:g}%."
    return f"**Passed:** no row {limit}{', nor did the total' if gate is Gate.BOTH else ''}."


def _markdown_matches(matches: list[Match]) -> Iterator[str]:
    if matches:
        parts = map(match_parts, matches[:_MAX_MATCHES])
        shown = f"{_MAX_MATCHES} of " if len(matches) > _MAX_MATCHES else ""
        yield f"<details><summary>Matched across the builds: {shown}{len(matches)}</summary>"
        yield "\n".join(f"- {title}: {_code(before)} -> {_code(after)}" for title, before, after in parts)
        yield "</details>"


def _markdown_growth(growth: Growth) -> str:
    table, _, row, _ = growth.regression
    lines = [f"- {_code(table.function_names()[row or 0] or '')}"]
    for amount, where, text in growth_parts(growth, in_units=True):
        place = f"at {_code(where.removeprefix('at '))}" if where.startswith("at ") else where
        lines.append(f"  - {amount} {place} {_code(text) if text else ''}".rstrip())
    return "\n".join(lines)


def _markdown_rows(table: DiffTable, index: int, change: Change, growths: list[Growth]) -> Iterator[str]:
    flagged, noise = np.flatnonzero(change.significant), np.flatnonzero(~change.significant)
    yield _markdown_table(table, index, change, flagged[:_MAX_FLAGGED_ROWS]) if len(flagged) else "No row changed."
    if len(flagged) > _MAX_FLAGGED_ROWS:
        yield f"{len(flagged) - _MAX_FLAGGED_ROWS} more rows changed; `--json` lists them all."
    if growths:
        yield "Where they grew:"
        yield "\n".join(map(_markdown_growth, growths))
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
        title: [amount_text(table, one, in_units=True, signed=False) for one in table.sides[side].period.tolist()]
        for title, side in (("Base", 0), ("New", index))
    }
    figures = periods | change_cells(table, change, in_units=True, aligned=False)
    lines = [[*names, *figures], ["---"] * len(names) + ["---:"] * len(figures)]
    lines += map(list, zip(*names.values(), *figures.values(), strict=True))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _code(name: str, limit: int | None = _MAX_NAME_LENGTH) -> str:
    """A code span, in which a name cannot be markup."""
    name = one_line(_unicode(name))
    name = name if limit is None or len(name) <= limit else name[:limit] + "..."
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}" if len(fence) > 1 or not name else f"`{name}`"
