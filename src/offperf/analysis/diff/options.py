"""What a comparison is asked to show."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, TypeVar

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.model.errors import UsageError
from offperf.query.query import Query

DEFAULT_SORT = "dso,symbol"

_T = TypeVar("_T")


class Compute(StrEnum):
    """The figure that compares a row with its baseline."""

    DELTA = "delta"
    DELTA_ABS = "delta-abs"
    RATIO = "ratio"
    WEIGHTED = "wdiff"
    CHANGE = "change"


class Gate(StrEnum):
    """What may fail a comparison."""

    TOTAL = "total"
    ROWS = "rows"
    BOTH = "both"


class DiffOptions(NamedTuple):
    compute: Compute = Compute.CHANGE
    weights: tuple[int, int] = (1, 1)
    """Of the baseline and of the other side, for `Compute.WEIGHTED`."""
    order: int = 1
    """The side whose figures sort the rows; 0 is the baseline."""
    sort: str | None = None
    query: Query = Query()
    """Its filters' `time` may hold a range for each recording, with colons between them."""
    relative: bool = False
    baseline_only: bool = False
    children: bool = False
    full_source_path: bool = False
    verbose: bool = False
    tight_columns: bool = False
    judged: bool = False
    """Whether the changes will be used, although `compute` shows another figure."""
    parent: str | None = None
    match: bool = True
    """Whether changes are judged after matching what was renamed or moved."""
    sources: AnnotateOptions = AnnotateOptions()
    """Where the source files are."""

    @property
    def judges(self) -> bool:
        return self.judged or self.compute is Compute.CHANGE

    @property
    def matches_names(self) -> bool:
        return self.judges and self.match


def for_each_recording(option: str, values: Sequence[_T], runs: Sequence[int]) -> list[_T]:
    """Spreads an option given once, once a side or once a recording. `runs` counts the recordings of each side."""
    if len(values) == sum(runs):
        return list(values)
    if len(values) == 1:
        return [values[0]] * sum(runs)
    if len(values) == len(runs):
        return [value for value, count in zip(values, runs, strict=True) for _ in range(count)]
    per_side = ", one for each side" if len(runs) < sum(runs) else ""
    raise UsageError(
        f"{option} has {len(values)} values for {sum(runs)} recordings",
        remedy=f"Give one for all{per_side}, or one for each recording, starting with the baseline.",
    )
