"""A comparison for a pull request to show."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from offperf.analysis.diff.growth import Growth, Judgement
from offperf.analysis.diff.matches import Match
from offperf.analysis.diff.options import Gate
from offperf.analysis.diff.result import Comparison, DiffTable
from offperf.analysis.diff.statistics import Change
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

# Together they keep a comment within what code review sites accept.
_MAX_FLAGGED_ROWS = 50
_MAX_NOISE_ROWS = 10
_MAX_NAME_LENGTH = 200
_MAX_WARNINGS = 10
_MAX_MATCHES = 20


def diff_markdown(comparison: Comparison, judgement: Judgement, warnings: Iterable[Diagnostic]) -> str:
    blocks = [] if judgement.fail_above is None else [_outcome(comparison, judgement.fail_above, judgement.gate)]
    for table in (table for table in comparison.tables if table.size):
        blocks.append(f"### {_code(table.event)}")
        blocks.append("\n".join(f"- {line}" for line in change_summary(table, comparison.options, in_units=True)))
        for index, change in table.changes():
            base, new = (", ".join(map(_code, comparison.paths[side])) for side in (0, index))
            growths = judgement.growths_in(table, index)
            blocks += [f"{new} against {base}:", *_rows(table, index, change, growths)]
        blocks += _matches(table_matches(table, comparison.matches))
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


def _matches(matches: list[Match]) -> Iterator[str]:
    if matches:
        parts = map(match_parts, matches[:_MAX_MATCHES])
        shown = f"{_MAX_MATCHES} of " if len(matches) > _MAX_MATCHES else ""
        yield f"<details><summary>Matched across the builds: {shown}{len(matches)}</summary>"
        yield "\n".join(f"- {title}: {_code(before)} -> {_code(after)}" for title, before, after in parts)
        yield "</details>"


def _growth(growth: Growth) -> str:
    table, _, row, _ = growth.regression
    lines = [f"- {_code(table.function_names()[row or 0] or '')}"]
    for amount, where, text in growth_parts(growth, in_units=True):
        place = f"at {_code(where.removeprefix('at '))}" if where.startswith("at ") else where
        lines.append(f"  - {amount} {place} {_code(text) if text else ''}".rstrip())
    return "\n".join(lines)


def _rows(table: DiffTable, index: int, change: Change, growths: list[Growth]) -> Iterator[str]:
    flagged, noise = np.flatnonzero(change.significant), np.flatnonzero(~change.significant)
    yield _table(table, index, change, flagged[:_MAX_FLAGGED_ROWS]) if len(flagged) else "No row changed."
    if len(flagged) > _MAX_FLAGGED_ROWS:
        yield f"{len(flagged) - _MAX_FLAGGED_ROWS} more rows changed; `--json` lists them all."
    if growths:
        yield "Where they grew:"
        yield "\n".join(map(_growth, growths))
    if len(noise):
        yield f"<details><summary>Within noise: {min(len(noise), _MAX_NOISE_ROWS)} of {len(noise)} rows</summary>"
        yield _table(table, index, change, noise[:_MAX_NOISE_ROWS])
        yield "</details>"


def _table(table: DiffTable, index: int, change: Change, rows: I64) -> str:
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
    name = one_line(valid_text(name))
    name = name if limit is None or len(name) <= limit else name[:limit] + "..."
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}" if len(fence) > 1 or not name else f"`{name}`"
