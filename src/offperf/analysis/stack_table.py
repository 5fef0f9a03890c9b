"""Weighted stacks with everything named: what exports, the page and merged profiles are made from.

A table is plain data. It refers to no recording or file, so it can be pickled, and its text is valid Unicode.
"""

from typing import Any, NamedTuple

import numpy as np

from offperf.model.columns import I32, U64, Integers, Mask, group_rows
from offperf.model.runs import Runs


class NamedEvent(NamedTuple):
    name: str
    is_clock: bool
    """Whether its periods are nanoseconds."""


class NamedBinary(NamedTuple):
    name: str
    path: str
    build_id: str


UNKNOWN_BINARY = NamedBinary("[unknown]", "[unknown]", "")


class NamedFunction(NamedTuple):
    name: str
    """Code with no symbol is named after its binary and offset; addresses in no binary are one function."""
    binary: int
    in_kernel: bool
    inlined: bool
    resolved: bool


class NamedThread(NamedTuple):
    """A thread that changes its name is two of these."""

    comm: str
    pid: int
    tid: int


class NamedFrames(NamedTuple):
    """A table without details has one frame for each function, with no file, line or address."""

    function: I32
    file: I32
    line: I32
    file_offset: U64
    """In a caller, it lies within the call instruction."""


class Weights(NamedTuple):
    """One row per sample in time order, or per sum of samples."""

    event: I32
    thread: I32
    stack: I32
    period: U64
    samples: U64
    time_ns: U64
    """0 in sums, and when not recorded."""
    cpu: I32
    """-1 in sums, and when not recorded."""

    @property
    def size(self) -> int:
        return len(self.event)

    def take(self, rows: Integers | Mask | slice) -> "Weights":
        columns: list[Any] = [column[rows] for column in self]
        return Weights(*columns)

    def summed(self) -> "Weights":
        """One row for each event, thread and stack."""
        groups = group_rows(self.event, self.thread, self.stack)
        return self.take(groups.first_row)._replace(
            period=groups.sum(self.period),
            samples=groups.sum(self.samples),
            time_ns=np.zeros(groups.size, np.uint64),
            cpu=np.full(groups.size, -1, np.int32),
        )


class StackTable(NamedTuple):
    title: str
    facts: dict[str, str]
    """What to say about the recording, such as its host."""
    events: list[NamedEvent]
    binaries: list[NamedBinary]
    functions: list[NamedFunction]
    files: list[str]
    threads: list[NamedThread]
    frames: NamedFrames
    stacks: Runs
    """Of frames, innermost first. None is empty, and each starts in the function that was sampled."""
    weights: Weights

    def first_event(self) -> "StackTable":
        return self._replace(events=self.events[:1], weights=self.weights.take(self.weights.event == 0))

    def function_stacks(self) -> Runs:
        return self.stacks.mapped(self.frames.function)

    def sampled_functions(self) -> I32:
        """For each stack, the function that `report` gives its Self to: the innermost that is not inlined."""
        frames, function_of_frame = self.stacks.items, self.frames.function
        is_symbol = np.array([not function.inlined for function in self.functions], bool)
        positions = self.stacks.starts[:-1].copy()
        inlined = np.arange(len(positions))
        while len(inlined := inlined[~is_symbol[function_of_frame[frames[positions[inlined]]]]]):
            positions[inlined] += 1
        return function_of_frame[frames[positions]]
