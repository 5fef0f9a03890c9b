"""pprof's gzipped profile.proto. Its ids start at 1, and its text is indexes into one table."""

import gzip
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from offperf.analysis.stack_table import StackTable, Weights
from offperf.export.protobuf import embedded, messages, numbers, varints
from offperf.model.columns import I32, I64, U64_MASK, group_rows, starts_of
from offperf.model.runs import Runs
from offperf.model.strings import Strings, render

_SAMPLE_TYPE, _SAMPLE, _MAPPING, _LOCATION, _FUNCTION, _STRING = 1, 2, 3, 4, 5, 6
_DURATION, _COMMENT, _DEFAULT_TYPE = 10, 13, 14


class _StringTable:
    def __init__(self) -> None:
        self.known = {"": 0}

    def ids(self, texts: Iterable[str]) -> I64:
        return np.array([self.known.setdefault(text, len(self.known)) for text in texts], np.int64)


def write(table: StackTable, file: IO[bytes]) -> None:
    with gzip.GzipFile("", "wb", 4, file, mtime=0) as compressed:
        for fields in _fields(table):
            compressed.write(fields.data.data)


def _fields(table: StackTable) -> Iterator[Strings]:
    strings = _StringTable()
    locations, stacks = _locations(table)
    yield _sample_types(table, strings)
    yield _samples(table, table.weights.summed(), stacks, strings)
    yield from _code(table, locations, strings)
    times = table.weights.time_ns
    yield render(numbers(_DURATION, times.max(keepdims=True) - times.min()), 1)
    comments = [f"{name}: {fact}" for name, fact in table.facts.items()]
    yield render(numbers(_COMMENT, strings.ids(comments)), len(comments))
    yield render(numbers(_DEFAULT_TYPE, strings.ids([table.events[0].name])), 1)
    yield render(embedded(_STRING, Strings.of(strings.known)), len(strings.known))


def _locations(table: StackTable) -> tuple[Runs, Runs]:
    """A location is a symbol's frame with those inlined into it. Gives the locations, and the stacks made of them."""
    is_symbol = np.array([not function.inlined for function in table.functions])[table.frames.function]
    ends = is_symbol[table.stacks.items]
    locations, ids = Runs(np.append(0, np.flatnonzero(ends) + 1), table.stacks.items).distinct()
    return locations, Runs(starts_of(ends.view(np.uint8))[table.stacks.starts], ids)


def _sample_types(table: StackTable, strings: _StringTable) -> Strings:
    names, units = [], []
    for event in table.events:
        names += ["samples" if len(table.events) == 1 else f"{event.name}_samples", event.name]
        units += ["count", "nanoseconds" if event.is_clock else "count"]
    return messages(_SAMPLE_TYPE, len(names), numbers(1, strings.ids(names)), numbers(2, strings.ids(units)))


def _samples(table: StackTable, weights: Weights, stacks: Runs, strings: _StringTable) -> Strings:
    rows, width = np.arange(weights.size), 2 * len(table.events)
    values = np.zeros((weights.size, width), np.uint64)
    values[rows, 2 * weights.event] = weights.samples
    values[rows, 2 * weights.event + 1] = weights.period
    labels = [
        messages(3, len(table.threads), numbers(1, strings.ids([key] * len(column))), numbers(2, strings.ids(column)))
        for key, column in (
            ("comm", [thread.comm for thread in table.threads]),
            ("pid", [str(thread.pid) for thread in table.threads]),
            ("tid", [str(thread.tid) for thread in table.threads]),
        )
    ]
    return messages(
        _SAMPLE,
        weights.size,
        embedded(1, varints(stacks.items + 1).joined_in_runs(stacks.starts).take(weights.stack)),
        embedded(2, varints(values.ravel()).joined_in_runs(np.arange(weights.size + 1) * width)),
        [render(labels, len(table.threads)).take(weights.thread)],
    )


def _code(table: StackTable, locations: Runs, strings: _StringTable) -> Iterator[Strings]:
    frames = table.frames
    binary = np.array([function.binary for function in table.functions], np.int32)[frames.function]
    # pprof gives a function one file, so there is one for each file that a function has code from.
    functions = group_rows(frames.function, frames.file)
    first = functions.first_row
    names = strings.ids(function.name for function in table.functions)[frames.function[first]]
    files = strings.ids([*table.files, ""])[frames.file[first]]
    yield messages(_FUNCTION, functions.size, numbers(1, _ids(functions.size)), numbers(2, names), numbers(4, files))

    lines = messages(4, len(binary), numbers(1, functions.of_row + 1), numbers(2, frames.line))
    innermost = locations.firsts
    order = _main_binary_first(table, binary)
    yield messages(
        _LOCATION,
        locations.size,
        numbers(1, _ids(locations.size)),
        numbers(2, binary[innermost] + 1),
        numbers(3, frames.file_offset[innermost]),
        [lines.take(locations.items).joined_in_runs(locations.starts)],
    )

    # Processes map a binary at different places, so addresses are offsets in a mapping of the whole file at 0.
    limit = np.zeros(len(table.binaries), np.uint64)
    np.maximum.at(limit, binary, np.minimum(frames.file_offset, np.uint64(U64_MASK - 1)) + np.uint64(1))
    yield messages(
        _MAPPING,
        len(order),
        numbers(1, order + 1),
        numbers(3, limit[order]),
        numbers(5, strings.ids(named.path for named in table.binaries)[order]),
        numbers(6, strings.ids(named.build_id for named in table.binaries)[order]),
        # It has functions, files, lines and inlined frames, so pprof must not look for local binaries.
        *(numbers(field, np.ones(len(order), np.uint8)) for field in (7, 8, 9, 10)),
    )


def _main_binary_first(table: StackTable, binary_of_frame: I32) -> I64:
    """pprof names a profile after its first mapping: the program that occurs most, rather than a library."""
    uses = np.bincount(binary_of_frame[table.stacks.items], minlength=len(table.binaries))
    is_library = np.array([".so" in binary.name or binary.name.startswith("[") for binary in table.binaries])
    return np.lexsort((-uses, is_library))


def _ids(count: int) -> I64:
    return np.arange(1, count + 1)
