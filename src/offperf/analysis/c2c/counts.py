"""Sorts memory accesses into the kinds that matter for contention."""

from typing import NamedTuple

from offperf.perfdata import data_src as bits
from offperf.perfdata.data_src import Level, LevelNumber, Snoop

_REMOTE_LEVELS = Level.REMOTE_RAM_1 | Level.REMOTE_RAM_2 | Level.REMOTE_CACHE_1 | Level.REMOTE_CACHE_2
_OTHER_CORE_OF_THE_NODE = 1 << 43
_PLACE_OF_LEVEL = {
    Level.UNCACHED: "uncached_loads",
    Level.IO: "io_loads",
    Level.FILL_BUFFER: "fill_buffer_hits",
    Level.L1: "l1_hits",
    Level.L2: "l2_hits",
    Level.L3: "llc_hits",
    Level.LOCAL_RAM | Level.REMOTE_RAM_1 | Level.REMOTE_RAM_2: "local_dram",
}
_PLACE_OF_NUMBER: dict[int, str] = {
    LevelNumber.UNCACHED: "uncached_loads",
    LevelNumber.IO: "io_loads",
    LevelNumber.FILL_BUFFER: "fill_buffer_hits",
    LevelNumber.L1: "l1_hits",
    **dict.fromkeys((LevelNumber.L2, LevelNumber.L2_MISS_BUFFER), "l2_hits"),
    **dict.fromkeys((LevelNumber.L3, LevelNumber.L4, LevelNumber.MEMORY_SIDE_CACHE, LevelNumber.ANY_CACHE), "llc_hits"),
    **dict.fromkeys((LevelNumber.RAM, LevelNumber.PERSISTENT, LevelNumber.CXL), "local_dram"),
}


class AccessCounts(NamedTuple):
    """Numbers of samples. A HITM is a load that found its line modified in another core's cache."""

    records: int = 0
    locked: int = 0
    blocked_by_data: int = 0
    blocked_by_address: int = 0
    unmapped: int = 0
    """The data or the code lies in no recorded mapping."""
    unparsed: int = 0
    """Neither loads nor stores."""
    loads: int = 0
    loads_without_address: int = 0
    load_misses: int = 0
    uncached_loads: int = 0
    """This and those up to `remote_dram` say where a load was served, so no load is in two of them."""
    io_loads: int = 0
    fill_buffer_hits: int = 0
    l1_hits: int = 0
    l2_hits: int = 0
    llc_hits: int = 0
    local_hitm: int = 0
    remote_hitm: int = 0
    remote_hits: int = 0
    local_dram: int = 0
    remote_dram: int = 0
    shared_dram: int = 0
    """Loads from DRAM of a line that some cache also held."""
    local_peer: int = 0
    """Loads that another core's cache served, which is what Arm reports in place of HITM."""
    remote_peer: int = 0
    stores: int = 0
    stores_without_address: int = 0
    uncached_stores: int = 0
    store_l1_hits: int = 0
    store_l1_misses: int = 0
    stores_without_level: int = 0

    @property
    def hitm(self) -> int:
        return self.local_hitm + self.remote_hitm

    @property
    def peer(self) -> int:
        return self.local_peer + self.remote_peer

    @property
    def llc_misses(self) -> int:
        return self.local_dram + self.remote_dram + self.remote_hits + self.remote_hitm


def counts_of_access(data_src: int, has_address: bool, is_mapped: bool) -> AccessCounts:
    marks = {
        "locked": bits.LOCKED,
        "blocked_by_data": bits.BLOCKED_BY_DATA,
        "blocked_by_address": bits.BLOCKED_BY_ADDRESS,
    }
    kinds = {"records": True} | {name: bool(data_src & bit) for name, bit in marks.items()}
    if not data_src & (bits.LOAD | bits.STORE):
        kinds["unparsed"] = True
    else:
        operation, details = ("loads", _load) if data_src & bits.LOAD else ("stores", _store)
        kinds |= {operation: True, f"{operation}_without_address": not has_address}
        kinds |= (details(data_src) | {"unmapped": not is_mapped}) if has_address else {}
    return AccessCounts(**{name: int(is_one) for name, is_one in kinds.items()})


def _place(data_src: int) -> str:
    """Empty if it is not known. The older bits and the newer number mean the same, but a kernel may set only one."""
    by_number = _PLACE_OF_NUMBER.get(data_src & LevelNumber.UNKNOWN, "")
    return next((place for levels, place in _PLACE_OF_LEVEL.items() if data_src & levels), by_number)


def _load(data_src: int) -> dict[str, bool]:
    is_far = data_src & bits.REMOTE and data_src & bits.HOPS != _OTHER_CORE_OF_THE_NODE
    is_remote = bool(data_src & _REMOTE_LEVELS or is_far)
    place = _place(data_src) if data_src & Level.HIT else ""
    is_in_a_shared_cache = place in ("l2_hits", "llc_hits")
    if data_src & Snoop.MODIFIED and (is_remote or is_in_a_shared_cache):
        place = "remote_hitm" if is_remote else "local_hitm"
    elif is_remote and place == "local_dram":
        place = "remote_dram"
    elif is_remote and (is_in_a_shared_cache or data_src & (Snoop.HIT | Snoop.PEER)):
        place = "remote_hits"
    return {
        **({place: True} if place else {}),
        "load_misses": bool(data_src & Level.MISS),
        "shared_dram": place.endswith("dram") and bool(data_src & Snoop.HIT),
        "remote_peer" if is_remote else "local_peer": bool(data_src & Snoop.PEER),
    }


def _store(data_src: int) -> dict[str, bool]:
    place = _place(data_src)
    return {
        "uncached_stores": place == "uncached_loads" and bool(data_src & Level.HIT),
        "store_l1_hits": place == "l1_hits" and bool(data_src & Level.HIT),
        "store_l1_misses": place == "l1_hits" and bool(data_src & Level.MISS),
        "stores_without_level": bool(data_src & Level.UNKNOWN),
    }
