"""What several checks need to know about stacks. `Shares` explains the words *case* and *by location*."""

from collections.abc import Callable

import numpy as np

from offperf.analysis.doctor.runtimes import FIRST_FRAMES
from offperf.analysis.doctor.shares import Shares
from offperf.model.columns import I32, I64, NO_ID, Mask, look_up, sorted_distinct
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


def binary_by_location(profile: ResolvedProfile, shares: Shares) -> I32:
    return shares.by_location(profile.symbols.binary_of(shares.locations), NO_ID)


def stray_addresses(profile: ResolvedProfile, shares: Shares) -> Mask:
    """By location, whether it is a user address that lies in no code."""
    binary = binary_by_location(profile, shares)
    in_user_space = profile.locations.cpu_mode == CpuMode.USER
    return np.asarray(in_user_space & ((binary < 0) | binaries_of_kind(profile, BinaryKind.ANONYMOUS)[binary]))


def reach_main(profile: ResolvedProfile, shares: Shares) -> Mask:
    """Beyond `main` there is only the C library's start-up, so such a stack lacks nothing that matters."""
    return shares.cases_with(_in_functions(profile, shares, "main".__eq__))


def cut_in_generated_code(profile: ResolvedProfile, shares: Shares) -> Mask:
    """A runtime is entered from a binary, so a stack whose last real frame is generated code is seldom whole."""
    is_stray = stray_addresses(profile, shares)
    is_generated = binaries_of_kind(profile, BinaryKind.JIT)[binary_by_location(profile, shares)]
    is_first_frame = _in_functions(profile, shares, FIRST_FRAMES.fullmatch)
    ends_there = look_up(is_generated & ~is_first_frame, shares.outermost(~is_stray), False)
    too_deep = (shares.recorded_depths() >= kernel_limits(profile, shares)) & ~shares.cases_with(is_stray)
    walked = walked_by_frame_pointers(profile, shares) & ~too_deep
    return np.asarray(ends_there & (walked | (shares.case_end == StackEnd.NO_CFI)))


def _in_functions(profile: ResolvedProfile, shares: Shares, accept: Callable[[str], object]) -> Mask:
    """By location, whether `accept` likes the name of its function."""
    symbols = profile.symbols
    functions = symbols.function_of(shares.locations)
    named = [at for at in sorted_distinct(functions).tolist() if at >= 0 and accept(symbols.functions[at].name)]
    return shares.by_location(np.isin(functions, named), False)


def _walks_frame_pointers(attr: EventAttr) -> bool:
    in_another_way = attr.has(SampleField.STACK_USER) or attr.branch_sample_type & BRANCH_CALL_STACK
    return attr.has(SampleField.CALLCHAIN) and not in_another_way and not attr.flag("exclude_callchain_user")
