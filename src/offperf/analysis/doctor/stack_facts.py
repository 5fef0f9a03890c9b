"""What several checks need to know about stacks. `Shares` explains the words *case* and *entry*."""

import numpy as np

from offperf.analysis.doctor.shares import Shares
from offperf.model.columns import I64, NO_ID, Mask
from offperf.model.diagnostics import StackEnd
from offperf.model.tables import BinaryKind, CpuMode
from offperf.perfdata.attr import BRANCH_CALL_STACK, EventAttr, SampleField
from offperf.resolve.profile import ResolvedProfile

USUAL_KERNEL_LIMIT = 127


def binaries_of_kind(profile: ResolvedProfile, *kinds: BinaryKind) -> Mask:
    """For each binary, whether it is of such a kind. An extra False at the end answers for the id -1."""
    return np.array([binary.kind in kinds for binary in profile.binaries] + [False])


def walked_by_frame_pointers(profile: ResolvedProfile, shares: Shares) -> Mask:
    return np.array([_walks_frame_pointers(event.attr) for event in profile.recording.events])[shares.case_event]


def kernel_limits(profile: ResolvedProfile, shares: Shares) -> I64:
    """How many frames the kernel's walk could give."""
    limits = [event.attr.sample_max_stack or USUAL_KERNEL_LIMIT for event in profile.recording.events]
    return np.array(limits, np.int64)[shares.case_event]


def stray_entries(profile: ResolvedProfile, shares: Shares) -> Mask:
    """For each entry, whether it is a user address that lies in no code."""
    binary = profile.symbols.binary_of(shares.entry_location)
    in_user_space = profile.locations.cpu_mode[shares.entry_location] == CpuMode.USER
    return np.asarray(in_user_space & ((binary < 0) | binaries_of_kind(profile, BinaryKind.ANONYMOUS)[binary]))


def reach_main(profile: ResolvedProfile, shares: Shares) -> Mask:
    """Beyond `main` there is only the C library's start-up, so such a stack lacks nothing that matters."""
    symbols = profile.symbols
    functions = np.unique(symbols.function_of(shares.locations)).tolist()
    mains = [at for at in functions if at >= 0 and symbols.functions[at].name == "main"]
    return shares.cases_with(np.isin(symbols.function_of(shares.entry_location), mains))


def cut_in_generated_code(profile: ResolvedProfile, shares: Shares) -> Mask:
    """Every runtime is entered from a binary, so a stack whose last real frame is generated code is not whole."""
    is_stray = stray_entries(profile, shares)
    real = np.flatnonzero(~is_stray)
    last = real[np.flatnonzero(np.diff(shares.entry_case[real], append=NO_ID))]
    ends_there = np.zeros(len(shares.case_end), bool)
    is_generated = binaries_of_kind(profile, BinaryKind.JIT)
    ends_there[shares.entry_case[last]] = is_generated[profile.symbols.binary_of(shares.entry_location[last])]
    too_deep = (shares.recorded_depths() >= kernel_limits(profile, shares)) & ~shares.cases_with(is_stray)
    walked = walked_by_frame_pointers(profile, shares) & ~too_deep
    return np.asarray(ends_there & (walked | (shares.case_end == StackEnd.NO_CFI)))


def _walks_frame_pointers(attr: EventAttr) -> bool:
    in_another_way = attr.has(SampleField.STACK_USER) or attr.branch_sample_type & BRANCH_CALL_STACK
    return attr.has(SampleField.CALLCHAIN) and not in_another_way and not attr.flag("exclude_callchain_user")
