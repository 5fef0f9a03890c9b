"""The bits of a memory sample's `data_src` word, each at its place in the word, as linux/perf_event.h defines them."""

from enum import IntEnum

LOAD, STORE = 1 << 1, 1 << 2
LOCKED = 1 << 25
REMOTE = 1 << 37
BLOCKED_BY_DATA, BLOCKED_BY_ADDRESS = 1 << 41, 1 << 42
HOPS = 7 << 43
NOT_RECORDED = 0x1E05080021
"""Each part saying "not available"."""


class Level(IntEnum):
    UNKNOWN = 1 << 5
    HIT = 1 << 6
    MISS = 1 << 7
    L1 = 1 << 8
    FILL_BUFFER = 1 << 9
    L2 = 1 << 10
    L3 = 1 << 11
    LOCAL_RAM = 1 << 12
    REMOTE_RAM_1 = 1 << 13
    REMOTE_RAM_2 = 1 << 14
    REMOTE_CACHE_1 = 1 << 15
    REMOTE_CACHE_2 = 1 << 16
    IO = 1 << 17
    UNCACHED = 1 << 18


class LevelNumber(IntEnum):
    """The newer way to name the level. These are values of one field, whose mask is UNKNOWN."""

    L1 = 1 << 33
    L2 = 2 << 33
    L3 = 3 << 33
    L4 = 4 << 33
    L2_MISS_BUFFER = 5 << 33
    MEMORY_SIDE_CACHE = 6 << 33
    UNCACHED = 8 << 33
    CXL = 9 << 33
    IO = 10 << 33
    ANY_CACHE = 11 << 33
    FILL_BUFFER = 12 << 33
    RAM = 13 << 33
    PERSISTENT = 14 << 33
    UNKNOWN = 15 << 33


class Snoop(IntEnum):
    UNKNOWN = 1 << 19
    NONE = 1 << 20
    HIT = 1 << 21
    MISS = 1 << 22
    MODIFIED = 1 << 23
    FORWARDED = 1 << 38
    PEER = 1 << 39


class Tlb(IntEnum):
    HIT = 1 << 27
    MISS = 1 << 28
    WALKER = 1 << 31
