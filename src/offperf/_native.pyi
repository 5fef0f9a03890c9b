"""The byte-level loops. Each section is one folder of native/."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_U8: TypeAlias = NDArray[np.uint8]
_U16: TypeAlias = NDArray[np.uint16]
_U32: TypeAlias = NDArray[np.uint32]
_U64: TypeAlias = NDArray[np.uint64]
_I32: TypeAlias = NDArray[np.int32]
_I64: TypeAlias = NDArray[np.int64]
_Buffer: TypeAlias = bytes | memoryview | _U8

class MalformedError(ValueError):
    """Input that breaks its format. `args` holds the cause and the offset."""

# columns

def group_rows(columns: list[NDArray[Any]], rows: int, /) -> tuple[_I32, _I64]: ...
def sum_by_group(group: _I32, values: _U64, groups: int, /) -> _U64: ...
def render(parts: list[Any], rows: int, /) -> tuple[_U8, _I64]: ...
def interleave(sources: list[Any], source_of_row: _I32, /) -> tuple[_U8, _I64]: ...

# records

# stacks

# symbols

def demangle_cxx(name: bytes, /) -> bytes: ...

# dwarf

# unwind

# calltree
