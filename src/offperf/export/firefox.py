"""The Firefox Profiler's processed format. Each thread has its own tables; the profiler upgrades older versions."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import IO

import numpy as np

from offperf.export.firefox_threads import CATEGORIES, WAIT_MARKER, Names, are_waits, thread_tables
from offperf.export.json_columns import Json, members, milliseconds, track_name, write_json
from offperf.model.aggregate import Aggregate
from offperf.model.catalog import Catalog
from offperf.model.columns import Integers, sorted_distinct
from offperf.model.strings import Strings, render
from offperf.model.tables import Binary

_PROCESSED_VERSION, _GECKO_VERSION = 48, 29
_DEFAULT_INTERVAL_NS = 1_000_000
_SAMPLES_PER_BLOCK = 1 << 14
_WAIT_SCHEMA = {
    "name": WAIT_MARKER,
    "display": ["marker-chart", "marker-table", "timeline-overview"],
    "data": [{"key": "waker", "label": "Woken by", "format": "string", "searchable": True}],
}


def write(table: Aggregate, file: IO[bytes], wakers: Strings | None = None) -> None:
    """With `wakers`, some rows are waits; see `WithWaits`."""
    catalog, weights = table.catalog, table.rows.take(~are_waits(table.rows, wakers))
    clock_periods = weights.period[np.array([event.is_clock for event in catalog.events])[weights.event]]
    timed = bool(table.rows.time_ns.any())
    interval_ns = float(np.median(clock_periods)) if timed and len(clock_periods) else 0
    meta = {
        "version": _GECKO_VERSION,
        "preprocessedProfileVersion": _PROCESSED_VERSION,
        "product": catalog.title,
        "oscpu": f"Linux {catalog.facts.get('kernel', '')}".strip(),
        "interval": (interval_ns or _DEFAULT_INTERVAL_NS) / 1e6,
        "startTime": 0,
        "processType": 0,
        "stackwalk": 1,
        "symbolicated": True,
        "usesOnlyOneStackType": True,
        "sourceCodeIsNotOnSearchfox": True,
        "categories": [
            {"name": name, "color": color, "subcategories": ["Other"]} for name, color in CATEGORIES.items()
        ],
        "markerSchema": [] if wakers is None else [_WAIT_SCHEMA],
    }
    libs = [_library(binary, catalog.facts.get("arch", "")) for binary in catalog.binaries]
    write_json({"meta": meta, "libs": libs, "pages": [], "threads": _threads(table, timed, wakers)}, file)


def _library(binary: Binary, arch: str) -> dict[str, object]:
    raw = binary.build_id.ljust(16, b"\0")
    # Breakpad reads the start of a build id as a little-endian GUID.
    guid = raw[3::-1] + raw[5:3:-1] + raw[7:5:-1] + raw[8:16]
    return {
        "arch": arch,
        "name": binary.name,
        "path": binary.path,
        "debugName": binary.name,
        "debugPath": binary.path,
        "breakpadId": f"{guid.hex().upper()}0",
        "codeId": binary.build_id.hex() or None,
    }


def _threads(table: Aggregate, timed: bool, wakers: Strings | None) -> Iterator[Json]:
    """Several at a time."""
    rows, catalog = table.rows, table.catalog
    steps = np.arange(rows.size, dtype=np.uint64) * np.uint64(_DEFAULT_INTERVAL_NS)
    rows = rows._replace(time_ns=rows.time_ns - rows.time_ns.min() if timed else steps)
    table = table._replace(rows=rows).take(np.lexsort((rows.time_ns, rows.thread, rows.event)))
    rows, names = table.rows, Names(table, wakers)
    is_first = (np.diff(rows.thread, prepend=-1) != 0) | (np.diff(rows.event.astype(np.int32), prepend=-1) != 0)
    firsts, track = np.flatnonzero(is_first), np.cumsum(is_first, dtype=np.int32) - 1
    identities = Strings.of(_identities(catalog, rows.event[firsts], rows.thread[firsts]))
    is_clock = np.array([event.is_clock for event in catalog.events])[rows.event[firsts]]
    same_in_all = {
        "processType": "default",
        "processStartupTime": 0,
        "processShutdownTime": None,
        "unregisterTime": None,
        "pausedRanges": [],
        "nativeSymbols": _empty("libIndex", "address", "name", "functionSize"),
    }
    bounds = [*sorted_distinct(track[::_SAMPLES_PER_BLOCK]).tolist(), len(firsts)]
    for first, end in pairwise(bounds):
        own = slice(*np.searchsorted(track, (first, end)))
        parts = [
            *(b",{", identities.take(np.arange(first, end)), b",", _inside(same_in_all).encode(), b","),
            *(*members(registerTime=milliseconds(rows.time_ns[firsts[first:end]])), b","),
            *(*thread_tables(table.take(own), names, track[own] - first, is_clock[first:end]), b"}"),
        ]
        yield Json(render(parts, end - first).data[1:].tobytes())


def _identities(catalog: Catalog, events: Integers, numbers: Integers) -> Iterator[str]:
    threads = catalog.thread_names()
    process_names = {thread.pid: thread.comm for thread in threads if thread.pid == thread.tid}
    tids_used: set[int] = set()
    for event, number in zip(events.tolist(), numbers.tolist(), strict=True):
        comm, pid, tid = threads[number]
        is_new = tid not in tids_used
        tids_used.add(tid)
        identity = {
            "name": track_name(catalog, comm, event),
            "processName": process_names.get(pid, comm),
            "isMainThread": is_new and pid == tid,
            "pid": str(pid),
            "tid": tid if is_new else f"{tid}.{number}.{event}",
        }
        yield _inside(identity)


def _inside(value: dict[str, object]) -> str:
    """The members of an object, without its braces."""
    return json.dumps(value)[1:-1]


def _empty(*columns: str) -> dict[str, object]:
    return {"length": 0, **{column: [] for column in columns}}
