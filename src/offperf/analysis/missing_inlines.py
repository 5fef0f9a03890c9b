"""Says why `--inline` shows little or nothing."""

import numpy as np

from offperf.model.tables import BinaryKind
from offperf.resolve.profile import ResolvedProfile

_NOTABLE_SHARE = 0.5
_NAMED_BINARIES = 3
_BUILT_WITH_DWARF = (BinaryKind.USER, BinaryKind.KERNEL, BinaryKind.MODULE)


def explain_missing_inlines(profile: ResolvedProfile) -> None:
    """Binaries without symbols are left to the line about unresolved samples."""
    if not profile.tally_so_far.total:
        return
    if not profile.has_stacks:
        profile.diagnostics.add(
            "inline-without-stacks",
            "--inline expands call stacks, and the samples have none",
            path=profile.recording.path,
            remedy="Use offperf report --sort inline, or record with -g.",
        )
        return
    symbols = profile.symbols
    at_location = profile.tally_so_far.at_location
    locations = np.flatnonzero(at_location)
    locations = locations[symbols.function_of(locations) >= 0]
    counts = np.bincount(symbols.binary_of(locations), at_location[locations])
    lacking = [
        binary
        for binary in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        if profile.binaries[binary].kind in _BUILT_WITH_DWARF and not symbols.image(binary).has_lines
    ]
    share = counts[lacking].sum() / profile.tally_so_far.total
    if share >= _NOTABLE_SHARE:
        names = [symbols.binary_name(binary) for binary in lacking[:_NAMED_BINARIES]]
        profile.diagnostics.add(
            "inline-without-dwarf",
            f"{share:.1%} of the samples can show no inlined functions, because no DWARF was found for "
            + ", ".join(names + ["and more"] * (len(lacking) > len(names))),
            remedy="Supply the debug files or --vmlinux, or build with -g.",
        )
