"""The events that `--itrace` asks of a trace, and what the native sampler is told to make them."""

from typing import NamedTuple

from offperf.model.traces import SYNTH_TYPE, BranchFlag, TraceEvent
from offperf.perfdata.attr import FLAG_NAMES, EventType, SampleField
from offperf.perfdata.event_names import default_event_name
from offperf.perfdata.recording import Event
from offperf.sources.traces.intel_pt.setup import Control, Setup
from offperf.sources.traces.itrace import Itrace

_HARDWARE_CONFIGS = {
    TraceEvent.CYCLES: 0,
    TraceEvent.INSTRUCTIONS: 1,
    TraceEvent.TRANSACTIONS: 1,
    TraceEvent.BRANCHES: 4,
}
_WITH_HISTORY = (TraceEvent.INSTRUCTIONS, TraceEvent.CYCLES, TraceEvent.TRANSACTIONS)
_POWER = (TraceEvent.MWAIT, TraceEvent.PWRE, TraceEvent.EXSTOP, TraceEvent.PWRX)
_KEPT_FLAGS = sum(1 << bit for bit, name in enumerate(FLAG_NAMES) if name.startswith("exclude_") or "id_all" in name)
_IN_EVERY_SAMPLE = SampleField.IP | SampleField.TID | SampleField.PERIOD
_IN_PEBS_SAMPLES = _IN_EVERY_SAMPLE | SampleField.TIME | SampleField.CPU | SampleField.ADDR
_IN_PEBS_SAMPLES |= SampleField.WEIGHT | SampleField.WEIGHT_STRUCT
_ANY_BRANCH = 1 << 3
"""In `branch_sample_type`."""


class SampleSettings(NamedTuple):
    """As in native/intel_pt/sampler.hpp."""

    kinds: int
    branch_filter: int
    period: int
    period_is_time: bool
    approximates_cycles: bool
    tracks_depth: bool
    most_callers: int
    most_branches: int


def wanted_kinds(itrace: Itrace, setup: Setup) -> list[TraceEvent]:
    is_wanted = {
        TraceEvent.BRANCHES: itrace.branches or itrace.calls or itrace.returns,
        TraceEvent.INSTRUCTIONS: itrace.instructions,
        TraceEvent.CYCLES: itrace.cycles,
        TraceEvent.TRANSACTIONS: itrace.transactions,
        TraceEvent.PTWRITE: itrace.ptwrites,
        **dict.fromkeys((TraceEvent.CBR, TraceEvent.PSB), itrace.power),
        **dict.fromkeys(_POWER, itrace.power and bool(setup.attr.config & Control.POWER)),
        **dict.fromkeys((TraceEvent.EVT, TraceEvent.IFLAG), itrace.interrupts and setup.has_events),
        TraceEvent.ERRORS: itrace.errors and itrace.is_for_listing,
    }
    return [kind for kind, wanted in is_wanted.items() if wanted]


def sample_settings(itrace: Itrace, setup: Setup) -> SampleSettings:
    kinds = wanted_kinds(itrace, setup)
    calls = BranchFlag.CALL | BranchFlag.ASYNC | BranchFlag.TRACE_END if itrace.calls else 0
    returns = BranchFlag.RETURN | BranchFlag.TRACE_BEGIN if itrace.returns else 0
    period, is_time = itrace.period, itrace.period_unit != "instructions" and itrace.period > 0
    if is_time and not setup.has_times:  # As in perf, an instruction then counts as a tick.
        period, is_time = setup.ticks_of_ns(period) if itrace.period_unit == "ns" else period, False
    elif itrace.period_unit == "ticks":
        period = setup.ns_of_ticks(period)
    return SampleSettings(
        kinds=sum(1 << kind for kind in {*kinds, TraceEvent.ERRORS, *([TraceEvent.PEBS] if itrace.aux_output else [])}),
        branch_filter=int(calls | returns or BranchFlag.BRANCH) if TraceEvent.BRANCHES in kinds else 0,
        period=min(period, 1 << 62),
        period_is_time=is_time,
        approximates_cycles=itrace.approximate_ipc or not setup.has_cyc,
        tracks_depth=TraceEvent.BRANCHES in kinds or itrace.is_for_listing,
        most_callers=max(itrace.stack_depth, itrace.recorded_stack_depth),
        most_branches=max(itrace.last_branches, itrace.recorded_last_branches),
    )


def events_of(recorded: list[Event], itrace: Itrace, setup: Setup, *, has_cpus: bool) -> list[Event]:
    """The recording's own, and then one for each wanted kind."""
    fields = _IN_EVERY_SAMPLE
    if setup.has_times or any(event.attr.has(SampleField.AUX) for event in recorded):
        fields |= SampleField.TIME
    if has_cpus:
        fields |= SampleField.CPU
    events = [_as_decoded(event, itrace, setup) for event in recorded]
    for kind in wanted_kinds(itrace, setup):
        attr = setup.attr._replace(
            type=EventType.HARDWARE if kind in _HARDWARE_CONFIGS else SYNTH_TYPE,
            config=_HARDWARE_CONFIGS.get(kind, int(kind)),
            sample_period=itrace.period if kind in (TraceEvent.INSTRUCTIONS, TraceEvent.CYCLES) else 1,
            sample_type=int(fields | SampleField.ADDR if kind in _HARDWARE_CONFIGS else fields),
            config1=setup.nominal_ratio if kind is TraceEvent.CBR else 0,
            flags=setup.attr.flags & _KEPT_FLAGS,
        )
        is_counter = kind in _HARDWARE_CONFIGS and kind is not TraceEvent.TRANSACTIONS
        event = Event(default_event_name(attr) if is_counter else kind.name.lower(), attr, (), len(events))
        events.append(
            _with_history(event, itrace.stack_depth, itrace.last_branches) if kind in _WITH_HISTORY else event
        )
    return events


def _as_decoded(event: Event, itrace: Itrace, setup: Setup) -> Event:
    """One of the recording's own."""
    if event.attr.flag("aux_output"):
        attr = event.attr._replace(sample_type=event.attr.sample_type & _IN_PEBS_SAMPLES.value)
        return _with_history(event._replace(attr=attr), itrace.stack_depth, itrace.last_branches)
    if event.attr.is_dummy or event.attr.type == setup.attr.type:
        return event
    return _with_history(event, itrace.recorded_stack_depth, itrace.recorded_last_branches)


def _with_history(event: Event, stack_depth: int, last_branches: int) -> Event:
    attr = event.attr
    if stack_depth:
        attr = attr._replace(sample_type=attr.sample_type | SampleField.CALLCHAIN.value)
    if last_branches and not attr.has(SampleField.BRANCH_STACK):
        fields = attr.sample_type | SampleField.BRANCH_STACK.value
        attr = attr._replace(sample_type=fields, branch_sample_type=_ANY_BRANCH)
    return event._replace(attr=attr)
