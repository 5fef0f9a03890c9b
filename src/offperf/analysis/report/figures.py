"""The columns of numbers."""

from enum import Enum
from typing import NamedTuple


class Form(Enum):
    PERCENT = "percent"
    SUM = "sum"
    AVERAGE = "average"


class Figure(NamedTuple):
    name: str
    header: str
    quantity: str
    """Which of `Table.sums` it shows."""
    form: Form
    width: int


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
    )
} | {"ins_lat": _WEIGHT2, "retire_lat": _WEIGHT3, "p_stage_cyc": _WEIGHT3, "samples": _SAMPLES}
