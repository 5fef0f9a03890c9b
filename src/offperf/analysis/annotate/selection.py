"""Finds the function that a user named, or explains why there is none."""

from collections.abc import Iterable

import numpy as np

from offperf.analysis.annotate.costs import Hits
from offperf.analysis.annotate.names import longest_word, matching_names, whole_function
from offperf.model.columns import distinct_ids
from offperf.model.diagnostics import Cause
from offperf.model.errors import OffperfError, UsageError
from offperf.model.tables import BinaryKind
from offperf.query.filters import Filters
from offperf.resolve.profile import ResolvedProfile

_LISTED_CANDIDATES = 20
_LISTED_HINTS = 5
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


def named_functions(profile: ResolvedProfile, hits: Hits, typed: str, filters: Filters) -> list[int]:
    """Several when binaries or source files share the name, or a compiler split the function."""
    functions = profile.symbols.functions
    counts = np.bincount(profile.symbols.function_of(hits.location) + 1, hits.samples.astype(np.float64))[1:]
    samples_of = {function: int(count) for function, count in enumerate(counts.tolist()) if count}
    hottest_first = sorted(samples_of, key=samples_of.__getitem__, reverse=True)
    names = matching_names(typed, (functions[function].name for function in samples_of))
    found = [function for function in hottest_first if functions[function].name in names]
    found = found or _in_symbol_tables(profile, typed, filters)
    if len({whole_function(functions[function].name) for function in found}) > 1 and len(names) != 1:
        listing = _listing(profile, found, samples_of, _LISTED_CANDIDATES)
        raise UsageError(f"'{typed}' fits {len(found)} functions", remedy=f"Name one of them in full:\n{listing}")
    if samples_of.keys() & found:
        return found

    inlining = _inlining_hints(profile, hits, typed)
    hints = inlining or unnamed_code_hints(profile, hits)
    similar = _similar(profile, typed, hottest_first)
    if similar or (hottest_first and not found and not inlining):
        kind = "Similar functions with samples" if similar else "The functions with the most samples"
        hints.append(f"{kind}:\n{_listing(profile, similar or hottest_first, samples_of, _LISTED_HINTS * 2)}")
    path, remedy = profile.recording.path, "\n".join(hints) or None
    if not found:
        place = f" in {', '.join(filters.dsos)}" if filters.dsos else ""
        raise OffperfError(f"no function named '{typed}' was found{place}", path=path, remedy=remedy)
    scope = "" if filters == Filters() else " that pass the filters"
    profile.diagnostics.add("no-samples", f"{typed} has no samples{scope}", path=path, remedy=remedy)
    return found


def unnamed_code_hints(profile: ResolvedProfile, hits: Hits) -> list[str]:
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


def _in_symbol_tables(profile: ResolvedProfile, typed: str, filters: Filters) -> list[int]:
    """Finds aliases, and functions without samples."""
    symbols = profile.symbols
    sampled = set(symbols.binary_of(distinct_ids(profile.samples.location, len(profile.locations))).tolist())
    places: dict[str, list[tuple[int, int]]] = {}
    for number, binary in enumerate(profile.binaries):
        if filters.dsos:
            searched = symbols.binary_name(number) in filters.dsos or symbols.binary_path(number) in filters.dsos
        else:
            searched = number in sampled or binary.kind in (BinaryKind.KERNEL, BinaryKind.KSYMBOL)
        if searched:
            image = symbols.image(number)
            for name, row in image.symbols.names_containing(longest_word(typed), demangled=image.demangles):
                if not image.symbols.is_data[row]:
                    places.setdefault(name, []).append((number, row))
    found = (
        symbols.function_of_symbol(*place) for name in sorted(matching_names(typed, places)) for place in places[name]
    )
    return list(dict.fromkeys(found))


def _inlining_hints(profile: ResolvedProfile, hits: Hits, typed: str) -> list[str]:
    functions = profile.symbols.functions
    frames = profile.symbols.frames_of(hits.location, inline=True, lines=False)
    inlined = [
        function for function in np.unique(frames.function).tolist() if function >= 0 and functions[function].inlined
    ]
    names = matching_names(typed, (functions[function].name for function in inlined))
    rows = np.flatnonzero(
        np.isin(frames.function, [function for function in inlined if functions[function].name in names])
    )
    hosts = np.unique(frames.function[frames.starts[np.searchsorted(frames.starts, rows, "right")] - 1]).tolist()
    host_names = [functions[host].name for host in hosts if host >= 0][:_LISTED_HINTS]
    return [f"It is inlined into {'; '.join(host_names)}. Annotate that instead."] if host_names else []


def _similar(profile: ResolvedProfile, typed: str, candidates: list[int]) -> list[int]:
    import difflib

    names = {function: profile.symbols.functions[function].name for function in candidates}
    near = set(
        difflib.get_close_matches(typed, {name.partition("(")[0] for name in names.values()}, _LISTED_HINTS, 0.7)
    )
    return [
        function for function, name in names.items() if typed.lower() in name.lower() or name.partition("(")[0] in near
    ]


def _listing(profile: ResolvedProfile, functions: Iterable[int], samples_of: dict[int, int], limit: int) -> str:
    import shlex

    symbols = profile.symbols
    rows = [(symbols.functions[function], samples_of.get(function, 0)) for function in functions]
    lines = [
        f"  {shlex.quote(function.name)}  ({symbols.binary_name(function.binary)}, samples: {samples})"
        for function, samples in rows[:limit]
    ]
    return "\n".join(lines + ([f"  and {len(rows) - limit} more"] if len(rows) > limit else []))
