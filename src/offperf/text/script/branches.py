"""The brstack, brstacksym and brstackoff fields."""

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, U64, group_rows, sorted_distinct
from offperf.model.strings import Part, Strings, Text, decimal, hexadecimal, render
from offperf.model.tables import BinaryKind
from offperf.objfile.elf import ET_EXEC
from offperf.perfdata.branch_types import BRANCH_TYPES, EXTENDED_BRANCH_TYPES, EXTENDED_TYPE
from offperf.perfdata.sample_fields import Branches
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.addresses import AddressText
from offperf.text.script.parts import choose

BRANCH_FIELDS = ("brstack", "brstacksym", "brstackoff")
"""Only the first of these that is chosen prints."""

_TYPES = ("", *BRANCH_TYPES[1:], *EXTENDED_BRANCH_TYPES)
SPECULATION = ("-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH")


def branch_type(branches: Branches) -> Text:
    return choose(_TYPES, np.where(branches.type == EXTENDED_TYPE, branches.type + branches.new_type, branches.type))


def branch_locations(profile: ResolvedProfile, samples: SampleBatch, branches: Branches) -> tuple[I32, I32]:
    """The locations of the branches' sources, and those of their targets."""
    owners = np.repeat(np.arange(samples.size), 2 * np.diff(branches.starts))
    locations = profile.locate(samples, np.column_stack([branches.source, branches.target]).ravel(), owners)
    return locations[0::2], locations[1::2]


def branch_stacks(
    profile: ResolvedProfile, samples: SampleBatch, branches: Branches, fields: frozenset[str], addresses: AddressText
) -> Strings:
    style = next(name for name in BRANCH_FIELDS if name in fields)
    source: list[Part] = [b"0x", hexadecimal(branches.source)]
    target: list[Part] = [b"0x", hexadecimal(branches.target)]
    if style != "brstack" or "dso" in fields:
        sources, targets = branch_locations(profile, samples, branches)
        source, target = [_ends(profile, sources, style, addresses)], [_ends(profile, targets, style, addresses)]
    parts = [
        b"" if style == "brstacksym" else b" ",
        *source,
        b"/",
        *target,
        choose(("/-", "/M", "/P"), np.where(branches.predicted, 2, branches.mispredicted)),
        choose(("/-", "/X"), branches.in_transaction),
        choose(("/-/", "/A/"), branches.aborted),
        decimal(branches.cycles),
        b"/",
        branch_type(branches),
        choose((f"/{outcome} " for outcome in SPECULATION), branches.speculation.astype(np.int32)),
    ]
    return render(parts, len(branches.source)).joined_in_runs(branches.starts)


def _ends(profile: ResolvedProfile, locations: I32, style: str, addresses: AddressText) -> Text:
    groups = group_rows(locations)
    distinct = locations[groups.first_row]
    if style == "brstacksym":
        parts = addresses.symbol(distinct, with_offset=True)
    else:
        shown = _offsets(profile, distinct) if style == "brstackoff" else profile.locations.runtime_addr[distinct]
        parts = [b"0x", hexadecimal(shown)]
    return Text(render([*parts, *addresses.dso(distinct)], len(distinct)), groups.of_row)


def _offsets(profile: ResolvedProfile, locations: I32) -> U64:
    """File offsets, except in code that always runs at the same address."""
    symbols = profile.symbols
    binaries = symbols.binary_of(locations)

    def is_fixed(binary: int) -> bool:
        if profile.binaries[binary].kind is not BinaryKind.USER:
            return profile.binaries[binary].kind is BinaryKind.KERNEL
        elf = symbols.image(binary).runtime_elf
        return elf is not None and elf.type == ET_EXEC

    fixed = [binary for binary in sorted_distinct(binaries[binaries >= 0]).tolist() if is_fixed(binary)]
    return np.where(
        np.isin(binaries, fixed), profile.locations.runtime_addr[locations], symbols.file_offset_of(locations)
    )
