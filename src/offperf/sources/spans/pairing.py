"""Pairs each start with its end, a batch at a time. Every kind of span goes through here.

An *edge* is a start or an end: a row of a `SampleBatch`, made by `as_edges`. A *span* is a row too. It is its start's
sample, with its length in nanoseconds for a period, so that it can be filtered, folded and given a stack as any sample.
Its extra columns are:

    name     its row in `SpanNames`
    owner    the thread, CPU or device within which a start and an end can pair
    subject  what tells an owner's open spans apart, such as a lock's address
    result   what its end reported, such as a return value; 0 if there is none
    depth    how many spans of its owner were open around it
    seen     a `Seen`
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offperf import _native
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID, Integers, group_rows, rows_by_id


class Role(IntEnum):
    """What an edge does to the spans that are open."""

    START = 0
    END = 1
    """Of the innermost open span with the same subject. Those inside that one have lost their ends."""
    END_OF_ANY = 2
    """Of the innermost open span."""
    BREAK = 3
    """The ends of its owner's open spans will not be seen."""
    BREAK_OF_ALL = 4
    END_IF_OPEN = 5
    """Of the innermost open span with the same subject, if there is one, and of all inside it."""
    END_FROM = 6
    """Of the innermost open spans, for as long as their subjects are no smaller than its own."""


class SecondStart(IntEnum):
    """What a start means while another is open."""

    NESTS = 0
    REPLACES = 1
    IS_IGNORED = 2


class Seen(IntEnum):
    """How much of a span was recorded."""

    WHOLE = 0
    ONLY_START = 1
    """Its period runs to where it was given up, which says nothing of its true length."""
    ONLY_END = 2
    """It is its end's sample, with the period 0."""
    BEGUN = 3
    """No span, but word that one has started, for those who ask for it."""


class SpanName(NamedTuple):
    kind: str
    name: str


class SpanNames:
    """The distinct names of some spans. Rows are only added."""

    def __init__(self) -> None:
        self.rows: list[SpanName] = []
        self._ids: dict[SpanName, int] = {}

    def id_of(self, kind: str, name: str) -> int:
        key = SpanName(kind, name)
        if key not in self._ids:
            self._ids[key] = len(self.rows)
            self.rows.append(key)
        return self._ids[key]

    def ids_of(self, kind: str, spell: Callable[..., str], *columns: Integers) -> I32:
        """`spell` is called once for each distinct row of the columns."""
        distinct = group_rows(*columns)
        names = map(spell, *(column[distinct.first_row].tolist() for column in columns))
        return np.array([self.id_of(kind, name) for name in names], np.int32)[distinct.of_row]


def as_edges(
    rows: SampleBatch, role: ArrayLike, owner: ArrayLike, name: ArrayLike, subject: ArrayLike = 0, result: ArrayLike = 0
) -> SampleBatch:
    """Each value is a column, or one for all rows. Only edges of one `owner`, such as a thread or a CPU, can pair."""
    types = {"role": "u1", "owner": "u8", "name": "i4", "subject": "u8", "result": "i8"}
    extra = {
        column: np.broadcast_to(np.asarray(value).astype(kind, copy=False), rows.size)
        for (column, kind), value in zip(types.items(), (role, owner, name, subject, result), strict=True)
    }
    return rows._replace(extra=extra, records=None, side=None)


class Pairer:
    """Turns edges into spans. Between batches it keeps only the starts whose ends have not come."""

    def __init__(
        self,
        second_start: SecondStart = SecondStart.NESTS,
        *,
        subjects_overlap: bool = False,
        announces: bool = False,
        stacker: Callable[[I32, I32], I32] | None = None,
    ) -> None:
        """With `subjects_overlap`, an owner's spans of different subjects do not concern each other.

        If it `announces` and spans nest, each start gives a BEGUN row, so that rows come in the order of their edges.
        With a `stacker`, which puts locations below stacks, a span's stack is made of the spans that it lies within.
        """
        self._announces = announces and second_start is SecondStart.NESTS
        self._second_start, self._stacker = second_start, stacker
        self._lane_columns = ("owner", "subject") if subjects_overlap else ("owner",)
        self._open = as_edges(SampleBatch.of(0), 0, 0, 0)
        self._last_ns = 0

    def add(self, edges: SampleBatch) -> SampleBatch:
        """The spans that these edges end, in the order of their ends. Each owner's edges come in time order."""
        self._last_ns = max(self._last_ns, int(edges.time_ns.max(initial=0)))
        edges = SampleBatch.joined([self._open, edges])
        extra = edges.extra
        lanes = group_rows(*(extra[name] for name in self._lane_columns))
        start, end, depth, seen, still_open, *opened = _native.pair_edges(
            lanes.of_row, lanes.size, extra["subject"], extra["role"], self._second_start
        )
        begun, levels, within = (column[self._open.size :] for column in opened)
        if self._stacker:
            for level, own in rows_by_id(levels):
                callers = edges.stack[within[own]] if level else np.full(len(own), NO_ID, np.int32)
                edges.stack[begun[own]] = self._stacker(callers, edges.location[begun[own]])
        if self._announces:
            order = np.argsort(np.append(end, begun), kind="stable")
            start, end = np.append(start, begun)[order], np.append(end, begun)[order]
            depth = np.append(depth, np.zeros(len(begun), np.int32))[order]
            seen = np.append(seen, np.full(len(begun), Seen.BEGUN, np.uint8))[order]
        self._open = edges.take(np.sort(still_open))
        spans = edges._replace(extra={name: extra[name] for name in ("name", "owner", "subject")}).take(start)
        result = np.where(seen == Seen.ONLY_START, 0, extra["result"][end])
        # The clocks of two CPUs may differ by more than a short span lasts.
        length = np.maximum(edges.time_ns[end], spans.time_ns) - spans.time_ns
        return spans._replace(period=length).with_extra(result=result, depth=depth, seen=seen)

    def finish(self, time_ns: int = 0) -> SampleBatch:
        """Gives up the spans that are still open, at this time or the last edge's, whichever is later."""
        last = SampleBatch.of(1, time_ns=np.array([max(time_ns, self._last_ns)], np.uint64))
        return self.add(as_edges(last, Role.BREAK_OF_ALL, 0, 0))
