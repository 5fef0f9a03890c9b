"""The instructions of a long stretch of code, kept as columns.

Code repeats itself, so instructions with the same bytes share one `Instruction`, their form, which is spelled once.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from offperf.arch.instruction import LAST_NUMBER, Instruction
from offperf.model.columns import I32, I64, U64, U64_MASK, Mask


@dataclass(frozen=True)
class DecodedCode:
    addresses: U64
    """Ascending."""
    form: I32
    forms: list[Instruction]
    """Each as it is at the address where it first occurs."""

    @classmethod
    def of(cls, instructions: Iterable[Instruction]) -> Self:
        forms = list(instructions)
        return cls(np.array([form.address for form in forms], np.uint64), np.arange(len(forms), dtype=np.int32), forms)

    def __len__(self) -> int:
        return len(self.form)

    def __getitem__(self, row: int) -> Instruction:
        return _moved(self.forms[self.form.item(row)], self.addresses.item(row))

    def __iter__(self) -> Iterator[Instruction]:
        return map(_moved, map(self.forms.__getitem__, self.form.tolist()), self.addresses.tolist())

    def take(self, rows: I64 | slice) -> "DecodedCode":
        return DecodedCode(self.addresses[rows], self.form[rows], self.forms)

    def replaced(self, instructions: Mapping[int, Instruction]) -> "DecodedCode":
        """With other instructions in some rows."""
        form = self.form.copy()
        form[list(instructions)] = np.arange(len(instructions)) + len(self.forms)
        return DecodedCode(self.addresses, form, [*self.forms, *instructions.values()])

    def rows_at(self, addresses: U64) -> I64:
        """The instruction that each address lies in; -1 before the first."""
        return np.searchsorted(self.addresses, addresses, "right") - 1

    def targets(self) -> tuple[Mask, U64]:
        """Which are direct jumps and calls, and where those go."""
        is_direct = np.array([form.target is not None for form in self.forms], np.bool_)
        distances = np.array([((form.target or 0) - form.address) & U64_MASK for form in self.forms], np.uint64)
        return is_direct[self.form], self.addresses + distances[self.form]


def _moved(form: Instruction, address: int) -> Instruction:
    first_address, code, mnemonic, operands, flow, target, reference = form
    if address == first_address:
        return form
    if reference is not None:
        reference = (reference + address - first_address) & U64_MASK
    if target is not None and (spelled := LAST_NUMBER.search(operands)):
        target = (target + address - first_address) & U64_MASK
        operands = f"{operands[: spelled.start(1)]}{target:#x}"
    return Instruction(address, code, mnemonic, operands, flow, target, reference)
