"""Samples that the kernel dropped, or never took."""

from collections.abc import Iterator
from contextlib import suppress

from offperf.analysis.doctor.commands import Commands
from offperf.analysis.doctor.result import Finding
from offperf.perfdata.fields import ShortData
from offperf.perfdata.findings import lost_totals
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import RecordType
from offperf.resolve.profile import ResolvedProfile


def losses(profile: ResolvedProfile, commands: Commands) -> Iterator[Finding]:
    recording, kept = profile.recording, profile.tally.total
    if lost := max(lost_totals(recording)):
        message = f"{lost} samples or other records were lost while recording, and {kept} samples were kept."
        remedy = "Record with a larger buffer, or at a lower rate."
        steps = commands.record("-m", _larger_buffer(commands))
        yield Finding("samples-lost", "", message, remedy, steps, 100 * lost / (lost + kept))
    if pauses := recording.record_counts.get(RecordType.THROTTLE):
        message = (
            f"The kernel paused sampling {pauses} times, for {_paused_ns(recording) / 1e6:.1f} ms in all, because "
            "samples came too fast. The code that ran meanwhile is undercounted."
        )
        remedy = "Record at a lower rate, or raise kernel.perf_event_max_sample_rate."
        attr = recording.events[recording.side.event[recording.side.rows_of(RecordType.THROTTLE)[0]]].attr
        rate = attr.sample_period
        slower = ("-F", str(max(rate // 4, 1))) if attr.flag("freq") else ("-c", str(4 * max(rate, 1)))
        yield Finding("throttled", "", message, remedy, commands.record(*slower))
    if not kept and RecordType.STAT not in recording.record_counts:
        message = "It has no samples."
        yield Finding("no-samples", "", message, "Record for longer, at a higher rate, or an event that occurs.")


def against_lost_records(profile: ResolvedProfile, commands: Commands) -> tuple[str, tuple[str, ...]]:
    """The remedy for what a lost record would explain. There is none if no record was lost."""
    if not max(lost_totals(profile.recording)):
        return "", ()
    return "Records were lost, so record with a larger buffer.", commands.record("-m", _larger_buffer(commands))


def _larger_buffer(commands: Commands) -> str:
    """A value for -m: four times the recorded one, and at least 16 MiB."""
    given = commands.recorded_value("-m").partition(",")[0].upper()
    units = {"B": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
    digits = given.rstrip("BKMG")
    size = int(digits) * units.get(given[-1], 4096) if digits.isdecimal() and len(digits) < 12 else 0
    return f"{max(4 * size >> 20, 16)}M"


def _paused_ns(recording: Recording) -> int:
    since: dict[int, int] = {}
    total = 0
    for _, record in recording.side_records(RecordType.THROTTLE, RecordType.UNTHROTTLE):
        with suppress(ShortData):
            time_ns, _, stream = record.reader().words(3)
            if record.type == RecordType.THROTTLE:
                since[stream] = time_ns
            else:
                total += max(time_ns - since.pop(stream, time_ns), 0)
    return total
