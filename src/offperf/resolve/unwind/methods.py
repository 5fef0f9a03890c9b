"""Chooses the ways to find user frames beyond the recorded chains."""

import numpy as np

from offperf.arch.registers import Arch
from offperf.model.columns import I64
from offperf.perfdata.attr import EventAttr, SampleField
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.unwind.user_chains import UserChains


def user_chains(profile: ResolvedProfile) -> list[UserChains]:
    attrs = [event.attr for event in profile.recording.events]
    with_dumps = _samples_of(profile, [_has_dumps(attr) for attr in attrs])
    with_link_register = _samples_of(profile, [_may_hide_a_caller(attr, profile.arch) for attr in attrs])
    with_false_callers = _samples_of(profile, [_may_invent_a_caller(attr, profile.arch) for attr in attrs])
    if not (len(with_dumps) or len(with_link_register) or len(with_false_callers)):
        return []
    from offperf.resolve.unwind.dumps import cleaned_chains, leaf_callers, unwind_dumps

    ways = ((unwind_dumps, with_dumps), (leaf_callers, with_link_register), (cleaned_chains, with_false_callers))
    return [find(profile, samples) for find, samples in ways if len(samples)]


def _has_dumps(attr: EventAttr) -> bool:
    return attr.has(SampleField.REGS_USER) and attr.has(SampleField.STACK_USER)


def _may_hide_a_caller(attr: EventAttr, arch: Arch) -> bool:
    has_chain_and_registers = attr.has(SampleField.CALLCHAIN) and attr.has(SampleField.REGS_USER)
    return arch is Arch.AARCH64 and has_chain_and_registers and not _has_dumps(attr)


def _may_invent_a_caller(attr: EventAttr, arch: Arch) -> bool:
    return arch is Arch.POWERPC and attr.has(SampleField.CALLCHAIN) and not _has_dumps(attr)


def _samples_of(profile: ResolvedProfile, events: list[bool]) -> I64:
    return np.flatnonzero(np.array(events)[profile.samples.event]) if any(events) else np.empty(0, np.int64)
