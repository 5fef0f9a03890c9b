"""The things that a report counts: samples, or each of their recorded branches."""

from typing import NamedTuple

import numpy as np

from offperf.analysis.report.options import Mode, ReportOptions
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, U64, Integers, Mask
from offperf.model.tables import CpuMode
from offperf.perfdata.sample_fields import SampleFields
from offperf.resolve.profile import ResolvedProfile

MODE_OF_QUANTITY = {
    "sys": CpuMode.KERNEL,
    "us": CpuMode.USER,
    "guest_sys": CpuMode.GUEST_KERNEL,
    "guest_us": CpuMode.GUEST_USER,
}


class Observations(NamedTuple):
    """Samples or branches, as the sort keys read them.

    While a recording is read this is one batch. After folding, each row is the first of some equal observations, with
    the sums of them all.
    """

    profile: ResolvedProfile
    options: ReportOptions
    rows: SampleBatch
    text_ids: dict[str, int]
    """Lets a key give a text the same id in every batch."""
    everything: SampleBatch | None = None
    """After folding: all the rows, of which these may be only some."""

    @property
    def size(self) -> int:
        return self.rows.size

    @property
    def location(self) -> I32:
        """Of a branch, its target."""
        return self.rows.location

    @property
    def source(self) -> I32:
        return self.rows.extra["source"]

    @property
    def parent(self) -> I32:
        """The function on the stack that matches `--parent`."""
        return self.rows.extra["parent"]

    @property
    def fields(self) -> SampleFields:
        return self.profile.fields(self.rows)

    def of_branch(self, field: str) -> Integers:
        column: Integers = self.rows.extra[f"branch_{field}"]
        return column.view(np.uint8) if column.dtype == bool else column

    def take(self, rows: Integers | Mask) -> "Observations":
        return self._replace(rows=self.rows.take(rows))

    def weight(self) -> U64:
        if self.options.mode is Mode.BRANCHES:
            return np.maximum(self.of_branch("cycles"), 1).astype(np.uint64)
        return self.fields.weight
