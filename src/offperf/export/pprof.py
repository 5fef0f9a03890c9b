"""pprof's gzipped profile.proto. Its ids start at 1, and its text is indexes into one table."""

import gzip
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from offperf.export.protobuf import embedded, messages, numbers, varints
from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.call_tree import CallTree
from offperf.model.catalog import Catalog
from offperf.model.columns import I32, I64, NO_ID, U64_MASK, group_rows
from offperf.model.strings import Strings, render

_SAMPLE_TYPE, _SAMPLE, _MAPPING, _LOCATION, _FUNCTION, _STRING = 1, 2, 3, 4, 5, 6
_DURATION, _COMMENT, _DEFAULT_TYPE = 10, 13, 14
_VALUES_PER_BLOCK = 1 << 22


class _StringTable:
    def __init__(self) -> None:
        self.known = {"": 0}

    def ids(self, texts: Iterable[str]) -> I64:
        return np.array([self.known.setdefault(text, len(self.known)) for text in texts], np.int64)


def write(table: Aggregate, file: IO[bytes]) -> None:
    with gzip.GzipFile("", "wb", 4, file, mtime=0) as compressed:
        for fields in _fields(table):
            compressed.write(fields.data.data)


def _fields(table: Aggregate) -> Iterator[Strings]:
    strings, catalog, rows = _StringTable(), table.catalog, table.rows
    duration = rows.extra.get("last_time_ns", rows.time_ns).max(keepdims=True) - rows.time_ns.min()
    table = table.summed()
    tree, stacks, locations = _locations(table)
    yield _sample_types(catalog, strings)
    yield from _samples(catalog, tree, table.rows._replace(stack=stacks), strings)
    yield from _code(table, locations, strings)
    yield render(numbers(_DURATION, duration), 1)
    comments = [f"{name}: {fact}" for name, fact in catalog.facts.items()]
    yield render(numbers(_COMMENT, strings.ids(comments)), len(comments))
    yield render(numbers(_DEFAULT_TYPE, strings.ids([catalog.events[0].name])), 1)
    yield render(embedded(_STRING, Strings.of(strings.known)), len(strings.known))


def _locations(table: Aggregate) -> tuple[CallTree, I32, tuple[I64, I32]]:
    """A location is a symbol's frame with those inlined into it.

    Gives the tree of locations, each row's stack in it, and where each location starts among the frames of all.
    """
    tree, frames = table.tree, table.catalog.frames
    is_host = ~frames.inlined[tree.frame] | (tree.parent < 0)
    within_hosts = CallTree(np.where(is_host, np.int32(NO_ID), tree.parent), tree.frame)
    within_hosts, location = within_hosts.relabelled(np.arange(tree.size, dtype=np.int32), np.arange(len(frames)))
    tree, stacks = CallTree(tree.parent[tree.nearest(is_host)], location).only(table.rows.stack)
    used = group_rows(tree.frame)
    return tree._replace(frame=used.of_row), stacks, within_hosts.flatten(tree.frame[used.first_row])


def _sample_types(catalog: Catalog, strings: _StringTable) -> Strings:
    names, units = [], []
    for event in catalog.events:
        names += ["samples" if len(catalog.events) == 1 else f"{event.name}_samples", event.name]
        units += ["count", "nanoseconds" if event.is_clock else "count"]
    return messages(_SAMPLE_TYPE, len(names), numbers(1, strings.ids(names)), numbers(2, strings.ids(units)))


def _samples(catalog: Catalog, tree: CallTree, rows: SampleBatch, strings: _StringTable) -> Iterator[Strings]:
    threads, width = catalog.thread_names(), 2 * len(catalog.events)
    label_parts = [
        messages(3, len(threads), numbers(1, strings.ids([key] * len(column))), numbers(2, strings.ids(column)))
        for key, column in (
            ("comm", [thread.comm for thread in threads]),
            ("pid", [str(thread.pid) for thread in threads]),
            ("tid", [str(thread.tid) for thread in threads]),
        )
    ]
    labels, zeros = render(label_parts, len(threads)), np.zeros(width, np.uint8)
    step = max(_VALUES_PER_BLOCK // max(width, 128), 1)
    for first in range(0, rows.size, step):
        block = rows.take(slice(first, first + step))
        starts, locations = tree.flatten(block.stack)
        # A sample has two values for every event, and the others' are one zero byte each.
        before, nowhere = 2 * block.event.astype(np.int64), np.zeros(block.size, np.int64)
        values = [Strings.cut(zeros, nowhere, before), varints(block.count), varints(block.period)]
        yield messages(
            _SAMPLE,
            block.size,
            embedded(1, varints(locations + 1).joined_in_runs(starts)),
            embedded(2, render([*values, Strings.cut(zeros, nowhere, width - 2 - before)], block.size)),
            [labels.take(block.thread)],
        )


def _code(table: Aggregate, locations: tuple[I64, I32], strings: _StringTable) -> Iterator[Strings]:
    catalog, frames, (starts, frame_ids) = table.catalog, table.catalog.frames, locations
    binary = np.array([function.binary for function in catalog.functions], np.int32)[frames.function]
    # pprof gives a function one file, so there is one for each file that a function has code from.
    functions = group_rows(frames.function, frames.file)
    first = functions.first_row
    names = strings.ids(function.name for function in catalog.functions)[frames.function[first]]
    files = strings.ids([*catalog.source_files, ""])[frames.file[first]]
    yield messages(_FUNCTION, functions.size, numbers(1, _ids(functions.size)), numbers(2, names), numbers(4, files))

    lines = messages(4, len(binary), numbers(1, functions.of_row + 1), numbers(2, frames.line))
    innermost = frame_ids[starts[:-1]]
    order = _main_binary_first(table, binary)
    yield messages(
        _LOCATION,
        len(innermost),
        numbers(1, _ids(len(innermost))),
        numbers(2, binary[innermost] + 1),
        numbers(3, frames.file_offset[innermost]),
        [lines.take(frame_ids).joined_in_runs(starts)],
    )

    # Processes map a binary at different places, so addresses are offsets in a mapping of the whole file at 0.
    limit = np.zeros(len(catalog.binaries), np.uint64)
    np.maximum.at(limit, binary, np.minimum(frames.file_offset, np.uint64(U64_MASK - 1)) + np.uint64(1))
    yield messages(
        _MAPPING,
        len(order),
        numbers(1, order + 1),
        numbers(3, limit[order]),
        numbers(5, strings.ids(named.path for named in catalog.binaries)[order]),
        numbers(6, strings.ids(named.build_id.hex() for named in catalog.binaries)[order]),
        # It has functions, files, lines and inlined frames, so pprof must not look for local binaries.
        *(numbers(field, np.ones(len(order), np.uint8)) for field in (7, 8, 9, 10)),
    )


def _main_binary_first(table: Aggregate, binary_of_frame: I32) -> I64:
    """pprof names a profile after its first mapping: the program that occurs most, rather than a library."""
    catalog, passing = table.catalog, table.tree.inclusive(table.rows.stack, np.ones(table.rows.size, np.uint64))
    uses = np.bincount(binary_of_frame[table.tree.frame], passing, minlength=len(catalog.binaries))
    is_library = np.array([".so" in binary.name or binary.name.startswith("[") for binary in catalog.binaries])
    return np.lexsort((-uses, is_library))


def _ids(count: int) -> I64:
    return np.arange(1, count + 1)
