"""Each thread's system calls: how many, how many failed, and how long they took."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offperf.analysis.spans.lengths import LengthCounter, Lengths
from offperf.analysis.spans.reading import chosen_kinds, span_batches
from offperf.model.columns import I32, GrowingTable, RowGrouper, group_rows
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.spans.pairing import Seen, SpanNames
from offperf.sources.spans.system_calls import KIND

_MAX_ERRNO = 4095


class CallRow(NamedTuple):
    name: str
    calls: int
    """Those that returned. It includes some that have no length, such as a new thread's return from clone."""
    errors: dict[int, int]
    """How often each errno was returned."""
    lengths: Lengths


class ThreadCalls(NamedTuple):
    comm: str
    tid: int
    events: int
    """Entries and exits."""
    rows: list[CallRow]
    """The greatest total first."""


class CallChoice(NamedTuple):
    is_wanted: Callable[[str], bool] = lambda name: True
    only_failed: bool = False
    longer_than_ns: int = 0
    by_thread: bool = True
    """Otherwise all calls go to one thread, whose id is -1."""


class _Groups(GrowingTable):
    tid: I32
    name: I32


def summarize_calls(profile: ResolvedProfile, query: Query, choice: CallChoice) -> list[ThreadCalls]:
    """The busiest thread comes last."""
    names, lengths, grouper, groups = SpanNames(), LengthCounter(), RowGrouper(), _Groups(tid="i4", name="i4")
    outcomes = Counter[tuple[int, int, int]]()
    for spans in span_batches(profile, query, chosen_kinds(profile, [KIND]), names, stacks=False):
        result = spans.extra["result"]
        errno = np.where((result < 0) & (result >= -_MAX_ERRNO), -result, 0)
        wanted = np.array([choice.is_wanted(row.name) for row in names.rows])[spans.extra["name"]]
        if choice.only_failed:
            wanted &= errno > 0
        if choice.longer_than_ns:
            wanted &= (spans.period > choice.longer_than_ns) & (spans.extra["seen"] == Seen.WHOLE)
        spans, errno = spans.take(wanted), errno[wanted]
        name, seen = spans.extra["name"], spans.extra["seen"]
        tid = profile.threads.tid[spans.thread] if choice.by_thread else np.full(spans.size, -1, np.int32)
        group, new = grouper.add(tid, name)
        groups.extend_by([tid[new], name[new]])
        lengths.add(group[seen == Seen.WHOLE], spans.period[seen == Seen.WHOLE])
        alike = group_rows(group, errno, seen)
        keys = zip(*(column[alike.first_row].tolist() for column in (group, errno, seen)), strict=True)
        outcomes.update(dict(zip(keys, alike.row_counts().tolist(), strict=True)))
    return _by_thread(profile, names, groups, lengths.by_group(), outcomes)


def _by_thread(
    profile: ResolvedProfile,
    names: SpanNames,
    groups: _Groups,
    lengths: dict[int, Lengths],
    outcomes: Counter[tuple[int, int, int]],
) -> list[ThreadCalls]:
    events = Counter[int]()
    returns: dict[int, Counter[int]] = {}
    for (group, errno, seen), count in outcomes.items():
        events[groups.tid.item(group)] += 2 * count if seen == Seen.WHOLE else count
        if seen != Seen.ONLY_START:
            returns.setdefault(group, Counter())[errno] += count
    rows: dict[int, list[CallRow]] = {tid: [] for tid in events}
    for group, counts in returns.items():
        errors = {errno: count for errno, count in sorted(counts.items()) if errno}
        row = CallRow(names.rows[groups.name[group]].name, counts.total(), errors, lengths.get(group, Lengths()))
        rows[groups.tid.item(group)].append(row)
    comms = profile.timeline.names.last_comms(np.array(list(rows), np.int32)).tolist()
    threads = [
        ThreadCalls(profile.comms[comm], tid, events[tid], sorted(own, key=lambda row: (-row.lengths.total, row.name)))
        for (tid, own), comm in zip(rows.items(), comms, strict=True)
    ]
    return sorted(threads, key=lambda thread: (thread.events, thread.tid))
