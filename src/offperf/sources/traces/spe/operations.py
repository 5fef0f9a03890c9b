"""What kind of branch or vector operation an SPE record is of, from its Operation Type packet."""

from functools import cache

import numpy as np

from offperf.model.columns import U8, U64, Mask
from offperf.model.vectors import VectorKind
from offperf.sources.traces.spe.records import Happened, Operation, Records, happened

_CALL_KIND, _RETURN_KIND = 1, 2
_BRANCH, _CALL, _RETURN, _CONDITIONAL, _MISPREDICTED, _NOT_TAKEN = 1, 2, 4, 8, 1 << 15, 1 << 16


def call_kinds(records: Records) -> tuple[Mask, Mask]:
    """Of branches: which are calls, and which returns. Only processors with FEAT_SPE_CRR tell."""
    kind = records["subclass"] >> 3 & 3
    return kind == _CALL_KIND, kind == _RETURN_KIND


def branch_flags(records: Records) -> U64:
    is_call, is_return = call_kinds(records)
    flags = _BRANCH + _CALL * is_call + _RETURN * is_return + _CONDITIONAL * (records["subclass"] & 1)
    flags += _MISPREDICTED * happened(records, Happened.MISPREDICTED)
    flags += _NOT_TAKEN * happened(records, Happened.NOT_TAKEN)
    return np.where(records["operation_class"] == Operation.BRANCH, flags, 0).astype(np.uint64)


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
