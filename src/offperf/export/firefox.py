"""The Firefox Profiler's processed format. Each thread has its own tables; the profiler upgrades older versions."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from offperf.analysis.stack_table import NamedBinary, NamedFunction, StackTable, Weights
from offperf.export.json_columns import milliseconds, nullable, repeated, track_name, write_json
from offperf.model.columns import I32, I64, NO_ID, Integers, group_rows, rows_by_id

_PROCESSED_VERSION, _GECKO_VERSION = 48, 29
_CATEGORIES = {"Other": "grey", "User": "yellow", "Kernel": "orange"}
_LIBRARY_RESOURCE = 1
_DEFAULT_INTERVAL_NS = 1_000_000


def write(table: StackTable, file: IO[bytes]) -> None:
    weights = table.weights
    clock_periods = weights.period[np.array([event.is_clock for event in table.events])[weights.event]]
    timed = bool(weights.time_ns.any())
    interval_ns = float(np.median(clock_periods)) if timed and len(clock_periods) else 0
    meta = {
        "version": _GECKO_VERSION,
        "preprocessedProfileVersion": _PROCESSED_VERSION,
        "product": table.title,
        "oscpu": f"Linux {table.facts.get('kernel', '')}".strip(),
        "interval": (interval_ns or _DEFAULT_INTERVAL_NS) / 1e6,
        "startTime": 0,
        "processType": 0,
        "stackwalk": 1,
        "symbolicated": True,
        "usesOnlyOneStackType": True,
        "sourceCodeIsNotOnSearchfox": True,
        "categories": [
            {"name": name, "color": color, "subcategories": ["Other"]} for name, color in _CATEGORIES.items()
        ],
        "markerSchema": [],
    }
    libs = [_library(binary, table.facts.get("arch", "")) for binary in table.binaries]
    write_json({"meta": meta, "libs": libs, "pages": [], "threads": _threads(table, timed)}, file)


def _library(binary: NamedBinary, arch: str) -> dict[str, object]:
    raw = bytes.fromhex(binary.build_id).ljust(16, b"\0")
    # Breakpad reads the start of a build id as a little-endian GUID.
    guid = raw[3::-1] + raw[5:3:-1] + raw[7:5:-1] + raw[8:16]
    return {
        "arch": arch,
        "name": binary.name,
        "path": binary.path,
        "debugName": binary.name,
        "debugPath": binary.path,
        "breakpadId": f"{guid.hex().upper()}0",
        "codeId": binary.build_id or None,
    }


def _threads(table: StackTable, timed: bool) -> Iterator[dict[str, object]]:
    weights = table.weights
    steps = np.arange(weights.size, dtype=np.uint64) * np.uint64(_DEFAULT_INTERVAL_NS)
    weights = weights._replace(time_ns=weights.time_ns - weights.time_ns.min() if timed else steps)
    process_names = {thread.pid: thread.comm for thread in table.threads if thread.pid == thread.tid}
    tids_used: set[int] = set()
    for key, rows in rows_by_id(weights.event.astype(np.int64) << 32 | weights.thread):
        event, number = divmod(key, 1 << 32)
        thread, track = table.threads[number], weights.take(rows[np.argsort(weights.time_ns[rows], kind="stable")])
        is_new = thread.tid not in tids_used
        tids_used.add(thread.tid)
        yield {
            "name": track_name(table, number, event),
            "processName": process_names.get(thread.pid, thread.comm),
            "processType": "default",
            "isMainThread": is_new and thread.pid == thread.tid,
            "pid": str(thread.pid),
            "tid": thread.tid if is_new else f"{thread.tid}.{number}.{event}",
            "processStartupTime": 0,
            "processShutdownTime": None,
            "registerTime": track.time_ns.item(0) / 1e6,
            "unregisterTime": None,
            "pausedRanges": [],
            "markers": _empty("data", "name", "startTime", "endTime", "phase", "category"),
            "nativeSymbols": _empty("libIndex", "address", "name", "functionSize"),
            **_tables(table, track, is_clock=table.events[event].is_clock),
        }


def _tables(table: StackTable, track: Weights, *, is_clock: bool) -> dict[str, object]:
    stacks = group_rows(track.stack)
    tree = table.stacks.take(track.stack[stacks.first_row]).tree()
    used_frames, frame_of_node = np.unique(tree.label, return_inverse=True)
    function, file, line, offset = (column[used_frames] for column in table.frames)
    funcs = group_rows(function, file)
    functions = [table.functions[number] for number in function[funcs.first_row].tolist()]
    category = np.array([_category(named) for named in functions])[funcs.of_row]
    depth = np.zeros(len(used_frames), np.int64)
    inlined = np.array([named.inlined for named in functions])[funcs.of_row]
    depth[frame_of_node] = _inline_depths(tree.parent, tree.level_starts, inlined[frame_of_node].astype(np.int64))
    frame_count = len(used_frames)
    return {
        "samples": {
            "length": track.size,
            "stack": tree.node_of_run[stacks.of_row],
            "time": milliseconds(track.time_ns),
            "weight": milliseconds(track.period) if is_clock else track.period,
            "weightType": "tracing-ms" if is_clock else "samples",
        },
        "stackTable": {
            "length": len(tree.parent),
            "prefix": nullable(tree.parent),
            "frame": frame_of_node,
            "category": category[frame_of_node],
            "subcategory": repeated(b"0", len(tree.parent)),
        },
        "frameTable": {
            "length": frame_count,
            "address": np.where(offset < 1 << 32, offset.view(np.int64), NO_ID),
            "inlineDepth": depth,
            "category": category,
            "subcategory": repeated(b"0", frame_count),
            "func": funcs.of_row,
            "line": nullable(np.where(line > 0, line, NO_ID)),
            **dict.fromkeys(
                ("nativeSymbol", "innerWindowID", "implementation", "column"), repeated(b"null", frame_count)
            ),
        },
        **_name_tables(table, functions, file[funcs.first_row]),
    }


def _name_tables(table: StackTable, functions: list[NamedFunction], files: Integers) -> dict[str, object]:
    strings: dict[str, int] = {}

    def index(text: str) -> int:
        return strings.setdefault(text, len(strings))

    binaries, resource = np.unique([function.binary for function in functions], return_inverse=True)
    return {
        "funcTable": {
            "length": len(functions),
            "name": [index(function.name) for function in functions],
            "resource": resource,
            "fileName": [index(table.files[file]) if file >= 0 else None for file in files.tolist()],
            **dict.fromkeys(("isJS", "relevantForJS"), repeated(b"false", len(functions))),
            **dict.fromkeys(("lineNumber", "columnNumber"), repeated(b"null", len(functions))),
        },
        "resourceTable": {
            "length": len(binaries),
            "lib": binaries,
            "name": [index(table.binaries[binary].name) for binary in binaries.tolist()],
            "host": [None] * len(binaries),
            "type": [_LIBRARY_RESOURCE] * len(binaries),
        },
        "stringArray": list(strings),
    }


def _inline_depths(parent: I32, level_starts: I64, inlined: I64) -> I64:
    depth = inlined.copy()
    if inlined.any():
        for level in map(slice, level_starts[1:-1], level_starts[2:]):
            depth[level] *= depth[parent[level]] + 1
    return depth


def _category(function: NamedFunction) -> int:
    return list(_CATEGORIES).index("Kernel" if function.in_kernel else "User" if function.resolved else "Other")


def _empty(*columns: str) -> dict[str, object]:
    return {"length": 0, **{column: [] for column in columns}}
