"""What recorded branches say about each instruction of a function."""

import numpy as np

from offperf.analysis.annotate.instruction_table import InstructionTable
from offperf.analysis.annotate.result import Annotation, BranchFigures
from offperf.analysis.blocks import Blocks, read_blocks
from offperf.model.columns import U64, rows_by_id
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile


class FunctionBranches:
    def __init__(self, profile: ResolvedProfile, query: Query) -> None:
        # A sample's branches lead through other functions and binaries than its own.
        self._blocks = read_blocks(profile, query.filtered(dsos=(), symbols=())).blocks
        self._events, symbols = profile.recording.events, profile.symbols
        self._rows = {
            (symbols.binary_path(function.binary), function.start, function.name): rows
            for number, rows in rows_by_id(self._blocks.function)
            for function in [symbols.functions[number]]
        }

    def added_to(self, annotation: Annotation) -> Annotation:
        if (rows := self._rows.get((annotation.binary, annotation.start, annotation.symbol))) is None:
            return annotation
        blocks = self._blocks.take(rows)
        blocks = blocks.take(np.array([event.name in annotation.events for event in self._events])[blocks.event])
        found = _figures(blocks, annotation.start, InstructionTable.of(annotation).addresses)
        if annotation.inlined_function:  # Only some of a block's instructions are listed.
            found = {address: figures._replace(ipc=0.0) for address, figures in found.items()}
        return annotation._replace(branches=found)


def _figures(blocks: Blocks, start: int, addresses: U64) -> dict[int, BranchFigures]:
    """By address, for the branches and their targets. The blocks are one function's, which begins at `start`."""
    offsets = (addresses - np.uint64(start)).astype(np.int64)
    blocks = blocks.summed_by(blocks.start, blocks.end)
    whole = blocks.take(blocks.start >= 0)
    targets, branches = whole.summed_by(whole.start), whole.summed_by(whole.end)
    branches = branches.take(np.argsort(branches.end))
    # The runs that reach a branch are those that have begun by then, less those that left by an earlier one.
    begun = np.cumsum(targets.runs)[np.searchsorted(targets.start, branches.end, "right") - 1]
    reached = begun - (np.cumsum(branches.runs) - branches.runs)
    found: dict[int, BranchFigures] = {}

    def note(offset: int, **figures: float) -> None:
        found[start + offset] = found.get(start + offset, BranchFigures())._replace(**figures)  # type: ignore[arg-type]

    onward = reached[np.searchsorted(branches.end, targets.start)]
    for offset, runs, count in zip(targets.start.tolist(), targets.runs.tolist(), onward.tolist(), strict=True):
        note(offset, entered=runs, onward=count)
    columns = (branches.end, branches.runs, reached, branches.predicted, branches.mispredicted)
    for offset, runs, count, right, wrong in zip(*(column.tolist() for column in columns), strict=True):
        note(offset, taken=runs, reached=count, predicted=right, mispredicted=wrong)
    timed = blocks.take(blocks.timed > 0)
    cycles_of = {(s, e): c / n for s, e, c, n in zip(timed.start, timed.end, timed.cycles, timed.timed, strict=True)}
    timed = timed.summed_by(timed.end)
    lengths = np.searchsorted(offsets, timed.end, "right") - np.searchsorted(offsets, timed.start)
    for first, last, cycles, length in zip(timed.start, timed.end, timed.cycles / timed.timed, lengths, strict=True):
        note(int(last), cycles=float(cycles), ipc=float(length / cycles_of[first, last]) if first >= 0 else 0.0)
    return found
