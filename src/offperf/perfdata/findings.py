"""Tells the user what a scan of the records had to skip, and what the recorder lost."""

from contextlib import suppress

from offperf.perfdata.attr import KNOWN_ATTR_SIZE
from offperf.perfdata.container import COPY_AGAIN
from offperf.perfdata.features import Feature, MobileFeature
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import MISC_LOST_TO_BPF, RecordType, SimpleperfRecord, parse_lost_count

_AUX_TRACE_KINDS = {1: "Intel PT", 2: "Intel BTS", 3: "CoreSight", 4: "Arm SPE", 5: "s390 CPUM-SF", 6: "HiSilicon PTT"}
_DECODED_KINDS = ("Intel PT", "Arm SPE")


def lost_totals(recording: Recording) -> tuple[int, int]:
    """How many records the kernel dropped for want of buffer space, and how many samples it says were lost."""
    return _dropped(recording, RecordType.LOST), _dropped(recording, RecordType.LOST_SAMPLES)


def _dropped(recording: Recording, kind: RecordType, *, by_filter: bool = False) -> int:
    """`perf record --filter` reports the samples that it rejects in the records that also report losses."""
    total = 0
    for _, record in recording.side_records(kind):
        with suppress(ShortData):
            if by_filter == (kind == RecordType.LOST_SAMPLES and bool(record.misc & MISC_LOST_TO_BPF)):
                total += parse_lost_count(record)
    return total


def note_record_findings(recording: Recording, scan: dict[str, int]) -> None:
    _note_damage(recording, scan)
    _note_unknown_records(recording)
    _note_aux_trace(recording)
    if lost := max(lost_totals(recording)):
        remedy = "Record with a larger buffer (-m) or a lower rate (-F)."
        message = f"{lost} samples or other records were lost while recording"
        recording.diagnostics.add("samples-lost", message, path=recording.path, remedy=remedy)
    if filtered := _dropped(recording, RecordType.LOST_SAMPLES, by_filter=True):
        message = f"{filtered} samples were left out by perf record --filter"
        recording.diagnostics.add("samples-filtered", message, path=recording.path, warn=False)
    if RecordType.STAT in recording.record_counts:
        message = "it was written by perf stat record, and holds counts instead of samples"
        remedy = "offperf report prints the counts. For a profile, use perf record."
        recording.diagnostics.add("counts-only", message, path=recording.path, remedy=remedy)
    if late := scan["late_records"]:
        message = f"{late} records were written too late to be put in time order"
        recording.diagnostics.add("records-late", message, path=recording.path, warn=False)


def _note_damage(recording: Recording, scan: dict[str, int]) -> None:
    add, path = recording.diagnostics.add, recording.path
    already_cut = any(found.kind in ("recording-cut", "recording-unfinished") for found in recording.diagnostics)
    if (size := scan["cut_bytes"]) and not already_cut:
        message = f"it ends within a record: the last {size} bytes are left out, and whatever followed is missing"
        add("recording-cut", message, path=path, remedy=COPY_AGAIN)
    if size := scan["damaged_bytes"]:
        message = f"{size} bytes are not records and were skipped, the first at offset {scan['first_damaged_at']:#x}"
        add("recording-damaged", message, path=path, remedy=COPY_AGAIN)
    if count := scan["malformed_records"]:
        message = (
            f"{count} records do not fit their event and were skipped, the first at {scan['first_malformed_at']:#x}"
        )
        add("records-malformed", message, path=path, remedy=COPY_AGAIN)
    if count := scan["unknown_ids"]:
        add("records-malformed", f"{count} samples belong to no recorded event and were skipped", path=path)


def _note_unknown_records(recording: Recording) -> None:
    add, path = recording.diagnostics.add, recording.path
    known = {*RecordType, *SimpleperfRecord}
    if unknown := {kind: n for kind, n in recording.record_counts.items() if kind not in known}:
        kinds = ", ".join(map(str, list(unknown)[:8]))
        add("records-unknown", f"skipped {sum(unknown.values())} records of unknown type {kinds}", path=path)


def note_header_findings(recording: Recording) -> None:
    add, path = recording.diagnostics.add, recording.path
    if features := sorted(set(recording.features.raw) - {*Feature, *MobileFeature}):
        numbers = ", ".join(map(str, features))
        add("features-unknown", f"skipped {len(features)} unknown header sections: {numbers}", path=path, warn=False)
    if longer := sum(event.attr.size > KNOWN_ATTR_SIZE for event in recording.events):
        add("attrs-longer", f"skipped the newest settings of {longer} events", path=path, warn=False)


def _note_aux_trace(recording: Recording) -> None:
    if RecordType.AUXTRACE not in recording.record_counts:
        return
    kind = "hardware"
    for _, record in recording.side_records(RecordType.AUXTRACE_INFO):
        with suppress(ShortData):
            kind = _AUX_TRACE_KINDS.get(record.reader().u32(), kind)
    if kind in _DECODED_KINDS:
        return
    recording.diagnostics.add(
        "aux-trace",
        f"its {kind} trace is not decoded; only the ordinary samples are read",
        path=recording.path,
        remedy="Turn the trace into samples first with perf inject --itrace.",
    )
