"""The tables of each thread in the Firefox Profiler's format. There may be 100,000 threads, so all are made at once."""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offperf.export.json_columns import arrays, members, milliseconds, or_null
from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, NO_ID, Integers, Mask, distinct_values, group_rows, look_up
from offperf.model.scheduling import ThreadState
from offperf.model.strings import Part, Strings, Text, decimal, interleave, render
from offperf.model.tables import Function

CATEGORIES = {"Other": "grey", "User": "yellow", "Kernel": "orange"}
WAIT_MARKER = "Wait"
_INTERVAL_PHASE = b"1"
_LIBRARY_RESOURCE = b"1"
_NULL: list[Part] = [b"null"]
_ZERO: list[Part] = [b"0"]
_FALSE: list[Part] = [b"false"]


class _Table(NamedTuple):
    """The distinct rows of some columns, thread by thread."""

    first: I64
    """For each row of the table, one of the given rows that it stands for."""
    starts: I64
    local_id: I64
    """For each given row, its row in its own thread's table."""

    @classmethod
    def of(cls, track: Integers, tracks: int, *columns: NDArray[Any]) -> "_Table":
        groups = group_rows(track, *columns)
        order = np.argsort(track[groups.first_row], kind="stable")
        starts = np.searchsorted(track[groups.first_row[order]], np.arange(tracks + 1))
        return cls(groups.first_row[order], starts, np.argsort(order)[groups.of_row] - starts[track])

    def json(self, **columns: list[Part]) -> list[Part]:
        return _table_json(self.starts, columns)


class Names:
    """What all threads share: each text of a catalog once, as JSON."""

    def __init__(self, table: Aggregate, wakers: Strings | None) -> None:
        catalog, self.wakers = table.catalog, wakers
        lists = (
            [function.name for function in catalog.functions],
            catalog.source_files,
            [b.name for b in catalog.binaries],
            [state.label for state in ThreadState],
        )
        texts, ids = distinct_values(text for own in lists for text in own)
        self.texts = Strings.of(map(json.dumps, texts))
        cuts = np.cumsum([len(own) for own in lists[:-1]])
        self.of_function, self.of_file, self.of_binary, self.of_state = np.split(ids, cuts)
        self.binary = np.array([function.binary for function in catalog.functions], np.int32)
        self.category = np.array([_category(function) for function in catalog.functions], np.int32)


def are_waits(rows: SampleBatch, wakers: Strings | None) -> Mask:
    return np.zeros(rows.size, bool) if wakers is None else np.not_equal(rows.extra["state"], ThreadState.RUNNING)


