"""The things that a report counts: samples, or each of their recorded branches."""

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from offperf.analysis.report.options import Mode, ReportOptions
from offperf.model.columns import I32, I64, U64, Integers, Mask
from offperf.model.tables import CPU_MODE_MASK, CpuMode
from offperf.perfdata.sample_fields import Branches, SampleFields
from offperf.query.filters import in_scope
from offperf.resolve.profile import ResolvedProfile

_Item = TypeVar("_Item", bound=np.generic)

_NO_IDS: I32 = np.empty(0, np.int32)
_MODE_OF_QUANTITY = {
    "sys": CpuMode.KERNEL,
    "us": CpuMode.USER,
    "guest_sys": CpuMode.GUEST_KERNEL,
    "guest_us": CpuMode.GUEST_USER,
}


class Observations(NamedTuple):
    """Columns that the report has no use for are empty."""

    profile: ResolvedProfile
    options: ReportOptions
    branches: Branches | None
    sample: I64
    location: I32
    """Of a branch, its target."""
    period: U64
    source: I32 = _NO_IDS
    branch: I32 = _NO_IDS
    """An index into `branches`."""
    stack: I32 = _NO_IDS
    parent: I32 = _NO_IDS
    """The function on the stack that matches `--parent`."""

    @property
    def size(self) -> int:
        return len(self.sample)

    @property
    def fields(self) -> SampleFields:
        return self.profile.fields(self.sample)

    def of(self, sample_column: NDArray[_Item]) -> NDArray[_Item]:
        return sample_column[self.sample]

    def of_branch(self, field: str) -> Integers:
        column: Integers = getattr(self.branches, field)[self.branch]
        return column.view(np.uint8) if column.dtype == bool else column

    def take(self, rows: Integers | Mask) -> "Observations":
        columns: list[Any] = [column[rows] if len(column) else column for column in self[3:]]
        return Observations(self.profile, self.options, self.branches, *columns)

    def weight(self) -> U64:
        if self.branches is not None:
            return np.maximum(self.of_branch("cycles"), 1).astype(np.uint64)
        return self.fields.weight

    def quantity(self, name: str) -> U64:
        """What each adds to a `Figure.quantity` other than the period, the samples and Children."""
        if name in _MODE_OF_QUANTITY:
            modes = self.of(self.profile.samples.misc) & CPU_MODE_MASK
            return np.where(modes == _MODE_OF_QUANTITY[name], self.period, np.uint64(0))
        if name == "weight1":
            return self.weight()
        return self.fields.ins_lat if name == "weight2" else self.fields.retire_lat


def observe(profile: ResolvedProfile, options: ReportOptions) -> Observations:
    """What lies in the time ranges and on the CPUs asked for."""
    samples = profile.samples
    found = Observations(profile, options, None, np.arange(len(samples)), samples.location, samples.period)
    if (mask := in_scope(profile, options.filters)) is not None:
        found = found.take(mask)
    if options.hide_unresolved:
        found = found.take(profile.symbols.function_of(found.location) >= 0)
    if options.mode is Mode.MEMORY:
        return found._replace(period=np.maximum(found.weight(), np.uint64(1)))
    return _branches_of(found) if options.mode is Mode.BRANCHES else found


def _branches_of(found: Observations) -> Observations:
    profile, branches = found.profile, found.fields.branches
    sample = np.repeat(found.sample, np.diff(branches.starts))
    found = found._replace(
        branches=branches,
        sample=sample,
        location=profile.locate(sample, branches.target),
        period=np.ones(len(sample), np.uint64),
        source=profile.locate(sample, branches.source),
        branch=np.arange(len(sample), dtype=np.int32),
    )
    if not found.options.hide_unresolved:
        return found
    return found.take(
        (profile.symbols.function_of(found.source) >= 0) & (profile.symbols.function_of(found.location) >= 0)
    )
