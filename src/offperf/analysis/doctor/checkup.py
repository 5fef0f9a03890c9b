"""Runs every check, and ranks what they find."""

from collections.abc import Iterator

import numpy as np

from offperf.analysis.doctor.commands import Commands
from offperf.analysis.doctor.frame_pointers import missing_frame_pointers
from offperf.analysis.doctor.generated_code import callers_lost_in_generated_code, disputed_percent
from offperf.analysis.doctor.harm import judged, rank
from offperf.analysis.doctor.losses import losses
from offperf.analysis.doctor.names import (
    about,
    binary_statuses,
    kallsyms_commands,
    unnamed_code,
    without_debug_information,
)
from offperf.analysis.doctor.result import BinaryStatus, Checkup, Finding
from offperf.analysis.doctor.shared_code import shared_code
from offperf.analysis.doctor.shares import Shares
from offperf.analysis.doctor.stacks import cut_stacks
from offperf.analysis.doctor.trace_gaps import TRACE_GAPS, trace_gaps
from offperf.analysis.doctor.waiting import mostly_waiting
from offperf.model.diagnostics import Cause, Diagnostic
from offperf.model.tables import BinaryKind
from offperf.query.filters import Filters
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.choice import with_all_code

DEFAULT_PERCENT_LIMIT = 1.0

_SAID_WITH_A_SHARE = ("stack-dump-too-small", "stack-other-stack", "cfi-inexact", "unwind-unsupported")
"""When no finding has taken these up, they are about samples that the filters left out."""


def check_up(
    profile: ResolvedProfile,
    filters: Filters,
    percent_limit: float = DEFAULT_PERCENT_LIMIT,
) -> Checkup:
    """What harms less than `percent_limit` of the profile is a note rather than a problem."""
    profile = with_all_code(profile)
    shares, commands, symbols = Shares(profile, filters), Commands(profile), profile.symbols
    statuses = binary_statuses(profile, shares)
    symbols.frames_of(shares.locations, inline=True, lines=False)  # Shows up missing or damaged parts of the DWARF.
    findings = [
        *unnamed_code(profile, shares, commands),
        *cut_stacks(profile, shares, commands),
        *missing_frame_pointers(profile, shares, commands),
        *callers_lost_in_generated_code(profile, shares, commands),
        *losses(profile, commands),
        *trace_gaps(profile, filters),
        *mostly_waiting(profile, filters, commands),
        *shared_code(profile, shares, percent_limit),
    ]
    for number, status in statuses.items():
        if status.self_percent >= percent_limit and (
            found := without_debug_information(symbols.image(number), commands)
        ):
            findings.append(found._replace(percent=status.percent))
    findings += _from_diagnostics(profile, shares, statuses, findings, commands)
    return Checkup(
        path=profile.recording.path,
        samples=shares.sample_count,
        named_percent=shares.of_locations(symbols.cause_of(shares.locations) == Cause.RESOLVED).self_percent,
        binaries=sorted(statuses.values(), key=lambda status: (-status.self_percent, -status.percent, status.path)),
        findings=sorted((judged(found, percent_limit) for found in findings), key=rank),
    )


def _from_diagnostics(
    profile: ResolvedProfile,
    shares: Shares,
    statuses: dict[int, BinaryStatus],
    known: list[Finding],
    commands: Commands,
) -> list[Finding]:
    """What the readers reported on the way, each with the share of the binary whose file it is about."""
    symbols = profile.symbols
    owners: dict[str, list[int]] = {}
    for number, binary in enumerate(profile.binaries):
        for path in {binary.path, *(attempt.path for attempt in symbols.locator.search(binary).attempts)}:
            owners.setdefault(path, []).append(number)
    said = {
        (found.kind, path) for found in known for path in (profile.recording.path, *(at.path for at in found.tried))
    }
    said |= {(kind, profile.recording.path) for kind in (*_SAID_WITH_A_SHARE, TRACE_GAPS)}
    binaries = symbols.binary_of(shares.locations)

    def findings() -> Iterator[Finding]:
        for diagnostic in profile.diagnostics:
            if (diagnostic.kind, diagnostic.path) in said:
                continue
            finding, numbers = _as_finding(profile, diagnostic, commands), owners.get(diagnostic.path or "", [])
            hit = [number for number in numbers if number in statuses]
            if numbers:
                percent = (
                    statuses[hit[0]].percent if len(hit) == 1 else shares.of_locations(np.isin(binaries, hit)).percent
                )
                main = min(hit or numbers, key=lambda number: profile.binaries[number].kind is not BinaryKind.KERNEL)
                if diagnostic.kind == "jit-map-overlaps":
                    percent = disputed_percent(profile, shares, diagnostic, hit)
                finding = about(symbols.image(main), finding)._replace(percent=percent)
            yield finding

    return list(findings())


def _lacks_an_id(profile: ResolvedProfile, diagnostic: Diagnostic) -> bool:
    """Whether the file that it is about has no build id, so that perf had none to record."""
    used_files = profile.symbols.locator.used_files()
    return any(used.place.shown == diagnostic.path and not used.build_id for used in used_files)


def _as_finding(profile: ResolvedProfile, diagnostic: Diagnostic, commands: Commands) -> Finding:
    remedy, steps = diagnostic.remedy or "", tuple[str, ...]()
    if diagnostic.kind == "unverified-binary":
        if _lacks_an_id(profile, diagnostic):
            remedy = "Link it with -Wl,--build-id."
        elif commands.perf_had("--buildid-mmap") or not commands.recorded_by_perf:
            remedy = ""
        else:
            steps = commands.record("--buildid-mmap")
    elif diagnostic.kind.startswith("kallsyms-") and diagnostic.warn:
        remedy, steps = "Save the recorded machine's kallsyms again, as root.", kallsyms_commands(commands)
    subject = "" if diagnostic.path in (None, profile.recording.path) else str(diagnostic.path)
    message = diagnostic.message.rstrip(".")
    is_plain_word = message.split(" ", 1)[0].rstrip(":,").isalpha()
    message = (message[0].upper() + message[1:] if is_plain_word else message) + "."
    return Finding(diagnostic.kind, subject, message, remedy, steps, is_problem=diagnostic.warn)
