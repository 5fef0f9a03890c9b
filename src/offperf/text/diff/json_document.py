"""A comparison for a CI job to read."""

import json
from collections.abc import Iterable
from typing import Any

from offperf.analysis.diff.columns import change_columns, total_figures
from offperf.analysis.diff.growth import Growth, Judgement
from offperf.analysis.diff.options import Gate
from offperf.analysis.diff.result import Comparison, DiffTable
from offperf.analysis.diff.statistics import FALSE_ALARM_RATE, Change
from offperf.model.diagnostics import Diagnostic
from offperf.model.strings import valid_text

JSON_VERSION = 1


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
    for growth in judgement.growths_in(table, index):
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
