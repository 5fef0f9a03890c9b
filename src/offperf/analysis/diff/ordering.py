"""The order of a comparison's rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from offperf.analysis.diff.options import Compute, DiffOptions
from offperf.analysis.diff.result import DiffTable
from offperf.model.columns import F64, I64


def row_order(table: DiffTable, options: DiffOptions) -> I64:
    """By the side that `options.order` names, then by each column in turn, as perf's diff sorts."""
    base, *others = table.sides
    criteria: list[NDArray[Any]] = []
    if options.compute is Compute.CHANGE:
        criteria += [-np.abs(table.figures(options.order, options))] if options.order else []
    elif options.order:
        comparable = table.sides[options.order].present
        criteria.append(~comparable)
        if options.compute in (Compute.RATIO, Compute.WEIGHTED):
            comparable = comparable & base.present
        criteria += [~comparable, np.where(comparable, -_sizes(table, options.order, options), 0)]
    criteria += [~base.period, ~np.any([side.present for side in others], axis=0)]
    for index, side in enumerate(others, 1):
        criteria += [~side.present, np.where(side.present, -_sizes(table, index, options), 0)]
    criteria += [column.ranks for column in table.keys.values()]
    return np.lexsort(criteria[::-1])


def _sizes(table: DiffTable, index: int, options: DiffOptions) -> F64:
    figures = table.figures(index, options)
    return np.abs(figures) if options.compute is Compute.DELTA_ABS else figures
