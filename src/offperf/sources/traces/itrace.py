"""perf's `--itrace`: which samples to make from a hardware trace."""

import re
from typing import Any, Literal, NamedTuple

from offperf.model.errors import UsageError

PeriodUnit = Literal["instructions", "ticks", "ns"]


class Itrace(NamedTuple):
    """Each field's letter is in `_SWITCHES`, or beside it. A decoder heeds those that its kind of trace can answer."""

    text: str | None = None
    """As it was typed, if it was."""
    is_default: bool = False
    decodes: bool = True
    instructions: bool = False
    cycles: bool = False
    period: int = 0
    """Between instructions or cycles samples. 0 means as often as can be."""
    period_unit: PeriodUnit = "instructions"
    branches: bool = False
    calls: bool = False
    """With this or `returns`, only those branches are wanted."""
    returns: bool = False
    transactions: bool = False
    ptwrites: bool = False
    power: bool = False
    aux_output: bool = False
    interrupts: bool = False
    errors: bool = False
    error_flags: frozenset[str] = frozenset()
    """Such as `-o`, which hides overflows."""
    is_for_listing: bool = False
    """For views that list samples in order: errors become samples, and all get a depth. No letter sets it."""
    log: bool = False
    log_flags: frozenset[str] = frozenset()
    first_level_cache: bool = False
    last_level_cache: bool = False
    memory: bool = False
    tlb: bool = False
    remote_access: bool = False
    stack_depth: int = 0
    """g: frames for each sample that is made. 0 for no stacks, here and in the next three."""
    recorded_stack_depth: int = 0
    """G: frames for each sample that was recorded."""
    last_branches: int = 0
    """l"""
    recorded_last_branches: int = 0
    """L"""
    skip: int = 0
    """s: how many samples to leave out at the start."""
    quick: int = 0
    """q: how often it was given."""
    approximate_ipc: bool = False
    timeless: bool = False
    timestamps_are_kernel_time: bool = False
    event: str | None = None
    """For Arm SPE: an event that is asked for by name, and so is made even if no letter selects it."""


_SWITCHES = {
    "i": "instructions",
    "y": "cycles",
    "b": "branches",
    "c": "calls",
    "r": "returns",
    "x": "transactions",
    "w": "ptwrites",
    "p": "power",
    "o": "aux_output",
    "I": "interrupts",
    "e": "errors",
    "d": "log",
    "f": "first_level_cache",
    "m": "last_level_cache",
    "M": "memory",
    "t": "tlb",
    "a": "remote_access",
    "A": "approximate_ipc",
    "Z": "timeless",
    "T": "timestamps_are_kernel_time",
}
_SIZES = {
    "g": ("stack_depth", 16),
    "G": ("recorded_stack_depth", 16),
    "l": ("last_branches", 64),
    "L": ("recorded_last_branches", 64),
}
_LARGEST_SIZE = 1024
_FLAGS = {"e": ("error_flags", "ol"), "d": ("log_flags", "aeo")}
_UNITS: dict[str, tuple[PeriodUnit, int]] = {
    "i": ("instructions", 1),
    "t": ("ticks", 1),
    "ms": ("ns", 10**6),
    "us": ("ns", 10**3),
    "ns": ("ns", 1),
}
_DEFAULT_PERIOD_NS = 100_000
_ITEM = re.compile(
    r"[iy][ ,]*(?P<period>[0-9]+)[ ,]*(?P<unit>[mun]s|.?)|[gGlL][ ,]*(?P<size>[0-9]+)|s *(?P<skip>[0-9]+)"
    r"|[ed](?P<flags>(?: *[-+] *.?)+)|[^ ,]",
    re.DOTALL,
)

_ALWAYS_BY_DEFAULT: dict[str, Any] = {_SWITCHES[letter]: True for letter in "bxwpoIefmMta"} | {"is_default": True}
DEFAULT = Itrace(**_ALWAYS_BY_DEFAULT, instructions=True, cycles=True, period=_DEFAULT_PERIOD_NS, period_unit="ns")
SCRIPT_DEFAULT = Itrace(**_ALWAYS_BY_DEFAULT, calls=True, period=1)
ALL_BRANCHES = Itrace(branches=True)
"""Unlike the letter b it leaves out the starts of tracing, which come from no code."""
NO_DECODING = Itrace(decodes=False)


def parse_itrace(text: str) -> Itrace:
    values: dict[str, Any] = {}
    for item in _ITEM.finditer(text):
        try:
            values |= _meaning(item, values)
        except ValueError as error:
            remedy = "For example: --itrace=i100us, --itrace=i1000ig32, --itrace=cre or --itrace=M. See --help."
            raise UsageError(f"--itrace={text}: {error}", remedy=remedy) from None
    if values.get("instructions") or values.get("cycles"):
        values = {"period": _DEFAULT_PERIOD_NS, "period_unit": "ns"} | values
    return Itrace(text, **values)


def _meaning(item: re.Match[str], so_far: dict[str, Any]) -> dict[str, Any]:
    letter = item[0][0]
    if letter == "q":
        return {"quick": so_far.get("quick", 0) + 1}
    if letter == "s":
        if not item["skip"]:
            raise ValueError("s needs the number of samples to skip")
        return {"skip": _fitting(int(item["skip"]))}
    if letter in _SIZES:
        name, size = _SIZES[letter]
        if not 1 <= (size := int(item["size"] or size)) <= _LARGEST_SIZE:
            raise ValueError(f"the size after {letter} must be from 1 to {_LARGEST_SIZE}")
        return {name: size}
    if letter not in _SWITCHES:
        raise ValueError(f"'{letter}' is none of the letters {''.join([*_SWITCHES, *_SIZES])}sq")
    values: dict[str, Any] = {_SWITCHES[letter]: True}
    if letter in "cr":
        values["branches"] = True
    if item["period"]:
        if (unit := item["unit"] or "ns") not in _UNITS:
            raise ValueError(f"the period {item['period']} needs one of the units {', '.join(_UNITS)}")
        values |= {"period_unit": _UNITS[unit][0], "period": _fitting(int(item["period"]) * _UNITS[unit][1])}
    if item["flags"]:
        name, known = _FLAGS[letter]
        flags = re.findall("[-+].?", item["flags"].replace(" ", ""))
        if any(len(flag) < 2 or flag[1] not in known for flag in flags):
            raise ValueError(f"the flags of {letter} are {', '.join(known)}, each after + or -")
        values[name] = frozenset([*so_far.get(name, ()), *flags])
    return values


def _fitting(number: int) -> int:
    if number >> 63:
        raise ValueError(f"{number} is too large")
    return number
