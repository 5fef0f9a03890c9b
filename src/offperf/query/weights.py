"""Weighs samples by a field of their tracepoint, such as the size given to an allocator."""

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import rows_by_id
from offperf.model.errors import UsageError, unknown_name
from offperf.model.strings import Strings
from offperf.perfdata.attr import SampleField
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.tracepoints import trace_format


class FieldWeights:
    """The samples of events that lack the field are left out, and a negative value weighs nothing."""

    def __init__(self, profile: ResolvedProfile, field: str) -> None:
        self._profile = profile
        self._field = field
        events = profile.recording.events
        formats = {
            number: layout
            for number, event in enumerate(events)
            if event.attr.has(SampleField.RAW) and (layout := trace_format(profile, number))
        }
        if not formats:
            remedy = "Record a tracepoint or a probe, as in -e kmem:kmalloc."
            raise UsageError(
                "--weight names a tracepoint's field, and it holds none", path=profile.recording.path, remedy=remedy
            )
        self._formats = {number: layout for number, layout in formats.items() if field in layout.fields}
        if not self._formats:
            raise unknown_name("field", field, {name for layout in formats.values() for name in layout.fields})

    def applied_to(self, batch: SampleBatch) -> SampleBatch:
        batch = batch.take(np.isin(batch.event, list(self._formats)))
        fields, period = self._profile.fields(batch), np.zeros(batch.size, np.uint64)
        for event, rows in rows_by_id(batch.event):
            values = self._formats[event].column(self._field, fields.data, *(column[rows] for column in fields.raw))
            if isinstance(values, Strings) or values.ndim > 1:
                raise UsageError(f"the field '{self._field}' is not a number", remedy="Give --weight one that is.")
            period[rows] = np.maximum(values, 0)
        return batch._replace(period=period)
