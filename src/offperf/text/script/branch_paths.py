"""The brstackinsn, brstackinsnlen and brstackdisasm fields: the instructions that ran on the way to a sample."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offperf.analysis.report.keys.code import srcline_labels
from offperf.analysis.report.options import ReportOptions
from offperf.analysis.report.places import Places
from offperf.analysis.sampled_code import CodeReader, named_target, symbol_labels
from offperf.arch.instruction import LONGEST_INSTRUCTION, UNDECODED, Flow, Instruction
from offperf.model.batch import SampleBatch
from offperf.model.columns import NO_ID, U64, U64_MASK, RowGrouper, group_rows, starts_of
from offperf.model.escaping import one_line
from offperf.model.strings import Part, Strings, Text, decimal, render
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.branches import branches_of
from offperf.text.script.options import ScriptOptions
from offperf.text.script.parts import choose, only_where, per_distinct

_LONGEST_BLOCK = 1 << 14
_LOOK_AHEAD = 128
"""A sample may come after branches that were not recorded. So many bytes from the last target on are then shown."""
_UNCONDITIONAL_JUMPS = ("jmp", "jmpq", "jmpl", "ljmp", "b", "br", "bx", "j", "jr")


class _Block(NamedTuple):
    label: str = ""
    """Names its function, unless the block before it ended there."""
    text: str = ""
    first_function: int = NO_ID
    last_function: int = NO_ID
    length: int = 0
    """How many instructions it has, if its text ends in a branch that awaits its figures."""


class BranchPaths:
    """Each distinct block is decoded and spelled once."""

    def __init__(
        self, profile: ResolvedProfile, code: CodeReader, fields: frozenset[str], options: ScriptOptions
    ) -> None:
        self._profile, self._code, self._fields, self._options = profile, code, fields, options
        self._known = RowGrouper()
        self._blocks: list[_Block] = []

    def of(self, samples: SampleBatch) -> list[Part]:
        rows = self._in_order_of_running(samples)
        sample, extra = rows.extra["sample"], rows.extra
        is_tail, is_first = extra["is_tail"], np.diff(sample, prepend=-1) != 0
        start = np.where(is_first, extra["branch_source"], np.roll(extra["branch_target"], 1))
        end = np.where(is_tail, self._profile.locations.runtime_addr[samples.location[sample]], extra["branch_source"])
        rows = rows._replace(location=self._profile.locate(rows, start))
        ids, new = self._known.add(rows.location, end, is_tail.view(np.uint8), self._code.versions(rows))
        for row in new.tolist():
            self._blocks.append(self._block(rows.take(slice(row, row + 1)), end.item(row), is_tail=is_tail.item(row)))
        used = group_rows(ids)
        labels, texts, *numbers = (
            list(zip(*map(self._blocks.__getitem__, ids[used.first_row]), strict=True)) or [()] * 5
        )
        first_function, last_function, length = (np.array(own, np.int64)[used.of_row] for own in numbers)

        # The latest row that named a function, or began its sample.
        latest = np.maximum.accumulate(np.where((last_function >= 0) | is_first, np.arange(rows.size), 0))
        is_named = is_first | (first_function != last_function[np.roll(latest, 1)])
        starts = np.searchsorted(sample, np.arange(samples.size + 1))
        cycles = np.where(length > 0, extra["branch_cycles"], 0).astype(np.int64)
        so_far = starts_of(cycles)
        flags = (extra[f"branch_{name}"] for name in ("predicted", "mispredicted", "in_transaction", "aborted"))
        parts: list[Part] = [
            Text(Strings.of([*labels, ""]), np.where(is_named, used.of_row, np.int32(used.size))),
            Text(Strings.of(texts), used.of_row),
            per_distinct(_flags, length > 0, *flags, cycles),
            only_where(cycles > 0, [decimal((so_far[1:] - so_far[starts][sample])[cycles > 0]), b"]"]),
            per_distinct(_ipc, np.where(is_first, 0, length), cycles),
            choose(("", "\n"), length > 0),
        ]
        return [choose(("", "\n"), np.diff(starts) > 0), render(parts, rows.size).joined_in_runs(starts)]

    def _in_order_of_running(self, samples: SampleBatch) -> SampleBatch:
        """A row for each branch, and after a sample's newest one a *tail* for the code from there to the sample."""
        profile = self._profile
        rows = branches_of(profile, samples.with_extra(sample=np.arange(samples.size)))
        sample = rows.extra["sample"]
        age = np.arange(rows.size) - np.searchsorted(sample, sample)
        source, older_target = rows.extra["branch_source"], np.roll(rows.extra["branch_target"], -1)
        # With the kernel filtered out, the return from it may be recorded, in the midst of a block.
        kernel = np.uint64(profile.kernel_start())
        is_stray = (source >= kernel) & (older_target < kernel) & (rows.extra["block_start"] >= 0) & (age > 0)
        is_stray &= older_target > 0
        shown = np.flatnonzero((age <= (self._options.max_blocks or rows.size)) & ~is_stray)
        at_sample = source == profile.locations.runtime_addr[samples.location[sample]]
        tails = np.flatnonzero((age == 0) & ~at_sample & ~rows.extra["branch_aborted"])
        both = np.append(shown, tails)
        is_tail = np.arange(len(both)) >= len(shown)
        order = np.lexsort((is_tail, -both, sample[both]))
        return rows.take(both[order]).with_extra(is_tail=is_tail[order])

    def _block(self, row: SampleBatch, end: int, *, is_tail: bool) -> _Block:
        start = self._profile.locations.runtime_addr.item(row.location.item())
        size = _LOOK_AHEAD if is_tail and end < start else end - start
        found = list(self._run(row, start, end, size, is_tail=is_tail)) if 0 <= size < _LONGEST_BLOCK else []
        if is_tail and not found:  # The sample's own instruction is then all that is known.
            at_sample = row._replace(location=self._profile.locate(row, np.array([end], np.uint64)))
            found = list(self._run(at_sample, end, end, 0, is_tail=True))
        if not found:
            return _Block()
        is_whole = found[-1].address == end
        places = self._places(row, np.array([instruction.address for instruction in found], np.uint64))
        lines = srcline_labels(places) if "srcline" in self._fields else [""] * places.size
        functions, offsets = places.function.tolist(), places.symbol_offset.tolist()
        labels = [
            self._label(function, offset, line) if not at or (function != functions[at - 1] and not is_tail) else ""
            for at, (function, offset, line) in enumerate(zip(functions, offsets, lines, strict=True))
        ]
        shows_length, text = "brstackinsnlen" in self._fields, ""
        for at, (instruction, spelled) in enumerate(zip(found, self._spelled(row, found), strict=True)):
            text += f"{labels[at] if at else ''}\t{instruction.address:016x}\t"
            length = f"\tilen: {len(instruction.code)}" if shows_length else ""
            if instruction.address == end and not is_tail:
                text += f"{spelled:30}{length}\t" + (f" srcline: {one_line(lines[at])}\t" if lines[at] else "")
            else:
                text += f"{spelled}{length}\n"
        if not is_whole:
            text += "\t... not reaching sample ...\n" if is_tail else "\tmismatch of LBR data and executable\n"
        return _Block(labels[0], text, functions[0], functions[-1], len(found) if is_whole and not is_tail else 0)

    def _run(self, row: SampleBatch, start: int, end: int, size: int, *, is_tail: bool) -> Iterator[Instruction]:
        symbols = self._profile.symbols
        if (binary := symbols.binary_of(row.location).item()) >= 0 and not self._code.code_at(row.location.item(), 0):
            message, remedy = "its code is not at hand, so its blocks are left out", "Pass --symfs or --vmlinux."
            self._profile.diagnostics.add("code-missing", message, path=symbols.binary_path(binary), remedy=remedy)
        for instruction in self._code.stretch(row.location.item(), size + LONGEST_INSTRUCTION, row.time_ns.item()):
            if instruction.address - start > size:
                return
            yield instruction
            leaves = instruction.flow in (Flow.CALL, Flow.RETURN) or instruction.mnemonic in _UNCONDITIONAL_JUMPS
            if instruction.address == end or (is_tail and leaves):
                return

    def _places(self, row: SampleBatch, addresses: U64) -> Places:
        locations = self._profile.locate(row, addresses, np.zeros(len(addresses), np.int64))
        options = ReportOptions(full_source_path=self._options.full_source_path)
        return Places.at(self._profile, options, locations, lines="srcline" in self._fields)

    def _label(self, function: int, offset: int, line: str) -> str:
        if function < 0:
            return ""
        name = one_line(self._profile.symbols.functions[function].name)
        return f"\t{name}{f'+{offset}' if offset else ''}:" + (f"\t{one_line(line)}\n" if line else "\n")

    def _spelled(self, row: SampleBatch, found: list[Instruction]) -> list[str]:
        as_bytes = [f"insn: {instruction.code.hex(' ')} " for instruction in found]
        if "brstackdisasm" not in self._fields:
            return as_bytes
        targets = np.array([(instruction.target or 0) & U64_MASK for instruction in found], np.uint64)
        labels = symbol_labels(self._profile, self._profile.locate(row, targets, np.zeros(len(found), np.int64)))
        return [
            raw if it.mnemonic == UNDECODED else one_line(named_target(it, None if it.target is None else label))
            for it, label, raw in zip(found, labels, as_bytes, strict=True)
        ]


def _flags(is_branch: int, predicted: int, mispredicted: int, in_transaction: int, aborted: int, cycles: int) -> str:
    flags = {" PRED": predicted, " MISPRED": mispredicted, " INTX": in_transaction, " ABORT": aborted}
    words = "".join(word for word, is_set in flags.items() if is_set)
    return f"#{words}{f' {cycles} cycles [' if cycles else ''}" if is_branch else ""


def _ipc(instructions: int, cycles: int) -> str:
    return f" {np.float32(instructions) / np.float32(cycles):.2f} IPC" if instructions and cycles else ""
