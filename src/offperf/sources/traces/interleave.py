"""Puts the samples decoded from a trace in time order with the recording's own samples and side records.

A batch that may hold both kinds of sample has the extra column `is_decoded`. Its decoded rows have their fields in
extra columns, and their `record_offset` leads to a record that is only there to be ignored.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import U64
from offperf.perfdata.records import RecordType
from offperf.perfdata.side_records import SideRecords
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.records import recorded_samples

_AFTER_ALL = np.uint64(2**64 - 1)


class _Recorded(NamedTuple):
    """Some of a chunk. The times are made to ascend, since not every record has one."""

    samples: SampleBatch
    sample_times: U64
    side: SideRecords
    side_times: U64
    any_record: int

    @classmethod
    def of(cls, batch: SampleBatch) -> "_Recorded":
        side: SideRecords = batch.side
        sample_times = np.maximum.accumulate(batch.time_ns)
        after = np.append(np.uint64(0), sample_times)[np.searchsorted(batch.number, side.position)]
        side_times = np.maximum.accumulate(np.maximum(np.where(side.time_ns == _AFTER_ALL, after, side.time_ns), after))
        any_record = side.record_offset[0] if side.size else batch.extra["record_offset"][0]
        return cls(batch, sample_times, side, side_times, int(any_record))

    @property
    def last_ns(self) -> np.uint64:
        return np.uint64(max(self.sample_times[-1:].max(initial=0), self.side_times[-1:].max(initial=0)))

    def split(self, time_ns: np.uint64) -> tuple["_Recorded", "_Recorded"]:
        """Those up to that time, and the rest."""
        samples, side = (
            int(np.searchsorted(times, time_ns, "right")) for times in (self.sample_times, self.side_times)
        )
        return self._take(slice(samples), slice(side)), self._take(slice(samples, None), slice(side, None))

    def _take(self, samples: slice, side: slice) -> "_Recorded":
        own = self.samples.take(samples), self.sample_times[samples], self.side.take(side), self.side_times[side]
        return _Recorded(*own, self.any_record)


def among_records(profile: ResolvedProfile, decoded: Iterable[SampleBatch], stacks: bool) -> Iterator[SampleBatch]:
    """A source. `decoded` is in time order, and all its batches have the same extra columns.

    A decoded sample comes after the records of its own time. The samples are numbered here.
    """
    mixes, count = RecordType.SAMPLE in profile.recording.record_counts, 0
    recorded = recorded_samples(profile.recorded, stacks and profile.recorded.has_stacks)
    chunks = (_Recorded.of(batch) for batch in recorded if batch.size or batch.side.size)
    for own, made in _side_by_side(chunks, (batch for batch in decoded if batch.size)):
        times = np.maximum.accumulate(made.time_ns)
        position = count + np.searchsorted(times, own.side_times)
        if mixes:
            position += np.searchsorted(own.samples.number, own.side.position)
            made = _mixed(own, made, times)
        yield made._replace(number=np.arange(count, count + made.size), side=own.side._replace(position=position))
        count += made.size


def _side_by_side(
    chunks: Iterator[_Recorded], decoded: Iterator[SampleBatch]
) -> Iterator[tuple[_Recorded, SampleBatch]]:
    """Cuts both so that each pair comes wholly before the next. There is a chunk, since a trace has side records."""
    own, batch = next(chunks), SampleBatch.of(0)
    for batch in decoded:
        times = np.maximum.accumulate(batch.time_ns)
        while own.last_ns <= times[-1] and (following := next(chunks, None)):
            before = int(np.searchsorted(times, own.last_ns))
            yield own, batch.take(slice(before))
            own, batch, times = following, batch.take(slice(before, None)), times[before:]
        earlier, own = own.split(times[-1])
        yield earlier, batch
    for rest in chain([own], chunks):
        yield rest, batch.take(slice(0))


def _mixed(own: _Recorded, made: SampleBatch, made_times: U64) -> SampleBatch:
    samples = own.samples
    made = made.with_extra(is_decoded=np.ones(made.size, bool), record_offset=np.full(made.size, own.any_record, "u8"))
    types = {name: column.dtype for name, column in {**samples.extra, **made.extra}.items()}
    parts = [
        part._replace(
            records=None, extra={name: np.zeros(part.size, kind) for name, kind in types.items()} | {**part.extra}
        )
        for part in (samples, made)
    ]
    order = np.argsort(np.append(own.sample_times, made_times), kind="stable")
    return SampleBatch.joined(parts).take(order)._replace(records=samples.records)
