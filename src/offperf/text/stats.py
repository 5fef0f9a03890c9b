"""`report --stats`: how many records there are of each type, and how many samples of each event."""

from collections import Counter
from contextlib import suppress

from offperf.model.columns import U64
from offperf.model.escaping import one_line
from offperf.perfdata.features import Feature
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import MISC_LOST_TO_BPF, RecordType, parse_lost_count, record_name


def _record_counts(recording: Recording, skip_empty: bool) -> str:
    total = sum(recording.record_counts.values())
    counts = recording.record_counts if skip_empty else dict.fromkeys(map(int, RecordType), 0) | recording.record_counts
    aside = " (excludes AUX area (e.g. instruction trace) decoded / synthesized events)"
    lines = ["", f"Aggregated stats:{aside if Feature.AUXTRACE in recording.features else ''}", _line("TOTAL", total)]
    for kind, count in sorted(counts.items()):
        lines.append(f"{_line(record_name(kind), count)}  ({100 * count / max(total, 1):4.1f}%)")
    return "\n".join(lines) + "\n"


def stats_text(recording: Recording, samples_of_event: U64, *, skip_empty: bool = True) -> str:
    samples = samples_of_event.tolist()
    lost: Counter[tuple[int, bool]] = Counter()
    for row, record in recording.side_records(RecordType.LOST_SAMPLES):
        with suppress(ShortData):
            lost[int(recording.side.event[row]), bool(record.misc & MISC_LOST_TO_BPF)] += parse_lost_count(record)

    lines = []
    for index, event in enumerate(recording.events):
        counts = {"SAMPLE": samples[index], "LOST_SAMPLES": lost[index, False], "LOST_SAMPLES (BPF)": lost[index, True]}
        if any(counts.values()) or not skip_empty:
            lines += [
                f"{one_line(event.name)} stats:",
                *(_line(name, count) for name, count in counts.items() if count),
            ]
    return _record_counts(recording, skip_empty) + "".join(f"{line}\n" for line in lines)


def _line(name: str, count: int) -> str:
    return f"{name:>20} events: {count:10}"
