"""The byte-level loops. Each section is one folder of native/."""

from collections.abc import Callable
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
def integers_at(data: _Buffer, big_endian: bool, offsets: _U64, shift: int, size: int, /) -> _U64: ...
def count_by_group(group: _I32, groups: int, /) -> _I64: ...
def render(parts: list[Any], rows: int, /) -> tuple[_U8, _I64]: ...
def cut_strings(data: _Buffer, starts: _I64, sizes: _I64, stop_at_nul: bool, /) -> tuple[_U8, _I64]: ...
def string_ids(strings: Any, /) -> _I32: ...
def interleave(sources: list[Any], source_of_row: _I32, /) -> tuple[_U8, _I64]: ...

# records

def find_tool_records(data: _Buffer, start: int, big_endian: bool, /) -> tuple[_U64, int]: ...

class Records:
    def __init__(self, data: _U8, big_endian: bool, attrs: list[Any], ids: _U64, event_of_id: _I32, /) -> None: ...
    def scan(
        self, ranges: list[tuple[int, int]], by_time: bool, progress: Callable[[int], None], /
    ) -> dict[str, Any]: ...
    def sample_fields(self, offsets: _U64, names: list[str], /) -> list[_U64]: ...

# stacks

class AddressSpaces:
    def __init__(self, position: _I64, action: _I32, space: _I32, start: _U64, end: _U64, value: _I32, /) -> None: ...

class LocationTable:
    def locate(
        self, spaces: AddressSpaces, positions: _I64, pids: _I32, addresses: _U64, cpu_modes: _U8, kind: int, /
    ) -> _I32: ...
    def locate_samples(
        self, spaces: AddressSpaces, ips: _U64, misc: _U16, threads: _I32, pid_of_thread: _I32, /
    ) -> _I32: ...
    def stack_tree(
        self, spaces: AddressSpaces, records: Records, samples: _U64, deferred: _U64, user_chains: list[Any], /
    ) -> tuple[_I32, _I32, _I32, _U8]: ...
    def rows_from(self, first: int, /) -> tuple[_I32, _U64, _U8, _U8]: ...

def latest_values(keys: _I32, initial: _I32, change_row: _I64, change_key: _I32, change_value: _I32, /) -> _I32: ...
def nodes_above(leaves: _I32, parent: _I32, /) -> _I32: ...
def walk_stacks(
    leaves: _I32, parent: _I32, entry: _I32, counter_of_entry: _U8, budget: int, frame_starts: _I64, /
) -> tuple[_I64, _I32]: ...

# symbols

def demangle_cxx(name: bytes, /) -> bytes: ...
def parse_kallsyms(text: _Buffer, /) -> tuple[_U64, _U8, _I64, _I32, _I64, _U8, int]: ...
def parse_jit_map(text: _Buffer, /) -> tuple[_U64, _U64, _I64, _U8, int]: ...

ElfSymbolSource: TypeAlias = tuple[_Buffer, _Buffer, _Buffer, list[tuple[int, int, int]], int, bool, bool, int]

def read_elf_symbols(
    tables: list[ElfSymbolSource], descriptors: _Buffer, descriptors_address: int, /
) -> tuple[_U64, _U64, _U8, _I64, _I32, _I64, _U8, _U64, _I64]: ...
def map_descriptor(descriptor: int, size: int, /) -> _U8: ...
def flatten_ranges(start: _U64, end: _U64, /) -> tuple[_U64, _I32]: ...

# dwarf

def look_up_source(
    sections: Any,
    supplement: Any,
    ascending_addresses: _U64,
    code_start: int,
    with_inlines: bool,
    open_split_unit: Callable[[bytes, bytes, int], Any],
    /,
) -> tuple[_I64, _I32, _I32, _I32, list[bytes], list[bytes], list[tuple[int, str]], _U64]: ...

# unwind

class CfiTable:
    def __init__(self, data: _Buffer, elf_vaddr: int, is_eh_frame: bool, big_endian: bool, is_64: bool, /) -> None: ...
    @property
    def damaged(self) -> bool: ...
    def function_ranges(self) -> tuple[_U64, _U64]: ...

class Unwinder:
    def __init__(
        self, tables: object, native: object, compat: object, starts: _U64, file_offsets: _U64, binaries: _I32, /
    ) -> None: ...
    def unwind(
        self, records: Records, spaces: AddressSpaces, positions: _I64, offsets: _U64, /
    ) -> tuple[_I64, _U64, _U8, _U32]: ...
    def leaf_callers(self, records: Records, spaces: AddressSpaces, positions: _I64, offsets: _U64, /) -> _U64: ...
    def clean_chains(
        self, records: Records, spaces: AddressSpaces, positions: _I64, offsets: _U64, /
    ) -> tuple[_I64, _I64, _U64, _U8]: ...

# calltree

def credit_rows(
    items: Any, outermost_first: bool, event_of_item: _I32, events: int, /
) -> tuple[_I32, _I32, _I64, _I32, _U64]: ...

class StackTrie:
    def __init__(self, items: Any, kind_of_frame: _I32, label_of_frame: _I32, /) -> None: ...
    def grow(
        self, context: _I32, key: _I32, outermost_first: bool, min_period: int, min_share: float, rooted: bool, /
    ) -> tuple[_I32, _U64, _U64, _U64, _U64, _I64, _I32]: ...

def survive_missing_pages() -> None:
    """Has SIGBUS on a mapped file reach the Python handler, which must be set first. The page reads as zeros."""
