"""The closing line about samples that have no symbol."""

import numpy as np

from offperf.model.columns import group_rows
from offperf.model.diagnostics import Cause
from offperf.model.tables import BinaryKind
from offperf.resolve.images import Image
from offperf.resolve.profile import ResolvedProfile

NOTABLE_SHARE = 0.02
_NAMED_GROUPS = 3

CAUSE_PHRASES = {
    Cause.NO_MAPPING: "in no mapping",
    Cause.BINARY_MISSING: "not found",
    Cause.WRONG_BUILD: "wrong build",
    Cause.BINARY_UNREADABLE: "unreadable",
    Cause.STRIPPED: "stripped",
    Cause.NO_SYMBOL: "between symbols",
    Cause.JIT_MAP_MISSING: "no JIT map",
    Cause.KERNEL_SYMBOLS_MISSING: "needs --kallsyms or --vmlinux",
    Cause.KERNEL_ADDRESSES_HIDDEN: "kernel addresses hidden",
    Cause.OTHER_BOOT: "not in another boot's kallsyms",
    Cause.GUEST: "in a guest or hypervisor",
}


def cause_phrase(image: Image, cause: Cause) -> str:
    """Why the binary lacks a name, in a few words. It never asks for an option that was given."""
    options = image.locator.options
    if cause is not Cause.KERNEL_SYMBOLS_MISSING:
        return CAUSE_PHRASES[cause]
    if options.kallsyms:
        return "no usable kallsyms"
    if image.binary.kind is BinaryKind.MODULE:
        return "needs --kallsyms or its .ko"
    return "needs --kallsyms" if options.vmlinux else CAUSE_PHRASES[cause]


def unresolved_summary(profile: ResolvedProfile) -> str | None:
    """None unless the share is notable. Only binaries whose symbols the command asked for count, so nothing is read."""
    symbols, tally = profile.symbols, profile.tally_so_far
    total = tally.total
    if not total or not symbols.binaries_asked_for:
        return None
    samples = tally.at_location
    locations = np.flatnonzero(samples)
    locations = locations[np.isin(symbols.binary_of(locations), list(symbols.binaries_asked_for))]
    locations = locations[symbols.cause_of(locations) != Cause.RESOLVED]
    if profile.recorded is not profile:  # What a trace says while it is off has no address to name.
        locations = locations[profile.locations.runtime_addr[locations] != 0]
    share = samples[locations].sum() / total
    if share < NOTABLE_SHARE:
        return None
    binary, cause = symbols.binary_of(locations), symbols.cause_of(locations)
    groups = group_rows(binary, cause)
    counts = np.bincount(groups.of_row, samples[locations])
    parts = []
    for group in np.argsort(-counts, kind="stable")[:_NAMED_GROUPS].tolist():
        row = groups.first_row[group]
        why, number = Cause(cause[row]), int(binary[row])
        where = CAUSE_PHRASES[why]
        if number >= 0:
            where = f"in {symbols.binary_name(number)} ({cause_phrase(symbols.image(number), why)})"
        parts.append(f"{counts[group] / total:.1%} {where}")
    more = ", and more" if groups.size > _NAMED_GROUPS else ""
    return f"{share:.1%} of the samples have no symbol: {', '.join(parts)}{more}. 'offperf doctor' says what to do."
