"""Hands a recording's hardware trace to the decoder of its kind."""

from collections.abc import Callable

from offperf.perfdata.aux_trace import AuxTrace, TraceKind, read_aux_trace, trace_kind
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.traces.itrace import ALL_BRANCHES, DEFAULT, Itrace

Decoder = Callable[[ResolvedProfile, AuxTrace, Itrace], ResolvedProfile]
"""Given the recorded profile, whose timeline is complete, it returns `profile.with_source(...)`."""


def _decoder(kind: int | None) -> Decoder | None:
    """Each is imported only for its own kind of trace."""
    if kind == TraceKind.ARM_SPE:
        from offperf.sources.traces.spe.source import with_spe_samples

        return with_spe_samples
    if kind == TraceKind.INTEL_PT:
        from offperf.sources.traces.intel_pt.source import with_intel_pt

        return with_intel_pt
    return None


def covering_itrace(profile: ResolvedProfile) -> Itrace:
    """What reaches all the code in the trace. An Arm SPE record then gives one sample, whatever its events."""
    is_spe = trace_kind(profile.recording) == TraceKind.ARM_SPE
    return Itrace(instructions=True, period=1) if is_spe else ALL_BRANCHES


def with_decoded_trace(profile: ResolvedProfile, event: str | None, itrace: Itrace | None) -> ResolvedProfile | None:
    """None if there is nothing to decode."""
    itrace, recording = itrace or DEFAULT, profile.recording
    if not itrace.decodes:
        return None
    kind = trace_kind(recording)
    if kind is None and itrace.text is not None:
        message = "it holds no hardware trace, so --itrace changes nothing"
        remedy = "Record one with perf record -e intel_pt// or -e arm_spe//."
        profile.diagnostics.add("no-aux-trace", message, path=recording.path, remedy=remedy)
    if (decode := _decoder(kind)) is None:
        return None
    if kind == TraceKind.ARM_SPE:
        itrace = itrace._replace(event=event)
    elif itrace == DEFAULT and event and event.partition(":")[0] == "branches":
        itrace = ALL_BRANCHES
    if itrace not in profile.derived:
        recording.stream.can_read_again()
        profile.derived[itrace] = decode(profile, read_aux_trace(recording, profile.chunks()), itrace)
    return profile.derived[itrace]
