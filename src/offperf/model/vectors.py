"""What kind of vector operation a sample was, for the sources that know: its extra column `simd`."""

from enum import IntFlag


class VectorKind(IntFlag):
    SVE = 1
    SME = 2
    ASE = 4
    """Advanced SIMD, also called Neon."""
    PREDICATED = 8
    SOME_LANES_OFF = 16
    ALL_LANES_OFF = 32


def vector_label(kind: int) -> str:
    """As perf spells it: the predicate was empty, partial, full or disabled, and then the extension."""
    extension = VectorKind(kind) & (VectorKind.SVE | VectorKind.SME | VectorKind.ASE)
    marks = {VectorKind.ALL_LANES_OFF: "e", VectorKind.SOME_LANES_OFF: "p", VectorKind.PREDICATED: "f"}
    mark = next((mark for bit, mark in marks.items() if kind & bit), "d" if kind & VectorKind.SVE else ".")
    return f"[{mark}] {extension.name}" if extension else ""
