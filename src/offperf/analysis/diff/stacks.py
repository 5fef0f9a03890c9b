"""The stacks of both sides of a comparison, for a differential flame graph."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from offperf.analysis.call_stacks import DEFAULT_MAX_STACK, StackOptions
from offperf.analysis.diff.matching import matching_event
from offperf.analysis.diff.naming import evenly_named
from offperf.analysis.diff.options import DiffOptions, for_each_recording
from offperf.analysis.stack_table import StackTable
from offperf.analysis.tabulate import TableOptions, stack_table
from offperf.model.diagnostics import Diagnostics
from offperf.resolve.profile import ResolvedProfile


class RunStacks(NamedTuple):
    """The samples of one event in one recording."""

    event: int
    """An index into `Comparison.tables`."""
    side: int
    table: StackTable


def stacks_of_runs(
    sides: Sequence[Sequence[ResolvedProfile]], options: DiffOptions, diagnostics: Diagnostics
) -> Iterator[RunStacks]:
    """Events, time ranges and names are matched as in `compare`."""
    profiles = [profile for side in sides for profile in side]
    has_stacks = any(profile.has_stacks for profile in profiles)
    evened = evenly_named(profiles, diagnostics, stacks=has_stacks, kernel_only=False) or profiles
    times = for_each_recording("--time", options.filters.time.split(":"), [len(side) for side in sides])
    side_of_run = [number for number, side in enumerate(sides) for _ in side]
    stacks = StackOptions(DEFAULT_MAX_STACK if options.max_stack is None else options.max_stack, options.inline)
    for profile, time, side in zip(evened, times, side_of_run, strict=True):
        events = profile.recording.events
        for number, event in enumerate(profiles[0].recording.events):
            if (match := matching_event(event, events)) is not None:
                table = stack_table(
                    profile, TableOptions(options.filters._replace(time=time), stacks, events[match].name)
                )
                if table.weights.size:
                    yield RunStacks(number, side, table._replace(weights=table.weights.summed()))
