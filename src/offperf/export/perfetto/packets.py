"""The messages of a Perfetto trace, a column at a time. The field numbers are those of perfetto_trace.proto."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from offperf.export.protobuf import constant, embedded, fixed_numbers, messages, numbers, only_where
from offperf.model.aggregate import Aggregate
from offperf.model.columns import I32, U64, Integers, group_rows
from offperf.model.strings import Part, Strings, render, valid_text

_PACKET = 1
_TIME, _SEQUENCE, _TRACK_EVENT, _INTERNED, _FLAGS, _DEFAULTS, _TRACK, _SAMPLE = 8, 10, 11, 12, 13, 59, 60, 66
_STATE_IS_CLEARED, _NEEDS_STATE = 1, 2
_EVENT_NAMES, _FUNCTION_NAMES, _FRAMES, _STACKS, _BUILD_IDS, _PATHS, _MAPPINGS = 2, 5, 6, 7, 16, 17, 19

_TRACKS_SEQUENCE = 1
"""Each sampled event has one of the sequences after it, since a sequence has one kind of sample."""


class Mark(IntEnum):
    BEGIN = 1
    END = 2
    INSTANT = 3


def _texts(field: int, texts: Sequence[str | bytes]) -> Strings:
    """A table whose ids start at 1."""
    return messages(field, len(texts), numbers(1, np.arange(len(texts)) + 1), embedded(2, Strings.of(texts)))


def _whole(*columns: Strings) -> Strings:
    """All their rows, as one."""
    return render([column.joined_in_runs(np.array([0, len(column)])) for column in columns], 1)


def stack_tables(table: Aggregate) -> tuple[Strings, I32]:
    """For an aggregate that goes by names: its stacks, to be defined, and the id of each row's."""
    catalog, stacks = table.catalog, group_rows(table.rows.stack)
    binaries, functions = catalog.binaries, catalog.functions
    binary_ids, function_ids = np.arange(len(binaries)) + 1, np.arange(len(functions)) + 1
    binary_of = np.array([function.binary for function in functions], np.int32) + 1
    starts, frames = table.tree.flatten(table.rows.stack[stacks.first_row], outermost_first=True)
    frame_lists = render(numbers(2, catalog.frames.function[frames] + 1), len(frames)).joined_in_runs(starts)
    tables = _whole(
        # Perfetto puts a slash before each part of a path.
        _texts(_PATHS, [binary.path.removeprefix("/") for binary in binaries]),
        _texts(_BUILD_IDS, [binary.build_id for binary in binaries]),
        messages(_MAPPINGS, len(binaries), *(numbers(field, binary_ids) for field in (1, 2, 7))),
        _texts(_FUNCTION_NAMES, [function.name for function in functions]),
        messages(_FRAMES, len(functions), numbers(1, function_ids), numbers(2, function_ids), numbers(3, binary_of)),
        messages(_STACKS, stacks.size, numbers(1, np.arange(stacks.size) + 1), [frame_lists]),
    )
    return tables, stacks.of_row + 1


def _definitions(sequence: int, tables: Strings, *more: list[Part]) -> Strings:
    """The ids in the packets that follow refer to these tables, which take the place of all earlier ones."""
    header = constant(_SEQUENCE, sequence) + constant(_FLAGS, _STATE_IS_CLEARED)
    return messages(_PACKET, 1, header, embedded(_INTERNED, tables), *more)


def _timed(sequence: int, time_ns: U64, field: int, *fields: list[Part]) -> Strings:
    count, header = len(time_ns), constant(_SEQUENCE, sequence) + constant(_FLAGS, _NEEDS_STATE)
    return messages(_PACKET, count, numbers(_TIME, time_ns), header, [messages(field, count, *fields)])


def sample_definitions(event: int, name: str, stacks: Strings) -> Strings:
    timebase = messages(1, 1, embedded(10, Strings.of([valid_text(name)])))
    return _definitions(_TRACKS_SEQUENCE + 1 + event, stacks, embedded(_DEFAULTS, messages(12, 1, [timebase])))


def samples(
    event: int, time_ns: U64, *, cpu: I32, pid: I32, tid: I32, stack: I32, cpu_mode: Integers, counter: U64
) -> Strings:
    """`counter` is the sum of the periods so far on that CPU."""
    columns = (np.maximum(cpu, 0), pid.view(np.uint32), tid.view(np.uint32), stack, cpu_mode, counter)
    fields = (numbers(field, column) for field, column in enumerate(columns, 1))
    return _timed(_TRACKS_SEQUENCE + 1 + event, time_ns, _SAMPLE, *fields)


def mark_definitions(names: Sequence[str], *stacks: Strings) -> Strings:
    return _definitions(_TRACKS_SEQUENCE, _whole(_texts(_EVENT_NAMES, [valid_text(name) for name in names]), *stacks))


def marks(time_ns: U64, track: Integers, mark: Integers | Mark, *details: list[Part]) -> Strings:
    """An end closes the innermost open slice of its track. Perfetto sorts by time, and keeps the order of equals."""
    kind = constant(9, mark) if isinstance(mark, Mark) else numbers(9, mark)
    return _timed(_TRACKS_SEQUENCE, time_ns, _TRACK_EVENT, kind, numbers(11, track), *details)


def named(name: Integers) -> list[Part]:
    """An index into the names that were last defined; -1 for none."""
    return only_where(name >= 0, numbers(10, name + 1))


def with_stack(stack: I32) -> list[Part]:
    return only_where(stack > 0, numbers(56, stack))


def arrow_from(flow: Integers) -> list[Part]:
    return fixed_numbers(47, flow)


def arrow_to(flow: Integers) -> list[Part]:
    return only_where(flow > 0, fixed_numbers(48, flow))


def argument(name: str, values: Integers | Strings) -> list[Part]:
    """Unsigned numbers show as addresses."""
    if isinstance(values, Strings):
        value = embedded(6, values)
    else:
        value = numbers(7 if values.dtype.kind == "u" else 4, values)
    return [messages(4, len(values), [render(embedded(10, Strings.of([name])), 1).data.tobytes()], value)]


def _tracks(uuid: Integers, *fields: list[Part]) -> Strings:
    descriptors = messages(_TRACK, len(uuid), numbers(1, uuid), *fields)
    return messages(_PACKET, len(uuid), constant(_SEQUENCE, _TRACKS_SEQUENCE), [descriptors])


def process_tracks(uuid: Integers, pid: I32, names: Strings) -> Strings:
    return _tracks(uuid, [messages(3, len(uuid), numbers(1, pid), embedded(6, names))])


def thread_tracks(uuid: Integers, pid: I32, tid: I32, names: Strings) -> Strings:
    return _tracks(uuid, [messages(4, len(uuid), numbers(1, pid), numbers(2, tid), embedded(5, names))])


def named_tracks(uuid: Integers, parent: Integers, names: Strings) -> Strings:
    """Those that agree in name and parent are shown as one. The parent 0 is the top."""
    return _tracks(uuid, embedded(2, names), only_where(parent > 0, numbers(5, parent)))
