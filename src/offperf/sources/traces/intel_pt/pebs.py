"""The samples of an event with `aux-output`, whose PEBS records the processor writes into the trace."""

from contextlib import suppress

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import Mask
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import RecordType

_FIRST_FIXED_COUNTER, _COUNTERS_OF_A_KIND, _LATENCY_AT = 32, 8, 16
"""`payload_rest` has a bit for each general counter and then each fixed one, and above them the latency."""


class PebsEvents:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.events = [number for number, event in enumerate(recording.events) if event.attr.flag("aux_output")]
        self._counters = np.zeros(len(self.events), np.uint64)
        for row, record in recording.side_records(RecordType.AUX_OUTPUT_HW_ID):
            with suppress(ShortData, ValueError):
                is_fixed, number = divmod(record.reader().u64(), _FIRST_FIXED_COUNTER)
                if is_fixed < 2 and number < _COUNTERS_OF_A_KIND:
                    bit = np.uint64(1 << _COUNTERS_OF_A_KIND * is_fixed + number)
                    self._counters[self.events.index(recording.side.event[row])] |= bit
        attrs = (recording.events[number].attr for number in self.events)
        self._periods = np.array([1 if attr.flag("freq") else attr.sample_period for attr in attrs], np.uint64)

    def as_samples(self, batch: SampleBatch, is_pebs: Mask) -> SampleBatch:
        """A record becomes a sample of each event whose counter it names."""
        rest = batch.extra["payload_rest"]
        is_for = (rest[:, None] & self._counters != 0) | (len(self.events) == 1)
        if (is_pebs & ~is_for.any(axis=1)).any():
            message = "some PEBS records in its trace belong to no known event, and are left out"
            self._recording.diagnostics.add("trace-pebs", message, path=self._recording.path)
        rows, column = np.nonzero(np.column_stack([~is_pebs, is_for & is_pebs[:, None]]))
        batch, made = batch.take(rows), np.flatnonzero(column)
        weight = np.zeros(batch.size, np.uint64)
        weight[made] = batch.extra["payload_rest"][made] >> np.uint64(_LATENCY_AT)
        batch.event[made] = np.array(self.events, np.uint16)[column[made] - 1]
        batch.period[made] = self._periods[column[made] - 1]
        batch.extra["addr"][made] = batch.extra["payload"][made]
        return batch.with_extra(weight=weight) if self.events else batch
