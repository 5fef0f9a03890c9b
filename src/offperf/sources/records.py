"""The samples that are records of the file."""

from collections.abc import Iterator

from offperf import _native
from offperf.model.batch import SampleBatch
from offperf.perfdata.chunks import Chunk
from offperf.perfdata.records import RecordType
from offperf.perfdata.side_records import SideRecords
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.unwind.cut_stacks import CutStacks
from offperf.sources.bpf_waits import BpfWaits


def recorded_samples(profile: ResolvedProfile, stacks: bool) -> Iterator[SampleBatch]:
    return (batch for _, batch in chunks_with_samples(profile, stacks))


def chunks_with_samples(profile: ResolvedProfile, stacks: bool) -> Iterator[tuple[Chunk, SampleBatch]]:
    recording, timeline = profile.recording, profile.timeline
    cut = CutStacks(recording)
    # The user part of a chain may come any time after its sample, so those parts are gathered in a pass of their own.
    defers = stacks and any(event.attr.flag("defer_callchain") for event in recording.events)
    deferred = _deferred_chains(recording.side if defers else recording.stream.side_band.kept())
    bpf_waits = BpfWaits(profile) if any(event.is_bpf_wait for event in recording.events) else None
    for chunk in profile.chunks():
        columns = chunk.samples
        epoch = timeline.epochs_of_samples(chunk.first_sample, chunk.size)
        batch = SampleBatch.of(
            chunk.size,
            chunk.first_sample,
            **{name: columns[name] for name in ("time_ns", "period", "event", "misc", "cpu")},
            thread=timeline.names.threads_at(columns["pid"], columns["tid"], epoch),
            location=profile.locate_at(epoch, columns["pid"], columns["ip"], columns["misc"]),
            epoch=epoch,
            extra={"record_offset": columns["record_offset"]},
            records=chunk.buffer,
            side=chunk.side,
            is_followed_by_pause=chunk.is_followed_by_pause,
        )
        if stacks:
            if not defers and RecordType.CALLCHAIN_DEFERRED in recording.stream.side_band.counts:
                defers, deferred = recording.stream.can_read_again(), _deferred_chains(recording.side)
            stack, end = profile.recorded_stacks(batch, deferred, cut)
            batch = batch._replace(stack=stack).with_extra(stack_end=end)
        yield chunk, bpf_waits.mended(batch, stacks=stacks) if bpf_waits else batch
    cut.report()


def _deferred_chains(side: SideRecords) -> _native.DeferredChains:
    return _native.DeferredChains(side.buffer.parser, side.record_offset[side.rows_of(RecordType.CALLCHAIN_DEFERRED)])
