"""Tells the user what an SPE trace lacks, and what of `--itrace` it cannot answer."""

import re

import numpy as np

from offperf.model.columns import I32
from offperf.perfdata.aux_trace import AuxFlag, AuxTrace
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.traces.itrace import Itrace
from offperf.sources.traces.spe.data_source import knows_codes_of
from offperf.sources.traces.spe.records import Losses, Part, Records, has_part

_NOT_IN_THE_TRACE = {
    "y": "cycles",
    "x": "transactions",
    "w": "ptwrites",
    "p": "power",
    "o": "aux_output",
    "I": "interrupts",
    "d": "log",
    "g": "stack_depth",
    "G": "recorded_stack_depth",
    "L": "recorded_last_branches",
    "q": "quick",
    "A": "approximate_ipc",
    "T": "timestamps_are_kernel_time",
}


def note_request(profile: ResolvedProfile, itrace: Itrace) -> None:
    if itrace.text is None:
        return
    add, path = profile.diagnostics.add, profile.recording.path
    if letters := [letter for letter, field in _NOT_IN_THE_TRACE.items() if getattr(itrace, field)]:
        message = f"an Arm SPE trace gives nothing for {', '.join(letters)} in --itrace"
        add("itrace-unanswered", message, path=path, remedy="It has f, m, t, a, M, b, c, r, i and l.")
    if itrace.instructions and itrace.period_unit != "instructions" and re.search("i[ ,]*[1-9]", itrace.text):
        message = "Arm SPE samples by count and not by time, so every record is an instructions sample"
        add("itrace-unanswered", message, path=path, remedy="For every 100th, write --itrace=i100i.")


def note_recording(profile: ResolvedProfile, trace: AuxTrace) -> None:
    add, path, flags = profile.diagnostics.add, profile.recording.path, trace.aux_records["flags"]
    if count := np.count_nonzero(flags & np.uint64(AuxFlag.TRUNCATED)):
        message = f"the trace buffer ran full {count} times, and records were lost"
        add("trace-lost", message, path=path, remedy="Record with a larger AUX buffer (-m ,SIZE) or period (-c).")
    if count := np.count_nonzero(flags & np.uint64(AuxFlag.COLLISION)):
        message = f"in {count} of {len(flags)} stretches of the trace, samples were dropped while another was under way"
        add("trace-collisions", message, path=path, remedy="Record with a larger period (-c).")


def note_records(profile: ResolvedProfile, records: Records, tids: I32, model: int, *, timed: bool) -> None:
    add, path = profile.diagnostics.add, profile.recording.path
    if not timed:
        message = "the trace is read without times, so a record gets the mappings of when its buffer was handed over"
        add("trace-timeless", message, path=path, remedy="Record with arm_spe/ts_enable=1/ for exact ones.", warn=False)
    if (tids == -1).any():
        message = "nothing in it says which thread some of the trace's records are of"
        add("trace-threads-unknown", message, path=path, remedy="Record as root, or with --switch-events.")
    if not knows_codes_of(model) and has_part(records, Part.SOURCE).any():
        message = (
            f"the data source codes of processor {model:#x} are not known, so memory levels come from cache events"
        )
        add("data-source-unknown", message, path=path, warn=False)


def note_losses(profile: ResolvedProfile, losses: Losses) -> None:
    add, path = profile.diagnostics.add, profile.recording.path
    if losses.damaged_bytes:
        message = f"{losses.damaged_bytes} bytes of the trace belong to no whole record and were skipped"
        add("trace-damaged", message, path=path, remedy="Unless it is a snapshot, copy the file again.")
    if losses.cut_records:
        add("trace-cut", f"{losses.cut_records} records of the trace are cut short and were skipped", path=path)
