"""Where an SPE record's load or store found its data, as the `data_src` word of perf's samples.

The events of a record mean the same on every processor. Its Data Source packet says more, but in a code that each
maker chooses, so it is read only for the models that are listed here.
"""

from functools import lru_cache

import numpy as np

from offperf.model.columns import U64, group_rows
from offperf.perfdata import data_src as bits
from offperf.perfdata.data_src import Level, LevelNumber, Snoop, Tlb
from offperf.sources.traces.spe.records import Happened, Operation, Part, Records, has_part


def _hit(level: Level, number: LevelNumber, snoop: Snoop = Snoop.NONE) -> int:
    return Level.HIT | level | number | snoop


_L1 = _hit(Level.L1, LevelNumber.L1)
_L2 = _hit(Level.L2, LevelNumber.L2)
_PEER_CORE = _hit(Level.L2, LevelNumber.L2, Snoop.PEER)
_CLUSTER = _hit(Level.L3, LevelNumber.L3, Snoop.PEER)
_SYSTEM_CACHE = _hit(Level.L3, LevelNumber.L3, Snoop.HIT)
_OTHER_CHIP = Level.UNKNOWN | LevelNumber.UNKNOWN | bits.REMOTE | Snoop.PEER
_DRAM = _hit(Level.LOCAL_RAM, LevelNumber.RAM)
_NOT_KNOWN = Level.UNKNOWN | LevelNumber.UNKNOWN | Snoop.UNKNOWN

_ARM = {0: _L1, 8: _L2, 9: _PEER_CORE, 10: _CLUSTER, 11: _SYSTEM_CACHE, 12: _CLUSTER, 13: _OTHER_CHIP, 14: _DRAM}
_AMPERE = {0: _PEER_CORE, 3: _SYSTEM_CACHE, 5: _OTHER_CHIP, 7: _DRAM, 8: _L1, 9: _L2}
_HISILICON = {
    0: _PEER_CORE,
    1: _PEER_CORE | Snoop.MODIFIED,
    2: _SYSTEM_CACHE,
    3: _hit(Level.L3, LevelNumber.L3, Snoop.MODIFIED),
    4: _hit(Level.REMOTE_CACHE_1, LevelNumber.L3, Snoop.PEER),
    5: _hit(Level.REMOTE_CACHE_1, LevelNumber.L3, Snoop.PEER) | Snoop.MODIFIED,
    6: Level.REMOTE_CACHE_2 | LevelNumber.ANY_CACHE | bits.REMOTE | Snoop.PEER,
    7: Level.REMOTE_CACHE_2 | LevelNumber.ANY_CACHE | bits.REMOTE | Snoop.PEER | Snoop.MODIFIED,
    8: _DRAM,
    9: _hit(Level.REMOTE_RAM_1, LevelNumber.RAM, Snoop.UNKNOWN) | bits.REMOTE,
    13: _hit(Level.IO, LevelNumber.IO),
    16: _L2,
    17: _hit(Level.L2, LevelNumber.L2, Snoop.MODIFIED),
    18: _L1,
}
_ARM_PARTS = {
    "Neoverse N1, N2, V1, V2, V3": (0xD0C, 0xD49, 0xD40, 0xD4F, 0xD84),
    "Cortex-A78C, A715, A720, A720AE, A725": (0xD4B, 0xD4D, 0xD81, 0xD89, 0xD87),
    "Cortex-X1, X1C, X3, X4, X925": (0xD44, 0xD4C, 0xD4E, 0xD82, 0xD85),
}
_CODES_OF_MODEL = {
    **{0x41000000 | part << 4: _ARM for parts in _ARM_PARTS.values() for part in parts},
    0x6D00D490: _ARM,  # Microsoft Cobalt 100, a Neoverse N2
    0x4E000100: _ARM,  # NVIDIA Olympus
    0xC000AC40: _AMPERE,  # AmpereOne AC04
    0x4800D060: _HISILICON,  # HIP12
}
_FARTHEST_FIRST = (
    (Level.L3, Happened.LAST_LEVEL_ACCESS, Happened.LAST_LEVEL_MISS),
    (Level.L2, Happened.L2_ACCESS, Happened.L2_MISS),
    (Level.L1, Happened.L1_ACCESS, Happened.L1_REFILL),
)
_NO_CODE = -1


def knows_codes_of(model: int) -> bool:
    return model in _CODES_OF_MODEL


def data_sources(records: Records, model: int) -> U64:
    code = np.where(has_part(records, Part.SOURCE), records["source"].astype(np.int32), np.int32(_NO_CODE))
    facts = (
        records["operation_class"].copy(),
        records["subclass"] & 1,
        records["events"] & np.uint64(sum(Happened)),
        code,
    )
    alike = group_rows(*facts)
    distinct = zip(*(column[alike.first_row].tolist() for column in facts), strict=True)
    return np.array([_data_source(model, *own) for own in distinct], np.uint64)[alike.of_row]


@lru_cache(maxsize=4096)
def _data_source(model: int, operation: int, is_store: int, events: int, code: int) -> int:
    if operation != Operation.MEMORY:
        return bits.NOT_RECORDED
    codes = _CODES_OF_MODEL.get(model, {})
    if is_store:
        # The codes are for loads. Of the listed cores, only Ampere's give a store events that say where it went.
        place = _NOT_KNOWN if codes in (_ARM, _HISILICON) else _place_by_events(events)
    else:
        place = codes.get(code) or _place_by_events(events)
    word = place | (bits.STORE if is_store else bits.LOAD)
    if events & (Happened.TLB_ACCESS | Happened.TLB_WALK):
        word |= Tlb.WALKER | (Tlb.MISS if events & Happened.TLB_WALK else Tlb.HIT)
    return word


def _place_by_events(events: int) -> int:
    word = bits.REMOTE if events & Happened.REMOTE_ACCESS else 0
    if events & Happened.SNOOPED:
        word |= Snoop.MODIFIED if events & Happened.DATA_MODIFIED else Snoop.HIT
    if events & Happened.RECENTLY_FETCHED:
        return word | Level.FILL_BUFFER | Level.HIT
    for level, access, miss in _FARTHEST_FIRST:
        if events & (access | miss):
            return word | level | (Level.MISS if events & miss else Level.HIT)
    return word
