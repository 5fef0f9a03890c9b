"""The spans that a query is about. Every view of spans starts here."""

from collections.abc import Iterator, Sequence

from offperf.model.batch import SampleBatch
from offperf.model.errors import UsageError, unknown_name
from offperf.perfdata.attr import SampleField
from offperf.query.filters import Scope, passing_rows
from offperf.query.query import Query
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.spans.calls import FUNCTIONS, has_traced_calls, traced_calls, with_every_branch
from offperf.sources.spans.kernel import BLOCK_REQUESTS, INTERRUPTS, LOCKS
from offperf.sources.spans.kind import SpanKind, recorded_tracepoints, sampled_spans
from offperf.sources.spans.pairing import SpanNames
from offperf.sources.spans.probes import PROBES, chosen_pair
from offperf.sources.spans.system_calls import SYSTEM_CALLS

KINDS = {kind.name: kind for kind in (SYSTEM_CALLS, LOCKS, PROBES, BLOCK_REQUESTS, INTERRUPTS, FUNCTIONS)}


def recorded_kinds(profile: ResolvedProfile) -> list[SpanKind]:
    tracepoints = recorded_tracepoints(profile)
    return [
        kind
        for kind in KINDS.values()
        if kind.readers(tracepoints) or (kind is FUNCTIONS and has_traced_calls(profile))
    ]


def chosen_kinds(profile: ResolvedProfile, wanted: Sequence[str] = (), pairs: Sequence[str] = ()) -> list[SpanKind]:
    """All that were recorded, if none is named. It is an error that a kind was not recorded, or that none was."""
    for name in wanted:
        if name not in KINDS:
            raise unknown_name("kind of span", name, KINDS)
    path, recorded = profile.recording.path, recorded_kinds(profile)
    kinds = [KINDS[name] for name in dict.fromkeys(wanted)] if wanted or pairs else recorded
    for kind in kinds:
        if kind not in recorded:
            remedy = f"Record them with: perf record {kind.record_with} -- COMMAND"
            raise UsageError(f"the starts and ends of {kind.name} spans were not recorded", path=path, remedy=remedy)
    if not (kinds := [*kinds, *map(chosen_pair, pairs)]):
        ways = (f"  {kind.name + ':':<10}perf record {kind.record_with}" for kind in KINDS.values())
        raise UsageError("nothing was recorded that starts and ends", path=path, remedy=["Record one of these:", *ways])
    if kinds != [FUNCTIONS] and not profile.recording.has(SampleField.TIME):
        raise UsageError("the samples have no times", path=path, remedy="Record without --no-timestamp.")
    return kinds


def span_batches(
    profile: ResolvedProfile, query: Query, kinds: Sequence[SpanKind], names: SpanNames, *, stacks: bool
) -> Iterator[SampleBatch]:
    return (spans for _, spans in spans_by_kind(profile, query, kinds, names, stacks=stacks))


def _of_all_kinds(
    profile: ResolvedProfile, kinds: Sequence[SpanKind], names: SpanNames, *, stacks: bool, announce: bool
) -> Iterator[tuple[SpanKind, SampleBatch]]:
    if sampled := [kind for kind in kinds if kind is not FUNCTIONS]:
        yield from sampled_spans(profile, sampled, names, stacks=stacks, announce=announce)
    if FUNCTIONS in kinds:
        yield from ((FUNCTIONS, spans) for spans in traced_calls(profile, names, stacks=stacks, announce=announce))


def spans_by_kind(
    profile: ResolvedProfile,
    query: Query,
    kinds: Sequence[SpanKind],
    names: SpanNames,
    *,
    stacks: bool,
    announce: bool = False,
) -> Iterator[tuple[SpanKind, SampleBatch]]:
    """The filters look at a span's start, and come after the pairing, so that they cut no span in two."""
    profile, has_patterns = profile.recorded, query.transforms.has_patterns
    scope = Scope(with_every_branch(profile) if FUNCTIONS in kinds else profile, query.filters)
    shaper = StackShaper(profile, query)
    for kind, spans in _of_all_kinds(profile, kinds, names, stacks=stacks or has_patterns, announce=announce):
        spans = scope.narrowed(spans)
        spans = spans.take(passing_rows(profile, query.filters, spans))
        if has_patterns and spans.size:
            kept = shaper.shape(spans.with_extra(recorded_stack=spans.stack, recorded_location=spans.location)).rows
            extra = dict(kept.extra)
            spans = kept._replace(
                stack=extra.pop("recorded_stack"), location=extra.pop("recorded_location"), extra=extra
            )
        if spans.size:
            yield kind, spans
