"""Finds the contended cache lines in one pass over the samples, and who uses them in a second."""

from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

import numpy as np

from offperf.analysis.c2c.accesses import Accesses
from offperf.analysis.c2c.counts import AccessCounts
from offperf.analysis.c2c.result import (
    COALESCE_FIELDS,
    COUNT_OF_RANKING,
    CacheLine,
    Contention,
    ContentionOptions,
    LineUser,
    Ranking,
)
from offperf.analysis.c2c.users import LineUsers
from offperf.arch.registers import Arch
from offperf.model.columns import I32, U64, GrowingTable, RowGrouper, sum_by_id
from offperf.model.errors import UsageError, unknown_name
from offperf.perfdata.attr import SampleField
from offperf.perfdata.topology import node_cpus
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.choice import SourceOptions
from offperf.sources.traces.itrace import Itrace

_SMALLEST_SHARE_SHOWN = 0.001


class _Tally(GrowingTable):
    """How many accesses of each kind each line has."""

    line: I32
    kind: I32
    samples: U64


def contention(profile: ResolvedProfile, options: ContentionOptions) -> Contention:
    _check(options)
    query = Query(filters=options.filters, inline=False, source=SourceOptions(itrace=Itrace(memory=True)))
    profile = query.samples_of(profile)
    recording = profile.recording
    if not recording.has(SampleField.DATA_SRC) or not recording.has(SampleField.ADDR):
        raise UsageError("the samples hold no memory accesses", path=recording.path, remedy="Use perf c2c record.")
    ranking = options.ranking or ("peer" if profile.arch is Arch.AARCH64 else "tot")
    options, ranked_by = options._replace(ranking=ranking), COUNT_OF_RANKING[ranking]
    accesses = Accesses(profile, query, recording.features.cache_line_bytes << options.double_lines)
    tally = _tally(accesses)

    def of_each_line(count: str) -> U64:
        of_kind = np.array([getattr(kind, count) for kind in accesses.kinds], np.uint64)
        return sum_by_id(tally.line, tally.samples * of_kind[tally.kind], accesses.line_count)

    def total(rows: np.ndarray | slice) -> AccessCounts:
        return _weighted_sum(accesses.kinds, sum_by_id(tally.kind[rows], tally.samples[rows], len(accesses.kinds)))

    is_shared, score = of_each_line("hitm") + of_each_line("peer") > 0, of_each_line(ranked_by)
    is_shown = (score >= max(_SMALLEST_SHARE_SHOWN * int(score.sum()), 1)) | options.show_all
    users = LineUsers(profile, query, options)
    if is_shown.any():
        for batch in accesses.batches(stacks=users.wants_stacks):
            users.add(batch.take(is_shown[batch.extra["line"]]))
    found, graphs = users.described(accesses.kinds)
    lines = _lines(users, found, ranking)
    _explain_emptiness(profile, everything := total(slice(None)), ranking)
    events, cpus = [event.name for event in recording.events], node_cpus(recording.features)
    return Contention(
        everything, int(is_shared.sum()), total(is_shared[tally.line]), lines, events, cpus, options, graphs
    )


def _check(options: ContentionOptions) -> None:
    if options.ranking not in (None, *get_args(Ranking)):
        raise unknown_name("display type", str(options.ranking), get_args(Ranking))
    for field in options.coalesce:
        if field not in COALESCE_FIELDS:
            raise unknown_name("coalesce field", field, COALESCE_FIELDS)


def _tally(accesses: Accesses) -> _Tally:
    tally, grouper = _Tally(line="i4", kind="i4", samples="u8"), RowGrouper()
    for batch in accesses.batches(stacks=False):
        line, kind = batch.extra["line"], batch.extra["kind"]
        groups = grouper.add(line, kind)
        tally.extend(groups.size, line=line[groups.first_row], kind=kind[groups.first_row])
        np.add.at(tally.samples, groups.of_row, np.uint64(1))
    return tally


def _weighted_sum(counts: Sequence[AccessCounts], weights: U64) -> AccessCounts:
    table = np.array(counts, np.uint64).reshape(-1, len(AccessCounts._fields))
    return AccessCounts(*(weights @ table).tolist())


def _lines(users: LineUsers, found: list[tuple[int, LineUser]], ranking: Ranking) -> list[CacheLine]:
    def score(counts: AccessCounts) -> int:
        return int(getattr(counts, COUNT_OF_RANKING[ranking]))

    of_line: defaultdict[int, list[LineUser]] = defaultdict(list)
    for line, user in sorted(found, key=lambda own: (own[1].offset, -score(own[1].counts), own[1].code_address)):
        of_line[line].append(user)
    lines = [
        CacheLine(
            users.address_of_line[line],
            AccessCounts(*map(sum, zip(*(user.counts for user in own), strict=True))),
            users.memory_of(line),
            [user for user in own if user.counts.stores or score(user.counts)],
        )
        for line, own in of_line.items()
    ]
    return sorted(lines, key=lambda line: (-score(line.counts), line.address))


def _explain_emptiness(profile: ResolvedProfile, total: AccessCounts, ranking: Ranking) -> None:
    if getattr(total, COUNT_OF_RANKING[ranking]):
        return
    other = "tot" if total.hitm else "peer" if total.peer else None
    message = f"no load is of the kind that --display {ranking} ranks by, so no cache line stands out"
    remedy = other and f"Try --display {other}."
    profile.diagnostics.add("no-contention", message, path=profile.recording.path, remedy=remedy)
