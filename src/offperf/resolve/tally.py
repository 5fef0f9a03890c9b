"""Where a source's samples fell, whatever a view made of them."""

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, U64, add_by_id


class Tally:
    def __init__(self, event_count: int) -> None:
        self.total = 0
        self.is_complete = False
        self.time_range = (0, 0)
        self.at_location: U64 = np.zeros(0, np.uint64)
        """It may be shorter or longer than the table of locations."""
        self.samples_of_event: U64 = np.zeros(event_count, np.uint64)
        self.period_of_event: U64 = np.zeros(event_count, np.uint64)

    @property
    def locations(self) -> I32:
        """Those that have samples."""
        return np.flatnonzero(self.at_location).astype(np.int32)

    def add(self, batch: SampleBatch, location_count: int) -> None:
        if not batch.size:
            return
        first, last = int(batch.time_ns.min()), int(batch.time_ns.max())
        self.time_range = (min(first, self.time_range[0]) if self.total else first, max(last, self.time_range[1]))
        count = int(batch.count.sum()) if batch.count.strides[0] else batch.size
        self.total += count
        if location_count > len(self.at_location):
            self.at_location = np.append(self.at_location, np.zeros(location_count, np.uint64))
        add_by_id(self.at_location, batch.location, batch.count)
        if len(self.samples_of_event) == 1:
            self.samples_of_event += np.uint64(count)
            self.period_of_event += batch.period.sum()
        else:
            events = batch.event.astype(np.int32)
            add_by_id(self.samples_of_event, events, batch.count)
            add_by_id(self.period_of_event, events, batch.period)
