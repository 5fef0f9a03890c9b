"""A comparison's rows as named columns, for programs."""

import math
from typing import Any

from offperf.analysis.diff.result import DiffTable
from offperf.analysis.diff.statistics import Change
from offperf.analysis.report.table import value_columns


def change_columns(table: DiffTable, index: int, change: Change) -> dict[str, list[Any]]:
    """One side against the baseline. A figure that would divide by zero is None."""
    base, new = table.sides[0], table.sides[index]
    before, after = base.period.tolist(), new.period.tolist()
    return value_columns(table.keys) | {
        "base_period": before,
        "new_period": after,
        "base_samples": base.samples.tolist(),
        "new_samples": new.samples.tolist(),
        "base_percent": base.percent().tolist(),
        "new_percent": new.percent().tolist(),
        "delta": (new.percent() - base.percent()).tolist(),
        "ratio": [now / then if then else None for then, now in zip(before, after, strict=True)],
        "change": change.amount.tolist(),
        "change_low": (change.amount - change.margin).tolist(),
        "change_high": (change.amount + change.margin).tolist(),
        "change_percent": [x if math.isfinite(x) else None for x in table.of_baseline(change.amount).tolist()],
        "significant": change.significant.tolist(),
        "moved": change.moved.tolist(),
    }


def total_figures(table: DiffTable, change: Change) -> dict[str, Any]:
    """The same for a side's `total_change`."""
    share = table.of_baseline(change.amount).item()
    return {
        "change": change.amount.item(),
        "change_low": (change.amount - change.margin).item(),
        "change_high": (change.amount + change.margin).item(),
        "change_percent": share if math.isfinite(share) else None,
        "significant": change.significant.item(),
    }
