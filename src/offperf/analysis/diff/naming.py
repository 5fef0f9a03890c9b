"""Keeps a binary whose symbols only some recordings have from looking like a change."""

import copy
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from offperf.model.columns import distinct_ids
from offperf.model.diagnostics import Cause, Diagnostics
from offperf.model.tables import BinaryKind
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.unresolved import CAUSE_PHRASES

_KERNEL_KINDS = (BinaryKind.KERNEL, BinaryKind.MODULE)


class _Names(IntEnum):
    """How many of a binary's functions can be named."""

    NONE = 0
    EXPORTED = 1
    ALL = 2


def evenly_named(
    profiles: Sequence[ResolvedProfile], diagnostics: Diagnostics, *, stacks: bool, kernel_only: bool
) -> list[ResolvedProfile] | None:
    """The profiles without the symbols that one of them lacks; None if there are no such symbols.

    With `kernel_only`, other binaries are reported but keep the names that they have, as in perf.
    """
    known = [_names_by_binary(profile, stacks=stacks) for profile in profiles]
    dropped = set()
    for name in sorted({name for by_binary in known for name in by_binary}):
        found = [(*names[name], profile) for names, profile in zip(known, profiles, strict=True) if name in names]
        (least, binary, poorest), (most, _, richest) = (pick(found, key=lambda one: one[0]) for pick in (min, max))
        if least == most:
            continue
        in_kernel = poorest.binaries[binary].kind in _KERNEL_KINDS
        if in_kernel or not kernel_only:
            dropped.add(name)
        cause = CAUSE_PHRASES[poorest.symbols.image(binary).gap_cause]
        diagnostics.add(
            "uneven-symbols",
            f"{name} lacks symbols here ({cause}) that it has in {richest.recording.path}, so "
            + ("it is compared as a whole" if name in dropped else "its rows do not match"),
            path=poorest.recording.path,
            remedy=f"Give {'--kallsyms' if in_kernel else '--symfs'} once for each recording.",
        )
    return [_without(profile, dropped) for profile in profiles] if dropped else None


def _names_by_binary(profile: ResolvedProfile, *, stacks: bool) -> dict[str, tuple[_Names, int]]:
    """For each name of a binary that was hit, its least known build."""
    symbols = profile.symbols
    hit = np.append(profile.stacks.location, profile.samples.location) if stacks else profile.samples.location
    binaries = symbols.binary_of(distinct_ids(hit, len(profile.locations)))
    found: dict[str, tuple[_Names, int]] = {}
    for binary in distinct_ids(binaries[binaries >= 0], len(profile.binaries)).tolist():
        image, name = symbols.image(binary), symbols.binary_name(binary)
        names = _Names.NONE
        if len(image.symbols):
            names = _Names.EXPORTED if image.gap_cause is Cause.STRIPPED else _Names.ALL
        found[name] = min(found.get(name, (names, binary)), (names, binary))
    return found


def _without(profile: ResolvedProfile, names: set[str]) -> ResolvedProfile:
    view = copy.copy(profile)
    view.symbols = profile.symbols.without(i for i, binary in enumerate(profile.binaries) if binary.name in names)
    return view
