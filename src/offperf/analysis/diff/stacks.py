"""The stacks of both sides of a comparison, for a differential flame graph."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from offperf.analysis.diff.events import matching_event
from offperf.analysis.diff.options import DiffOptions
from offperf.analysis.diff.runs import Runs, queries_of_runs
from offperf.analysis.explore.stacks import WholeStacks, expanded, kept_rows, whole_stacks
from offperf.model.diagnostics import Diagnostics
from offperf.query.events import events_named
from offperf.query.samples import folded_with_ends
from offperf.resolve.profile import ResolvedProfile


class RunStacks(NamedTuple):
    """The samples of one event in one recording."""

    event: int
    """An index into `Comparison.tables`."""
    side: int
    stacks: WholeStacks


def stacks_of_runs(
    sides: Sequence[Sequence[ResolvedProfile]], options: DiffOptions, diagnostics: Diagnostics
) -> Iterator[RunStacks]:
    """Events, time ranges and names are matched as in `compare`."""
    profiles = [profile for side in sides for profile in side]
    has_stacks = any(profile.has_stacks for profile in profiles)
    for profile, query in zip(profiles, queries_of_runs(sides, options.query), strict=True):
        folded_with_ends(profile, query)  # Shows which binaries the stacks pass through.
    runs = Runs(sides, options._replace(judged=True), diagnostics, stacks=has_stacks)
    side_of_run = [number for number, side in enumerate(sides) for _ in side]
    baseline = profiles[0].recording.events
    for profile, query, side in zip(runs.profiles, runs.queries, side_of_run, strict=True):
        events = profile.recording.events
        for number, event in enumerate(events_named(baseline, query.event)):
            if (match := matching_event(baseline[event], events)) is not None:
                own = query._replace(event=events[match].name)
                if (rows := kept_rows(profile, own, folded_with_ends(profile, own))).size:
                    whole = whole_stacks(profile, expanded(profile, rows))
                    yield RunStacks(number, side, whole._replace(table=whole.table.summed()))
