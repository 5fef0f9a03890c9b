"""Why stacks end early."""

import re
from collections.abc import Iterator

import numpy as np

from offperf.analysis.doctor.commands import Commands
from offperf.analysis.doctor.names import about
from offperf.analysis.doctor.result import Finding
from offperf.analysis.doctor.shares import Shares
from offperf.model.columns import NO_ID, group_rows
from offperf.model.diagnostics import StackEnd
from offperf.resolve.profile import ResolvedProfile

_USUAL_KERNEL_LIMIT = 127
_TOLD_BY_THE_UNWINDER = {
    StackEnd.DUMP_TOO_SMALL: "stack-dump-too-small",
    StackEnd.BAD_CFI: "cfi-inexact",
    StackEnd.UNSUPPORTED_ARCH: "unwind-unsupported",
}
_IN_A_BINARY = {
    StackEnd.BINARY_MISSING: (
        "Stacks end in it, because unwinding needs the file that ran; a debug file is not enough.",
        "Copy it from the recorded machine. A stripped copy will do.",
    ),
    StackEnd.NO_CFI: (
        "Stacks end in it, because that code has neither call frame information nor a frame pointer.",
        "Build it with -fasynchronous-unwind-tables, or supply its debug file.",
    ),
}
_ELSEWHERE = {
    StackEnd.NO_MAPPING: (
        "Stacks end at a caller that is in no mapping.",
        "If records were lost, record with a larger buffer (-m).",
    ),
    StackEnd.DEPTH_LIMIT: ("Stacks are deeper than the unwinder follows, so they lack their outer frames.", ""),
    StackEnd.BAD_CHAIN: ("Some recorded call chains are damaged, and are left out.", "Copy the recording again."),
    StackEnd.DEFERRED_PART_MISSING: (
        "Stacks lack their user frames, which the kernel was to send later.",
        "If records were lost, record with a larger buffer (-m).",
    ),
}


def cut_stacks(profile: ResolvedProfile, shares: Shares, commands: Commands) -> Iterator[Finding]:
    ends, symbols = shares.case_end, profile.symbols
    binaries = np.where(np.isin(ends, list(_IN_A_BINARY)), symbols.binary_of(shares.outermost_locations()), NO_ID)
    groups = group_rows(ends, binaries)
    percents = np.bincount(groups.of_row, shares.case_percent).tolist()
    for row, percent in zip(groups.first_row.tolist(), percents, strict=True):
        end, binary = StackEnd(ends[row]), int(binaries[row])
        kind = "stack-" + end.name.lower().replace("_", "-")
        if end in _TOLD_BY_THE_UNWINDER:
            yield from (found._replace(percent=percent) for found in _from_the_unwinder(profile, end, commands))
        elif end in _IN_A_BINARY and binary >= 0:
            image = symbols.image(binary)
            can_fetch = end is StackEnd.BINARY_MISSING and image.binary.path.startswith("/")
            steps = commands.fetch(image.binary.path) if can_fetch else ()
            yield about(image, Finding(kind, "", *_IN_A_BINARY[end], steps, percent))
        elif end not in (StackEnd.COMPLETE, StackEnd.NO_USER_STATE):
            yield Finding(kind, "", *_ELSEWHERE.get(end, _ELSEWHERE[StackEnd.NO_MAPPING]), percent=percent)
    yield from _at_the_kernels_limit(profile, shares, commands)


def _from_the_unwinder(profile: ResolvedProfile, end: StackEnd, commands: Commands) -> Iterator[Finding]:
    for found in profile.diagnostics:
        if found.kind == _TOLD_BY_THE_UNWINDER[end]:
            remedy = found.remedy or ""
            steps = [commands.record("--call-graph", mode) for mode in re.findall(r"--call-graph ([\w,]+)", remedy)]
            yield Finding(found.kind, "", f"{found.message}.", remedy, tuple(steps))


def _at_the_kernels_limit(profile: ResolvedProfile, shares: Shares, commands: Commands) -> Iterator[Finding]:
    limits = np.array([event.attr.sample_max_stack or _USUAL_KERNEL_LIMIT for event in profile.recording.events])
    full = shares.recorded_depths() == limits[shares.case_event]
    if full.any():
        limit = int(limits[shares.case_event[full]].max())
        message = f"Stacks reach the kernel's limit of {limit} frames, so they lack their outer frames."
        remedy = "Raise the limit, and record again."
        steps = (commands.on_the_machine(f"sudo sysctl kernel.perf_event_max_stack={4 * limit}"),)
        yield Finding("stack-kernel-limit", "", message, remedy, steps, float(shares.case_percent[full].sum()))
