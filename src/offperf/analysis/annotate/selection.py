"""Finds the function that a user named, or explains why there is none."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.binaries import named_binaries
from offperf.analysis.annotate.costs import LocationHits
from offperf.analysis.annotate.names import bare_name, longest_word, matching_names
from offperf.analysis.function_names import whole_function
from offperf.model.columns import sorted_distinct
from offperf.model.diagnostics import Cause
from offperf.model.errors import OffperfError, UsageError
from offperf.model.tables import BinaryKind
from offperf.query.filters import Filters
from offperf.resolve.profile import ResolvedProfile

_LISTED_CANDIDATES = 20
_LISTED_HINTS = 5
_PADDING_MARKERS = ("__pfx_", "__cfi_")
_KERNEL_ADVICE = "has no symbols; pass --kallsyms or --vmlinux"
_WHY_UNNAMED = {
    Cause.BINARY_MISSING: "is missing; put it at that path under --symfs, or anywhere in a --symbols-dir",
    Cause.WRONG_BUILD: "was found only as another build; put the recorded one under --symfs",
    Cause.BINARY_UNREADABLE: "cannot be read",
    Cause.STRIPPED: "is stripped; supply its debug file, or pass --group-stripped",
    Cause.JIT_MAP_MISSING: "is missing; put it at that path under --symfs",
    Cause.KERNEL_SYMBOLS_MISSING: _KERNEL_ADVICE,
    Cause.KERNEL_ADDRESSES_HIDDEN: _KERNEL_ADVICE,
    Cause.OTHER_BOOT: "is missing, and the kallsyms is from another boot",
}


class Selection(NamedTuple):
    functions: list[int]
    """Several when binaries or source files share the name, or a compiler split or inlined the function."""
    hits: LocationHits
    inlined: frozenset[str] = frozenset()
    """If the name is that of an inlined function, its full names: `functions` are then those that hold its code."""


def named_functions(profile: ResolvedProfile, hits: LocationHits, typed: str, filters: Filters) -> Selection:
    functions = profile.symbols.functions
    counts = np.bincount(profile.symbols.function_of(hits.location) + 1, hits.samples.astype(np.float64))[1:]
    samples_of = {function: int(count) for function, count in enumerate(counts.tolist()) if count}
    hottest_first = sorted(samples_of, key=samples_of.__getitem__, reverse=True)
    names = matching_names(typed, (functions[function].name for function in samples_of))
    found = [function for function in hottest_first if functions[function].name in names]
    candidates = {} if found else _in_symbol_tables(profile, typed, filters)
    found = found or _functions_at(profile, candidates, sorted(matching_names(typed, candidates)))
    if not samples_of.keys() & found and (inlined := _inlined_code(profile, hits, typed)):
        return inlined
    if len({whole_function(functions[function].name) for function in found}) > 1 and len(names) != 1:
        raise _ambiguous(profile, typed, found, samples_of)
    selection = Selection(found, hits.take(np.isin(profile.symbols.function_of(hits.location), found)))
    if samples_of.keys() & found:
        return selection

    hints = unnamed_code_hints(profile, hits)
    similar = _similar(profile, typed, hottest_first)
    if not found:
        longer = (name for name in candidates if typed in name and not name.startswith(_PADDING_MARKERS))
        ranked = sorted(longer, key=lambda name: (not name.endswith(typed), len(name), name))
        similar = list(dict.fromkeys(similar + _functions_at(profile, candidates, ranked[:_LISTED_HINTS])))
    if similar or (hottest_first and not found):
        kind = "Similar functions" if similar else "The functions with the most samples"
        hints += [f"{kind}:", *_listing(profile, similar or hottest_first, samples_of, _LISTED_HINTS * 2)]
    path = profile.recording.path
    if not found:
        place = f" in {', '.join(filters.dsos)}" if filters.dsos else ""
        raise OffperfError(f"no function named '{typed}' was found{place}", path=path, remedy=hints)
    scope = "" if filters == Filters() else " that pass the filters"
    one_paragraph = " ".join(" ".join(hints).split()) or None
    profile.diagnostics.add("no-samples", f"{typed} has no samples{scope}", path=path, remedy=one_paragraph)
    return selection


def unnamed_code_hints(profile: ResolvedProfile, hits: LocationHits) -> list[str]:
    """The binaries whose functions are unknown, by their share of the samples."""
    symbols = profile.symbols
    causes, binaries = symbols.cause_of(hits.location), symbols.binary_of(hits.location)
    unnamed = np.isin(causes, list(_WHY_UNNAMED)) & (binaries >= 0)
    counts = np.bincount(binaries[unnamed], hits.samples[unnamed].astype(np.float64))
    hints = []
    for binary in np.argsort(-counts, kind="stable")[: min(_LISTED_HINTS, np.count_nonzero(counts))].tolist():
        why = _WHY_UNNAMED[Cause(causes[unnamed & (binaries == binary)][0])]
        hints.append(f"{symbols.binary_path(binary)} ({counts[binary] / hits.samples.sum():.1%} of samples) {why}.")
    return hints


def _in_symbol_tables(profile: ResolvedProfile, typed: str, filters: Filters) -> dict[str, list[tuple[int, int]]]:
    """The binary and row of the names that may fit. This finds aliases, and functions without samples."""
    symbols = profile.symbols
    sampled = set(symbols.binary_of(profile.tally.locations).tolist())
    named = named_binaries(profile, filters.dsos)
    places: dict[str, list[tuple[int, int]]] = {}
    for number, binary in enumerate(profile.binaries):
        if filters.dsos:
            searched = number in named
        else:
            searched = number in sampled or binary.kind in (BinaryKind.KERNEL, BinaryKind.KSYMBOL)
        if searched:
            image = symbols.image(number)
            for name, row in image.symbols.names_containing(longest_word(typed), demangled=image.demangles):
                if not image.symbols.is_data[row]:
                    places.setdefault(name, []).append((number, row))
    return places


def _functions_at(profile: ResolvedProfile, places: dict[str, list[tuple[int, int]]], names: list[str]) -> list[int]:
    return list(dict.fromkeys(profile.symbols.function_of_symbol(*place) for name in names for place in places[name]))


def _inlined_code(profile: ResolvedProfile, hits: LocationHits, typed: str) -> Selection | None:
    """The samples in the inlined copies of a function."""
    functions = profile.symbols.functions
    frames = profile.symbols.frames_of(hits.location, inline=True, lines=False)
    inlined = [at for at in sorted_distinct(frames.function).tolist() if at >= 0 and functions[at].inlined]
    names = matching_names(typed, (functions[at].name for at in inlined))
    chosen = [at for at in inlined if functions[at].name in names]

    def hits_in(wanted: list[int]) -> LocationHits:
        frame_rows = np.flatnonzero(np.isin(frames.function, wanted))
        return hits.take(sorted_distinct(np.searchsorted(frames.starts, frame_rows, "right") - 1))

    # The instances of a template are one function to the user.
    if len({bare_name(name) for name in names}) > 1:
        samples_of = {at: int(hits_in([at]).samples.sum()) for at in chosen}
        raise _ambiguous(profile, typed, sorted(chosen, key=samples_of.__getitem__, reverse=True), samples_of)
    own = hits_in(chosen)
    hosts = [host for host in sorted_distinct(profile.symbols.function_of(own.location)).tolist() if host >= 0]
    return Selection(hosts, own, frozenset(names)) if hosts else None


def _ambiguous(profile: ResolvedProfile, typed: str, found: list[int], samples_of: dict[int, int]) -> UsageError:
    listing = _listing(profile, found, samples_of, _LISTED_CANDIDATES)
    return UsageError(f"'{typed}' fits {len(found)} functions", remedy=["Name one of them in full:", *listing])


def _similar(profile: ResolvedProfile, typed: str, candidates: list[int]) -> list[int]:
    import difflib

    names = {function: profile.symbols.functions[function].name for function in candidates}
    near = set(
        difflib.get_close_matches(typed, {name.partition("(")[0] for name in names.values()}, _LISTED_HINTS, 0.7)
    )
    return [
        function for function, name in names.items() if typed.lower() in name.lower() or name.partition("(")[0] in near
    ]


def _listing(profile: ResolvedProfile, functions: Iterable[int], samples_of: dict[int, int], limit: int) -> list[str]:
    import shlex

    symbols = profile.symbols
    rows = [(symbols.functions[function], samples_of.get(function, 0)) for function in functions]
    lines = [
        f"  {shlex.quote(function.name)}  ({symbols.binary_name(function.binary)}, samples: {samples})"
        for function, samples in rows[:limit]
    ]
    return [*lines, f"  and {len(rows) - limit} more"] if len(rows) > limit else lines
