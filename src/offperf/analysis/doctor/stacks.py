"""Why stacks end early."""

import re
from collections.abc import Iterator

import numpy as np

from offperf.analysis.doctor.commands import Commands
from offperf.analysis.doctor.harm import is_c_library
from offperf.analysis.doctor.losses import against_lost_records
from offperf.analysis.doctor.names import about
from offperf.analysis.doctor.result import Finding
from offperf.analysis.doctor.shares import Shares
from offperf.analysis.doctor.stack_facts import (
    USUAL_KERNEL_LIMIT,
    cut_in_generated_code,
    kernel_limits,
    reach_main,
    stray_addresses,
)
from offperf.model.columns import NO_ID, Mask, group_rows
from offperf.model.diagnostics import StackEnd
from offperf.resolve.images import Image
from offperf.resolve.profile import ResolvedProfile

_TOLD_BY_THE_UNWINDER = {
    StackEnd.DUMP_TOO_SMALL: "stack-dump-too-small",
    StackEnd.OTHER_STACK: "stack-other-stack",
    StackEnd.BAD_CFI: "cfi-inexact",
    StackEnd.UNSUPPORTED_ARCH: "unwind-unsupported",
}
_ADVISED_MODE = re.compile(r"--call-graph (\w+(?:,\d+)?)")
_IN_A_BINARY = (StackEnd.BINARY_MISSING, StackEnd.NO_CFI)
_AFTER_LOST_RECORDS = {
    StackEnd.NO_MAPPING: "Stacks end at a caller that is in no mapping.",
    StackEnd.DEFERRED_PART_MISSING: "Stacks lack their user frames, which the kernel was to send later.",
}
_ELSEWHERE = {
    StackEnd.DEPTH_LIMIT: ("Stacks are deeper than the unwinder follows, so they lack their outer frames.", ""),
    StackEnd.BAD_CHAIN: (
        "Some call chains are left out, because they hold a word that is neither an address nor a known marker. "
        "The kernel can read such a word in code without frame pointers.",
        "",
    ),
}


def cut_stacks(profile: ResolvedProfile, shares: Shares, commands: Commands) -> Iterator[Finding]:
    # Generated code has a check of its own, which knows the runtime's remedy.
    ends = np.where(cut_in_generated_code(profile, shares), np.uint8(StackEnd.COMPLETE), shares.case_end)
    binaries = np.where(np.isin(ends, _IN_A_BINARY), profile.symbols.binary_of(shares.outermost_locations()), NO_ID)
    groups = group_rows(ends, binaries)
    lacks_callers = ~reach_main(profile, shares)
    for group, row in enumerate(groups.first_row.tolist()):
        for finding in _about_an_end(profile, StackEnd(ends[row]), int(binaries[row]), commands):
            yield _with_shares(finding, shares, groups.of_row == group, lacks_callers)
    # A walk that has strayed may go round in circles, and then no limit is high enough.
    limits = kernel_limits(profile, shares)
    full = (shares.recorded_depths() == limits) & ~shares.cases_with(stray_addresses(profile, shares))
    if full.any():
        yield _with_shares(_at_the_kernels_limit(int(limits[full].max()), commands), shares, full, lacks_callers)


def _with_shares(finding: Finding, shares: Shares, cases: Mask, lacks_callers: Mask) -> Finding:
    percent, harm = (float(shares.case_percent[chosen].sum()) for chosen in (cases, cases & lacks_callers))
    return finding._replace(percent=percent, harm=harm)


def _about_an_end(profile: ResolvedProfile, end: StackEnd, binary: int, commands: Commands) -> Iterator[Finding]:
    kind = "stack-" + end.name.lower().replace("_", "-")
    if end in _TOLD_BY_THE_UNWINDER:
        for found in profile.diagnostics:
            if found.kind == _TOLD_BY_THE_UNWINDER[end]:
                remedy = found.remedy or ""
                steps = [step for it in _ADVISED_MODE.findall(remedy) for step in commands.record("--call-graph", it)]
                yield Finding(found.kind, "", f"{found.message}.", remedy, tuple(steps))
    elif binary >= 0:
        image = profile.symbols.image(binary)
        yield about(image, _without_cfi(image) if end is StackEnd.NO_CFI else _without_the_file(image, commands))
    elif end in _ELSEWHERE:
        yield Finding(kind, "", *_ELSEWHERE[end])
    elif end not in (StackEnd.COMPLETE, StackEnd.NO_USER_STATE):
        message = _AFTER_LOST_RECORDS.get(end, _AFTER_LOST_RECORDS[StackEnd.NO_MAPPING])
        yield Finding(kind, "", message, *against_lost_records(profile, commands))


def _without_the_file(image: Image, commands: Commands) -> Finding:
    message = "Stacks end in it, because unwinding needs the file that ran; a debug file is not enough."
    if not image.binary.path.startswith("/"):
        return Finding("stack-binary-missing", "", message, *commands.pack_there())
    remedy = "Copy it from the recorded machine. A stripped copy will do."
    return Finding("stack-binary-missing", "", message, remedy, commands.fetch(image.binary.path))


def _without_cfi(image: Image) -> Finding:
    if image.runtime_elf is None:
        return Finding("stack-no-cfi", "", "Stacks end at an address in this memory, which holds no known code.")
    message = "Stacks end in it, because that code has neither call frame information nor a frame pointer."
    rebuild = "Build it with -fasynchronous-unwind-tables, and give its assembly .cfi directives."
    ways = [
        "" if is_c_library(image.binary.name) else rebuild,
        "" if image.debug_elf else "Its debug file may have the information.",
    ]
    return Finding("stack-no-cfi", "", message, " ".join(filter(None, ways)))


def _at_the_kernels_limit(limit: int, commands: Commands) -> Finding:
    message = f"Stacks reach the kernel's limit of {limit} frames, so they lack their outer frames."
    wanted = max(4 * limit, USUAL_KERNEL_LIMIT)
    steps = []
    if wanted > USUAL_KERNEL_LIMIT:
        steps.append(commands.on_the_machine(f"sudo sysctl kernel.perf_event_max_stack={wanted}"))
    if commands.recorded_value("--call-graph").startswith("fp,"):
        steps += commands.record("--call-graph", f"fp,{wanted}")
    return Finding("stack-kernel-limit", "", message, "Raise the limit, and record again.", tuple(steps))