def thread_tables(table: Aggregate, names: Names, track: I32, is_clock: Mask) -> list[Part]:
    """The members of each thread's object. The rows come thread by thread, and `track` numbers those from 0."""
    tracks, rows, known = len(is_clock), table.rows, table.catalog.frames
    tree, stacks = table.tree.under(rows.stack, track)
    is_root = tree.parent < 0
    track_of_node = tree.frame[tree.nearest(is_root)]
    nodes = np.flatnonzero(~is_root)
    owner, frame = track_of_node[nodes], tree.frame[nodes]
    stack_table = _Table.of(owner, tracks, nodes)
    local_node = np.full(tree.size, NO_ID)
    local_node[nodes] = stack_table.local_id
    is_inlined = np.zeros(tree.size, bool)
    is_inlined[nodes] = known.inlined[frame]
    depths = tree.depths()
    inline_depth = (depths - depths[tree.nearest(~is_inlined)])[nodes]

    frames = _Table.of(owner, tracks, frame)
    owner, used = owner[frames.first], frame[frames.first]
    funcs = _Table.of(owner, tracks, known.function[used], known.file[used])
    owner, function, file = owner[funcs.first], known.function[used[funcs.first]], known.file[used[funcs.first]]
    resources = _Table.of(owner, tracks, names.binary[function])
    binary = names.binary[function[resources.first]]
    name = names.of_function[function]
    is_wait = are_waits(rows, names.wakers)
    waits, rows = rows.take(is_wait), rows.take(~is_wait)
    state = names.of_state[waits.extra["state"]] if waits.size else name[:0]
    file_name = np.where(file < 0, name, look_up(names.of_file, file))
    text = np.concatenate([name, file_name, names.of_binary[binary], state])
    strings = _Table.of(np.concatenate([owner, owner, owner[resources.first], track[is_wait]]), tracks, text)
    name_id, file_id, binary_id, state_id = np.split(strings.local_id, np.cumsum([len(name), len(name), len(binary)]))

    offset, line, every_track = known.file_offset[used], known.line[used], np.arange(tracks + 1)
    samples: dict[str, list[Part]] = {
        "stack": [decimal(local_node[stacks[~is_wait]])],
        "time": milliseconds(rows.time_ns),
        "weight": [_weights(rows.period, is_clock[track[~is_wait]])],
    }
    markers = _markers(waits, names, state_id, local_node[stacks[is_wait]])
    weight_type = Text(Strings.of(['"samples"', '"tracing-ms"']), is_clock.astype(np.int32))
    return members(
        samples=_table_json(np.searchsorted(track[~is_wait], every_track), samples, weightType=[weight_type]),
        markers=_table_json(np.searchsorted(track[is_wait], every_track), markers),
        stackTable=stack_table.json(
            prefix=[or_null(local_node[tree.parent[nodes[stack_table.first]]])],
            frame=[decimal(frames.local_id[stack_table.first])],
            category=[decimal(names.category[known.function[frame[stack_table.first]]])],
            subcategory=_ZERO,
        ),
        frameTable=frames.json(
            address=[decimal(np.where(offset < 1 << 32, offset.view(np.int64), NO_ID))],
            inlineDepth=[decimal(inline_depth[frames.first])],
            category=[decimal(names.category[known.function[used]])],
            subcategory=_ZERO,
            func=[decimal(funcs.local_id)],
            line=[or_null(np.where(line > 0, line, NO_ID))],
            **dict.fromkeys(("nativeSymbol", "innerWindowID", "implementation", "column"), _NULL),
        ),
        funcTable=funcs.json(
            name=[decimal(name_id)],
            resource=[decimal(resources.local_id)],
            fileName=[or_null(np.where(file < 0, NO_ID, file_id))],
            **dict.fromkeys(("isJS", "relevantForJS"), _FALSE),
            **dict.fromkeys(("lineNumber", "columnNumber"), _NULL),
        ),
        resourceTable=resources.json(
            lib=[decimal(binary)], name=[decimal(binary_id)], host=_NULL, type=[_LIBRARY_RESOURCE]
        ),
        stringArray=[arrays([Text(names.texts, text[strings.first])], strings.starts)],
    )


def _markers(waits: SampleBatch, names: Names, state_id: I64, stack: I64) -> dict[str, list[Part]]:
    waker = names.wakers.take(waits.extra["waker"]) if names.wakers and waits.size else b""
    cause = [b"{", *members(time=milliseconds(waits.time_ns), stack=[decimal(stack)]), b"}"]
    return {
        "data": [b"{", *members(type=[json.dumps(WAIT_MARKER).encode()], waker=[waker], cause=cause), b"}"],
        "name": [decimal(state_id)],
        "startTime": milliseconds(waits.time_ns),
        "endTime": milliseconds(waits.time_ns + waits.period),
        "phase": [_INTERVAL_PHASE],
        "category": _ZERO,
    }


def _table_json(starts: I64, columns: dict[str, list[Part]], **others: list[Part]) -> list[Part]:
    listed: dict[str, list[Part]] = {name: [arrays(item, starts)] for name, item in columns.items()}
    return [b"{", *members(length=[decimal(np.diff(starts))], **listed, **others), b"}"]


def _weights(period: NDArray[np.uint64], is_time: Mask) -> Strings:
    counts, times = period[~is_time], period[is_time]
    return interleave(
        [render([decimal(counts)], len(counts)), render(milliseconds(times), len(times))], is_time.astype(np.int32)
    )


def _category(function: Function) -> int:
    return list(CATEGORIES).index("Kernel" if function.in_kernel else "User" if function.resolved else "Other")
