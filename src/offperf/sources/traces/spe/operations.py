"""What kind of branch or vector operation an SPE record is of, from its Operation Type packet."""

from functools import cache

import numpy as np

from offperf.model.columns import U8, U64, Mask
from offperf.model.traces import BranchFlag
from offperf.model.vectors import VectorKind
from offperf.perfdata.branch_types import BRANCH_TYPES
from offperf.sources.traces.spe.records import Happened, Operation, Records, happened

_CALL_KIND, _RETURN_KIND = 1, 2
_MOST_CYCLES = 0xFFFF
LAST_BRANCH = np.dtype([("count", "u8"), ("words", "u8", (1, 3))])


def call_kinds(records: Records) -> tuple[Mask, Mask]:
    """Of branches: which are calls, and which returns. Only processors with FEAT_SPE_CRR tell."""
    kind = records["subclass"] >> 3 & 3
    return kind == _CALL_KIND, kind == _RETURN_KIND


def branch_flags(records: Records) -> U64:
    is_call, is_return = call_kinds(records)
    marks = {
        BranchFlag.CALL: is_call,
        BranchFlag.RETURN: is_return,
        BranchFlag.CONDITIONAL: records["subclass"] & 1 != 0,
        BranchFlag.MISPREDICTED: happened(records, Happened.MISPREDICTED),
        BranchFlag.NOT_TAKEN: happened(records, Happened.NOT_TAKEN),
    }
    flags = BranchFlag.BRANCH.value + sum(flag.value * applies for flag, applies in marks.items())
    return np.where(records["operation_class"] == Operation.BRANCH, flags, 0).astype(np.uint64)


def as_last_branches(pc: U64, target: U64, flags: U64, latency: U64, *, big_endian: bool) -> Records:
    """Of LAST_BRANCH: a branch stack that holds the sampled operation, if that is a branch which was taken."""

    def has(flag: BranchFlag) -> Mask:
        return np.asarray(flags & np.uint64(flag), bool)

    kinds = {BranchFlag.CONDITIONAL: "COND", BranchFlag.CALL: "CALL", BranchFlag.RETURN: "RET"}
    kind = np.select(list(map(has, kinds)), list(map(BRANCH_TYPES.index, kinds.values())))
    missed = has(BranchFlag.MISPREDICTED)
    # The value, the first bit and the width of each field of a branch record's last word.
    fields = ((missed, 0, 1), (~missed, 1, 1), (np.minimum(latency, _MOST_CYCLES), 4, 16), (kind, 20, 4))
    word = sum(value.astype(np.uint64) << np.uint64(64 - at - size if big_endian else at) for value, at, size in fields)
    branches = np.empty(len(pc), LAST_BRANCH)
    branches["count"] = has(BranchFlag.BRANCH) & ~has(BranchFlag.NOT_TAKEN)
    branches["words"][:, 0] = np.column_stack([pc, target, word])
    return branches


def vector_kinds(records: Records) -> U8:
    kinds: U8 = _vector_kinds()[records["operation_class"], records["subclass"]]
    if kinds.any():
        kinds[(kinds > 0) & happened(records, Happened.PARTIAL_PREDICATE)] |= VectorKind.SOME_LANES_OFF.value
        kinds[(kinds > 0) & happened(records, Happened.EMPTY_PREDICATE)] |= VectorKind.ALL_LANES_OFF.value
    return kinds


@cache
def _vector_kinds() -> U8:
    """By class and subclass."""
    kinds, subclass = np.zeros((4, 256), np.uint8), np.arange(256)
    sve = np.where(subclass & 0b100, VectorKind.SVE | VectorKind.PREDICATED, VectorKind.SVE)
    kinds[Operation.OTHER] = np.select(
        [subclass & 0b10001001 == 0b1000, subclass & 0b10001001 == 0b10001000, subclass >> 2 == 1],
        [sve, VectorKind.SME.value, VectorKind.ASE.value],
    )
    kinds[Operation.MEMORY] = np.select([subclass & 0b1010 == 0b1000, subclass >> 1 == 2], [sve, VectorKind.ASE.value])
    return kinds
