"""The table `spans` of `Profile.to_arrow`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from offperf.analysis.spans.lock_callers import stacks_from_callers
from offperf.analysis.spans.reading import chosen_kinds, span_batches
from offperf.api.name_columns import function_names
from offperf.export.arrow import Dictionary, null_if, pa, sample_batch
from offperf.model.batch import SampleBatch
from offperf.model.columns import look_up
from offperf.model.errors import UsageError
from offperf.model.strings import valid_text
from offperf.query.names import by_name
from offperf.query.query import Query
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.spans.pairing import Pairer, Seen, SpanNames

_KINDS_WITH_A_SUBJECT = ("lock", "block")


def span_record_batches(profile: ResolvedProfile, query: Query, pairs: Sequence[str]) -> Iterator[Any]:
    """There is always one, so that there is a schema."""
    if query.event or query.weight:
        raise UsageError("spans take no event or weight", remedy="Choose among them by the columns kind and name.")
    names, shaper, is_first = SpanNames(), StackShaper(profile, query), True
    for spans in span_batches(profile, query, chosen_kinds(profile, (), pairs), names, stacks=True):
        is_first = False
        yield _record_batch(profile, shaper, spans, names)
    if is_first:
        yield _record_batch(profile, shaper, Pairer().finish(), names)


def _record_batch(profile: ResolvedProfile, shaper: StackShaper, spans: SampleBatch, names: SpanNames) -> Any:
    name, seen = spans.extra["name"], spans.extra["seen"]
    samples = sample_batch(by_name(profile, shaper.shape(spans)))
    sites = look_up(profile.stacks.frame, stacks_from_callers(profile, spans, names))
    callers = np.full(spans.size, -1, np.int32)
    callers[sites >= 0] = profile.symbols.function_of(sites[sites >= 0])
    has_subject = np.array([row.kind in _KINDS_WITH_A_SUBJECT for row in names.rows], bool)[name]
    time_ns, length_ns = spans.time_ns.view(np.int64), spans.period.view(np.int64)
    return pa.record_batch(
        {
            "kind": Dictionary([row.kind for row in names.rows]).at(name),
            "name": Dictionary([valid_text(row.name) for row in names.rows]).at(name),
            "start": pa.array(time_ns, mask=seen == Seen.ONLY_END),
            "end": pa.array(time_ns + length_ns, mask=seen == Seen.ONLY_START),
            "duration": pa.array(length_ns, mask=seen != Seen.WHOLE),
            **{column: samples[column] for column in ("comm", "pid", "tid")},
            "cpu": null_if(spans.cpu, -1),
            "depth": spans.extra["depth"],
            "subject": pa.array(spans.extra["subject"], mask=~has_subject),
            "result": pa.array(spans.extra["result"], mask=seen == Seen.ONLY_START),
            "caller": function_names(profile, callers),
            "stack": samples["stack"],
        }
    )
