"""The columns of numbers."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple


class Form(Enum):
    PERCENT = "percent"
    SUM = "sum"
    AVERAGE = "average"
    DURATION = "duration"


class Figure(NamedTuple):
    name: str
    header: str
    quantity: str
    """Which of `Table.sums` it shows."""
    form: Form
    width: int


LATENCIES = ("latency", "latency_children")
"""A sample's latency is its period over the number of threads that were running, so it stands for elapsed time."""
WITH_CALLEES = {"children": "period", "latency_children": "latency"}
"""The quantities that a row has with all that it calls, and what each sums."""

_WEIGHT2 = Figure("weight2", "Weight2", "weight2", Form.AVERAGE, 8)
_WEIGHT3 = Figure("weight3", "Weight3", "weight3", Form.AVERAGE, 8)
_SAMPLES = Figure("sample", "Samples", "samples", Form.SUM, 12)

FIGURES = {
    figure.name: figure
    for figure in (
        Figure("overhead", "Overhead", "period", Form.PERCENT, 8),
        Figure("overhead_sys", "sys", "sys", Form.PERCENT, 8),
        Figure("overhead_us", "usr", "us", Form.PERCENT, 8),
        Figure("overhead_guest_sys", "guest sys", "guest_sys", Form.PERCENT, 9),
        Figure("overhead_guest_us", "guest usr", "guest_us", Form.PERCENT, 9),
        Figure("overhead_children", "Children", "children", Form.PERCENT, 8),
        _SAMPLES,
        Figure("period", "Period", "period", Form.SUM, 12),
        Figure("weight1", "Weight1", "weight1", Form.AVERAGE, 8),
        _WEIGHT2,
        _WEIGHT3,
        Figure("latency", "Latency", "latency", Form.PERCENT, 8),
        Figure("latency_children", "Latency", "latency_children", Form.PERCENT, 7),
        Figure("duration", "Time", "period", Form.DURATION, 14),
        Figure("duration_children", "Total Time", "children", Form.DURATION, 14),
    )
} | {"ins_lat": _WEIGHT2, "retire_lat": _WEIGHT3, "p_stage_cyc": _WEIGHT3, "samples": _SAMPLES}


def own_quantities(columns: Iterable[Figure | str]) -> set[str]:
    """The quantities that must be summed over the samples to fill these columns."""
    return {WITH_CALLEES.get(column.quantity, column.quantity) for column in columns if isinstance(column, Figure)}
