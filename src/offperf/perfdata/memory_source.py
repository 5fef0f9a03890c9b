"""A memory sample's `data_src` word: what kind of access it was, and where it was served from."""

from collections.abc import Sequence
from typing import NamedTuple, Self

_OPERATIONS = ("N/A", "LOAD", "STORE", "PFETCH", "EXEC")
# The older encoding of the level is a bit set, after three bits for "not known", hit and miss.
_LEVEL_BITS = (
    "L1",
    "LFB/MAB",
    "L2",
    "L3",
    "Local RAM",
    "Remote RAM (1 hop)",
    "Remote RAM (2 hops)",
    "Remote Cache (1 hop)",
    "Remote Cache (2 hops)",
    "I/O",
    "Uncached",
)
_LEVEL_NUMBERS = {
    1: "L1",
    2: "L2",
    3: "L3",
    4: "L4",
    5: "L2 MHB",
    6: "Memory-side Cache",
    8: "Uncached",
    9: "CXL",
    10: "I/O",
    11: "Any cache",
    12: "LFB/MAB",
    13: "RAM",
    14: "PMEM",
}
_NO_LEVEL_NUMBER = (0, 15)
_HOPS = {1: "core, same node", 2: "node, same socket", 3: "socket, same board", 4: "board"}
_SNOOPS = ("N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer")
_TLB_LEVELS = ("N/A", "", "", "L1", "L2", "Walker", "Fault")
_UNKNOWN, _HIT, _MISS = 1, 2, 4


def _names_of_bits(bits: int, names: Sequence[str]) -> list[str]:
    return [name for bit, name in enumerate(names) if bits >> bit & 1 and name]


class MemorySource(NamedTuple):
    """Each part in perf's words."""

    operation: str
    level: str
    snoop: str
    tlb: str
    locked: str
    blocked: str

    @classmethod
    def decode(cls, data_src: int) -> Self:
        def bits(first: int, count: int) -> int:
            return data_src >> first & (1 << count) - 1

        lock, block = bits(24, 2), bits(40, 3)
        reasons = _names_of_bits(block, ("", " Data", " Addr"))
        return cls(
            operation=[*_names_of_bits(bits(0, 5), _OPERATIONS), "No"][0],
            level=_level(bits(5, 14), number=bits(33, 4), is_remote=bool(bits(37, 1)), hops=bits(43, 3)),
            snoop=" or ".join(_names_of_bits(bits(19, 5) | bits(38, 2) << 5, _SNOOPS)) or "N/A",
            tlb=_tlb(bits(26, 7)),
            locked="N/A" if lock & _UNKNOWN else "Yes" if lock else "No",
            blocked=" N/A" if block & _UNKNOWN or not reasons else "".join(reasons),
        )

    def __str__(self) -> str:
        labels = ("OP", "LVL", "SNP", "TLB", "LCK", "BLK")
        return "".join(f"|{label} {part}" for label, part in zip(labels, self, strict=True))


def _level(level_bits: int, *, number: int, is_remote: bool, hops: int) -> str:
    outcome = "hit" if level_bits & _HIT else "miss" if level_bits & _MISS else ""
    if number in _NO_LEVEL_NUMBER:
        place = " or ".join(_names_of_bits(level_bits >> 3, _LEVEL_BITS))
    else:
        distance = ["Remote" if is_remote else "", _HOPS.get(hops, f"{hops} hops") if hops else ""]
        place = " ".join([*filter(None, distance), _LEVEL_NUMBERS.get(number, f"Unknown level {number}")])
    return f"{place} {outcome}" if place else "N/A"


def _tlb(tlb_bits: int) -> str:
    place = " or ".join(_names_of_bits(tlb_bits, _TLB_LEVELS)) or "N/A"
    return " ".join([place, *_names_of_bits(tlb_bits, ("", "hit", "miss"))])
