"""The instructions of an annotated function as columns, since a generated function may have a million of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, overload

import numpy as np

from offperf.analysis.annotate.result import AnnotatedInstruction, Annotation, Cost, InlinedCall, Poke
from offperf.arch.decoded import DecodedCode
from offperf.model.columns import I32, I64, U64

_ROWS_PER_PART = 1 << 15


class Origin(NamedTuple):
    """Where in the source an instruction comes from."""

    file: str | None = None
    line: int = 0
    inlined: tuple[InlinedCall, ...] = ()


class Described(NamedTuple):
    text: str
    target: int | None
    target_name: str | None


@dataclass(frozen=True)
class InstructionTable(Sequence[AnnotatedInstruction]):
    """Each column of ids indexes the list that follows it. An `AnnotatedInstruction` is made when it is asked for."""

    symbol: str
    start: int
    code: DecodedCode
    description: I32
    descriptions: list[Described]
    inner_offset: I64
    """Where a jump inside the function goes, or -1. Such a jump's description ends before its target."""
    cost: I32
    costs: list[Cost]
    """The first is that of no samples."""
    origin: I32
    origins: list[Origin]
    pokes: dict[int, tuple[Poke, ...]]
    """By address."""

    @staticmethod
    def of(annotation: Annotation) -> "InstructionTable":
        """For views. Only the public interface turns the table into a list."""
        assert isinstance(annotation.instructions, InstructionTable)
        return annotation.instructions

    @property
    def addresses(self) -> U64:
        return self.code.addresses

    def __len__(self) -> int:
        return len(self.code)

    @overload
    def __getitem__(self, rows: int) -> AnnotatedInstruction: ...
    @overload
    def __getitem__(self, rows: slice) -> "InstructionTable": ...
    def __getitem__(self, rows: int | slice) -> "AnnotatedInstruction | InstructionTable":
        return self.take(rows) if isinstance(rows, slice) else next(iter(self.take(np.array([rows]))))

    def __iter__(self) -> Iterator[AnnotatedInstruction]:
        for part in self.parts():
            columns = part.addresses, part.code.form, part.description, part.inner_offset, part.cost, part.origin
            for text, address, form, description, offset, cost, origin in zip(
                part.texts(), *(column.tolist() for column in columns), strict=True
            ):
                found, (_, target, name) = self.code.forms[form], self.descriptions[description]
                if offset >= 0:
                    target, name = self.start + offset, f"{self.symbol}+{offset:#x}" if offset else self.symbol
                file, line, inlined = self.origins[origin]
                pokes = self.pokes.get(address, ())
                yield AnnotatedInstruction(
                    address, found.code, self.costs[cost], found.flow, text, target, name, file, line, inlined, pokes
                )

    def take(self, rows: I64 | slice) -> "InstructionTable":
        return replace(
            self,
            code=self.code.take(rows),
            description=self.description[rows],
            inner_offset=self.inner_offset[rows],
            cost=self.cost[rows],
            origin=self.origin[rows],
        )

    def parts(self) -> Iterator["InstructionTable"]:
        """Runs of rows that are short enough to be made into objects."""
        return (self.take(slice(first, first + _ROWS_PER_PART)) for first in range(0, len(self), _ROWS_PER_PART))

    def texts(self) -> list[str]:
        descriptions, symbol, start = self.descriptions, self.symbol, self.start
        texts = [descriptions[number][0] for number in self.description.tolist()]
        jumps = np.flatnonzero(self.inner_offset >= 0)
        for row, offset in zip(jumps.tolist(), self.inner_offset[jumps].tolist(), strict=True):
            texts[row] += f"{start + offset:x} <{symbol}+0x{offset:x}>" if offset else f"{start:x} <{symbol}>"
        return texts
