"""The one place where the event that is asked for decides where samples come from."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from offperf.model.errors import UsageError
from offperf.model.scheduling import CRITICAL_PATH, TIME_EVENTS
from offperf.perfdata.attr import EventType
from offperf.resolve.profile import ResolvedProfile

if TYPE_CHECKING:
    from offperf.sources.traces.itrace import Itrace


class SourceOptions(NamedTuple):
    """What a source of derived samples may need to know besides the event's name."""

    path_of: int | None = None
    """The thread whose critical path is followed."""
    itrace: "Itrace | None" = None
    """What to make of a hardware trace. None means what `perf report` makes of it."""


Deriver = Callable[[ResolvedProfile, str | None, SourceOptions], ResolvedProfile | None]
"""Given the recorded profile, it returns `profile.with_source(...)`, or None if the request is not for it.

It is asked on every run, so it imports its source only once it knows that it is wanted.
"""


def _time_event(profile: ResolvedProfile, event: str | None, options: SourceOptions) -> ResolvedProfile | None:
    if options.path_of is not None and event != CRITICAL_PATH:
        raise UsageError("--path-of names the thread of a critical path", remedy=f"Add --event {CRITICAL_PATH}.")
    if event not in TIME_EVENTS:
        return None
    from offperf.sources.scheduling.time_events import with_time_event

    return with_time_event(profile, event, options.path_of)


def _may_hold_a_trace(profile: ResolvedProfile) -> bool:
    """A tracing unit is a PMU of its own, with a type that the kernel numbers after the fixed ones."""
    return any(event.attr.type > EventType.BREAKPOINT for event in profile.recording.events)


def _hardware_trace(profile: ResolvedProfile, event: str | None, options: SourceOptions) -> ResolvedProfile | None:
    if not _may_hold_a_trace(profile) and (options.itrace is None or options.itrace.text is None):
        return None
    from offperf.sources.traces.decoders import with_decoded_trace

    return with_decoded_trace(profile, event, options.itrace)


_DERIVERS: tuple[Deriver, ...] = (_time_event, _hardware_trace)


def with_all_code(profile: ResolvedProfile) -> ResolvedProfile:
    """For `doctor` and `pack`, which ask about no event: the samples include those of a hardware trace."""
    if not _may_hold_a_trace(profile):
        return profile
    from offperf.sources.traces.decoders import covering_itrace

    return with_chosen_source(profile, None, SourceOptions(itrace=covering_itrace(profile)))


def with_chosen_source(profile: ResolvedProfile, event: str | None, options: SourceOptions) -> ResolvedProfile:
    """The profile whose samples include `event`. Asking again gives the same one, with the sums that it has kept."""
    recorded = profile.recorded
    if (event, options) not in recorded.derived:
        found = (derive(recorded, event, options) for derive in _DERIVERS)
        recorded.derived[event, options] = next(filter(None, found), None)
    return recorded.derived[event, options] or recorded
