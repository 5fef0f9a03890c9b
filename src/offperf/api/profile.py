"""The profile that `offperf.open` returns."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack

from numpy.typing import NDArray

from offperf.api.keywords import (
    FilterKeywords,
    QueryKeywords,
    SampleKeywords,
    StrPath,
    SymbolKeywords,
    path_text,
    query_of,
    sort_text,
    symbol_options_of,
)
from offperf.api.samples import SampleColumns
from offperf.model.diagnostics import Diagnostic
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.load import load_profile

if TYPE_CHECKING:
    import pyarrow

    from offperf.analysis.doctor.result import Checkup
    from offperf.api.annotations import Annotations
    from offperf.api.report import Report


class Profile:
    """An opened recording. Symbols, stacks and debug information are read when a query first needs them."""

    def __init__(self, resolved: ResolvedProfile) -> None:
        self._resolved = resolved

    def __repr__(self) -> str:
        return f"<offperf.Profile {self.path!r}: {self._resolved.tally.total} samples of {', '.join(self.events)}>"

    @property
    def path(self) -> str:
        return self._resolved.recording.path

    @property
    def events(self) -> list[str]:
        """The names of the recorded events."""
        return [event.name for event in self._resolved.recording.events]

    @cached_property
    def samples(self) -> SampleColumns:
        """NumPy columns with one entry per sample, in time order."""
        return SampleColumns(self._resolved)

    def trace_fields(self, event: str) -> dict[str, NDArray[Any]]:
        """A NumPy column for each field of a tracepoint, with one entry for each sample of that event.

        Integers have the field's own type, strings are `str`, fixed arrays have a second axis and others are `bytes`.
        """
        from offperf.api.tracepoints import trace_columns

        return trace_columns(self._resolved, event)

    def doctor(self, *, percent_limit: float = 1.0, **filters: Unpack[FilterKeywords]) -> "Checkup":
        """Why names are missing or stacks are cut, by share of the profile, with remedies.

        What affects less than `percent_limit` of the profile is among the `findings`, but not the `problems`.
        """
        from offperf.analysis.doctor.checkup import check_up

        return check_up(self._resolved, query_of(filters, FilterKeywords).filters, percent_limit)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """What has gone wrong so far without stopping the analysis."""
        self._resolved.read_to_end()
        return list(self._resolved.diagnostics)

    def report(
        self,
        sort: str | Sequence[str] | None = None,
        *,
        children: bool = True,
        mode: Literal["samples", "branches", "memory"] | None = None,
        parent: str | None = None,
        percent_limit: float = 0.0,
        relative: bool = False,
        full_source_path: bool = False,
        **query: Unpack[QueryKeywords],
    ) -> "Report":
        """The rows of `offperf report`, for each event in turn or only for `event`.

        The keywords are that command's options; `relative` is `--percentage relative`, and `mode` stands for
        `--no-branch-stack`, `--branch-stack` and `--mem-mode`.
        """
        from offperf.analysis.report.options import ReportOptions
        from offperf.api.report import mode_of, report_of

        options = ReportOptions(
            sort=sort_text(sort),
            query=query_of(query),
            relative=relative,
            mode=mode_of(mode),
            children=children,
            parent=parent,
            group=False,
            full_source_path=full_source_path,
        )
        return report_of(self._resolved, options, percent_limit)

    def annotate(
        self,
        symbol: str | None = None,
        *,
        source: bool = True,
        prefix: StrPath | None = None,
        prefix_strip: int | None = None,
        intel: bool = False,
        group: bool | None = None,
        percent_limit: float = 0.0,
        **query: Unpack[SampleKeywords],
    ) -> "Annotations":
        """What `offperf annotate` shows: one function, or all that have samples, for each event or group in turn.

        The keywords are that command's options; `intel` is `-M intel`. Lines and inline stacks are given even without
        `source`. Raises `OffperfError` when the name is unknown or ambiguous, or the code is not at hand.
        """
        from offperf.analysis.annotate.annotator import annotate
        from offperf.analysis.annotate.options import AnnotateOptions
        from offperf.api.annotations import Annotations

        options = AnnotateOptions(
            symbol=symbol,
            query=query_of(query, SampleKeywords),
            group=group,
            percent_limit=percent_limit,
            source=source,
            intel=intel,
            prefix=path_text(prefix),
            prefix_strip=prefix_strip,
        )
        annotations = annotate(self._resolved, options)
        return Annotations(found._replace(instructions=list(found.instructions)) for found in annotations)

    def to_arrow(
        self, table: Literal["samples", "frames", "tracepoints"] = "samples", **query: Unpack[QueryKeywords]
    ) -> "pyarrow.Table":
        """A table for pandas, Polars or DuckDB; docs/python.md lists the columns. It needs the extra `arrow`.

        `frames` has a row for each frame of each sample, and `tracepoints` is the samples of one `event` with its
        fields.
        """
        from offperf.api.sample_tables import arrow_table

        return arrow_table(self._resolved, table, query_of(query))


def open(path: StrPath = "perf.data", *, repair_stacks: bool = False, **symbols: Unpack[SymbolKeywords]) -> Profile:
    """Opens a recording. The keywords are the command line's options of the same names; `jit_maps` is keyed by pid.

    Stacks are always unwound in full, whatever `repair_stacks` says.
    Raises `OffperfError` when the recording, or a file named here, cannot be read.
    """
    return Profile(load_profile(os.fspath(path), symbol_options_of(symbols)))
