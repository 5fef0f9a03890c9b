"""The recordings of a comparison, named alike, and what can be asked of them once the rows are known."""

import copy
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from offperf.analysis.diff.events import matching_event
from offperf.analysis.diff.matches import Match
from offperf.analysis.diff.naming import evenly_named
from offperf.analysis.diff.options import DiffOptions, for_each_recording
from offperf.model.diagnostics import Diagnostics
from offperf.perfdata.recording import Event
from offperf.query.query import Query
from offperf.query.samples import folded
from offperf.resolve.profile import ResolvedProfile

if TYPE_CHECKING:
    from offperf.analysis.annotate.source_view import FunctionKey, SourceViews
    from offperf.analysis.diff.function_lines import FunctionChange, Run
    from offperf.analysis.diff.sampled import Sampled


def queries_of_runs(sides: Sequence[Sequence[ResolvedProfile]], query: Query) -> list[Query]:
    times = for_each_recording("--time", query.filters.time.split(":"), [len(side) for side in sides])
    return [query.filtered(time=time) for time in times]


class Runs:
    """Views of all the recordings of a comparison, in which the same code has the same name.

    The samples must have been read, and with `stacks` their stacks, for those show which code is compared.
    """

    def __init__(
        self,
        sides: Sequence[Sequence[ResolvedProfile]],
        options: DiffOptions,
        diagnostics: Diagnostics,
        *,
        stacks: bool,
    ) -> None:
        self._recorded = [run for side in sides for run in side]
        self._sizes = [len(side) for side in sides]
        self._options, self._stacks = options, stacks
        self._views: dict[int, SourceViews] = {}
        self.matches: list[Match] = []
        self.profiles = self._recorded
        """Views of the recordings, side after side, in which the same code has the same name."""
        query = options.query
        if options.matches_names:
            from offperf.analysis.diff.matched_names import with_binaries_matched, with_functions_matched

            named = with_binaries_matched(sides, stacks=stacks)
            self.profiles = [run for side in named.sides for run in side]
        evened = evenly_named(self.profiles, diagnostics, stacks=stacks, kernel_only=not options.judges)
        self.were_evened = evened is not None
        self.profiles = evened or self.profiles
        if options.matches_names:
            # An offset counts from one symbol, so the parts of a function cannot be joined under that key.
            if "symoff" not in (options.sort or ""):
                named = with_functions_matched(named._replace(sides=self.sides), stacks=stacks)
                self.profiles = [run for side in named.sides for run in side]
            self.matches, query = named.matches, query._replace(filters=named.filters(query.filters))
        self.queries = queries_of_runs(sides, query)

    @property
    def sides(self) -> list[list[ResolvedProfile]]:
        profiles = iter(self.profiles)
        return [list(islice(profiles, size)) for size in self._sizes]

    @cached_property
    def sampled(self) -> list["Sampled"]:
        from offperf.analysis.diff.sampled import Sampled

        return [Sampled(side, stacks=self._stacks) for side in self.sides]

    def with_lines(self, side: int, event: Event) -> list["Run"]:
        """The runs of a side that have one of the baseline's events. Their stacks and lines are read on first use."""
        from offperf.analysis.diff.function_lines import Run

        numbers = range(sum(self._sizes[:side]), sum(self._sizes[: side + 1]))
        events = {number: matching_event(event, self.profiles[number].recording.events) for number in numbers}
        return [Run(self._views_of(number), own) for number, own in events.items() if own is not None]

    def function_change(self, function: "FunctionKey", event: Event, side: int = 1) -> "FunctionChange":
        """`function` has its matched name, as in the rows."""
        from offperf.analysis.diff.function_lines import function_change

        return function_change(self.with_lines(0, event), self.with_lines(side, event), function)

    def report_missing_sources(self) -> None:
        for views in self._views.values():
            if views.sources:
                views.sources.report_missing()

    def _views_of(self, run: int) -> "SourceViews":
        from offperf.analysis.annotate.source_view import SourceViews

        if run not in self._views:
            query, profile = self.queries[run]._replace(event=None), copy.copy(self.profiles[run])
            if run < self._sizes[0]:
                # One checkout may stand for both builds, so it is no fault if the baseline's lines do not fit it.
                profile.diagnostics = Diagnostics()
            # A function's lines and callers are shown whole, whichever rows were asked for.
            options = self._options.sources._replace(query=query.filtered(symbols=(), dsos=()))
            self._views[run] = SourceViews(profile, options, folded(self._recorded[run], query, stacks=True))
        return self._views[run]
