"""Text pokes with the names of what they change and, on request, their instructions."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from offperf.analysis.sampled_code import CodeReader, named_target, symbol_labels
from offperf.arch.instruction import UNDECODED, Instruction
from offperf.model.columns import U64_MASK
from offperf.model.escaping import one_tabbed_line
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import PokeRecord, RecordType, parse_poke
from offperf.perfdata.side_records import SideRecords
from offperf.resolve.profile import ResolvedProfile
from offperf.text.record_text import describe_poke


class NamedPoke(NamedTuple):
    poke: PokeRecord
    label: str | None
    """`symbol+0xoffset`"""
    old_code: list[tuple[int, str]]
    """The address and text of each instruction; empty unless asked for."""
    new_code: list[tuple[int, str]]

    def text(self) -> str:
        lines = [describe_poke(self.poke, self.label)]
        for age, code in (("Old", self.old_code), ("New", self.new_code)):
            lines += [f"            {age} insn:  {address:x}  {one_tabbed_line(text)}" for address, text in code]
        return "\n".join(lines) + "\n"


def named_pokes(profile: ResolvedProfile, side: SideRecords, *, disassemble: bool) -> dict[int, NamedPoke]:
    """The pokes among these side records, by row."""
    pokes, epochs = {}, profile.timeline.epochs_after(side)
    for row, record in side.records(RecordType.TEXT_POKE):
        with suppress(ShortData):
            pokes[row] = parse_poke(record)
    reader = CodeReader(profile)

    def instructions(row: int, code: bytes) -> list[Instruction]:
        start = pokes[row].address
        found = list(reader.disassemble(profile.arch, code, start)) if disassemble else []
        if found and found[0].mnemonic == UNDECODED:
            # A kprobe replaces only an instruction's first byte; the rest is in the kernel's code.
            end = np.array([(start + len(code)) & U64_MASK], np.uint64)
            location = profile.locate_in_kernel(epochs[[row]], end).item()
            rest = reader.code_at(location, side.time_ns.item(row))
            found = [i for i in reader.disassemble(profile.arch, code + rest, start) if i.address < start + len(code)]
        return found

    decoded = {row: (instructions(row, poke.old), instructions(row, poke.new)) for row, poke in pokes.items()}
    wanted = [(row, poke.address) for row, poke in pokes.items()]
    wanted += [(row, i.target) for row, (old, new) in decoded.items() for i in old + new if i.target is not None]
    locations = profile.locate_in_kernel(
        epochs[[row for row, _ in wanted]], np.array([at & U64_MASK for _, at in wanted], np.uint64)
    )
    labels: dict[tuple[int, int | None], str | None] = dict(zip(wanted, symbol_labels(profile, locations), strict=True))

    def listing(row: int, code: list[Instruction]) -> list[tuple[int, str]]:
        return [(found.address, named_target(found, labels.get((row, found.target)))) for found in code]

    return {
        row: NamedPoke(poke, labels[row, poke.address], listing(row, decoded[row][0]), listing(row, decoded[row][1]))
        for row, poke in pokes.items()
    }
