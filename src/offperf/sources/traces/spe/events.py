"""The events that are made of SPE records. One record gives a sample of each event that it shows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offperf.model.columns import Mask
from offperf.perfdata.attr import EventType, SampleField
from offperf.perfdata.recording import Event
from offperf.sources.traces.itrace import Itrace
from offperf.sources.traces.spe.operations import call_kinds
from offperf.sources.traces.spe.records import Happened, Operation, Records, happened
from offperf.sources.traces.spe.setup import Setup

_ALWAYS = SampleField.IP | SampleField.TID | SampleField.PERIOD | SampleField.ADDR
_ALWAYS |= SampleField.DATA_SRC | SampleField.WEIGHT


class SpeEvent(NamedTuple):
    name: str
    shown_by: Callable[[Records], Mask]
    period: int = 1
    """Only so many-th record of a buffer gives a sample."""


def chosen_events(itrace: Itrace, setup: Setup) -> list[SpeEvent]:
    """They are those of the perf that made the recording.

    After 6.12 its `b` came to mean all branches, not only mispredicted ones, and `instructions` became a default.
    """
    is_default, is_old = itrace.is_default, setup.is_first_layout
    only_some = not is_default and (itrace.calls or itrace.returns)
    period = max(itrace.period, 1) if itrace.period_unit == "instructions" else 1
    offered = (
        (itrace.first_level_cache, _when("l1d-miss", Happened.L1_REFILL)),
        (itrace.first_level_cache, _when("l1d-access", Happened.L1_ACCESS)),
        (itrace.last_level_cache, _when("llc-miss", Happened.LAST_LEVEL_MISS)),
        (itrace.last_level_cache, _when("llc-access", Happened.LAST_LEVEL_ACCESS)),
        (itrace.tlb, _when("tlb-miss", Happened.TLB_WALK)),
        (itrace.tlb, _when("tlb-access", Happened.TLB_ACCESS)),
        (itrace.branches and is_old and not only_some, _when("branch-miss", Happened.MISPREDICTED)),
        (itrace.branches and (only_some or not is_old), _branches(itrace if only_some else None)),
        (itrace.remote_access, _when("remote-access", Happened.REMOTE_ACCESS)),
        (itrace.memory, SpeEvent("memory", lambda records: records["operation_class"] == Operation.MEMORY)),
        (
            not is_old if is_default else itrace.instructions,
            SpeEvent("instructions", lambda records: np.ones(len(records), bool), period),
        ),
    )
    return [event for is_wanted, event in offered if is_wanted or event.name == itrace.event]


def described(
    events: list[SpeEvent], setup: Setup, first_index: int, *, timed: bool, with_branches: bool
) -> list[Event]:
    recorded = setup.event.attr
    fields = _ALWAYS | recorded.sample_type & (SampleField.CPU | SampleField.PHYS_ADDR)
    fields |= SampleField.TIME if timed else 0
    fields |= SampleField.BRANCH_STACK if with_branches else 0
    attr = recorded._replace(type=EventType.HARDWARE, config=0, config1=0, config2=0, sample_type=int(fields))
    return [
        Event(event.name, attr._replace(sample_period=event.period), (), index)
        for index, event in enumerate(events, first_index)
    ]


def _when(name: str, bit: Happened) -> SpeEvent:
    return SpeEvent(name, lambda records: happened(records, bit))


def _branches(only: Itrace | None) -> SpeEvent:
    def shown_by(records: Records) -> Mask:
        is_branch: Mask = records["operation_class"] == Operation.BRANCH
        if only is None:
            return is_branch
        is_call, is_return = call_kinds(records)
        return is_branch & (is_call & only.calls | is_return & only.returns)

    return SpeEvent("branch", shown_by)
