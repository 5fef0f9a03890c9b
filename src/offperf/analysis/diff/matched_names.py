"""Gives the same code the same name on every side of a comparison: that of the last side."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from offperf.analysis.annotate.source_view import FunctionKey, binary_name
from offperf.analysis.diff.matches import Match, MatchKind
from offperf.analysis.diff.renamed_binaries import renamed_binaries
from offperf.analysis.diff.renamed_functions import renamed_functions, repositioned_functions
from offperf.analysis.diff.sampled import Sampled
from offperf.analysis.function_names import whole_function
from offperf.query.filters import Filters
from offperf.resolve.profile import ResolvedProfile

_COMM_LENGTH = 15


class Named(NamedTuple):
    sides: list[list[ResolvedProfile]]
    """Views of the profiles."""
    matches: list[Match]

    def filters(self, given: Filters) -> Filters:
        """A filter may use any of a thing's names."""

        def widened(names: tuple[str, ...], length: int | None = None) -> tuple[str, ...]:
            found = [
                whole_function(name)[:length]
                for match in self.matches
                if any(other[:length] in names for other in (*match.before, *match.after))
                for name in match.after
            ]
            return tuple(dict.fromkeys((*names, *found)))

        comms = widened(given.comms, _COMM_LENGTH)
        return given._replace(comms=comms, dsos=widened(given.dsos), symbols=widened(given.symbols))


def with_binaries_matched(sides: Sequence[Sequence[ResolvedProfile]], *, stacks: bool) -> Named:
    """Gives renamed binaries their last name. A thread that is named after its program follows it."""
    names = [{binary.name for run in side for binary in run.binaries} for side in sides]
    if all(own == names[-1] for own in names):
        return Named(list(map(list, sides)), [])
    sampled = [Sampled(side, stacks=stacks) for side in sides]
    renames = [*(renamed_binaries(side, sampled[-1]) for side in sampled[:-1]), {}]
    pairs = dict.fromkeys(pair for own in renames for pair in own.items())
    return Named(
        [[_with_binaries(run, own) if own else run for run in side] for side, own in zip(sides, renames, strict=True)],
        [Match(MatchKind.BINARY, (old,), (new,)) for old, new in pairs],
    )


def _with_binaries(profile: ResolvedProfile, renames: Mapping[str, str]) -> ResolvedProfile:
    view = copy.copy(profile)
    # The files are still looked for under the recorded name.
    numbers = [number for number, binary in enumerate(profile.binaries) if binary.name in renames]
    view.symbols = profile.symbols.with_images({number: profile.symbols.image(number) for number in numbers})
    view.binaries = view.symbols.binaries = [
        binary._replace(name=renames.get(binary.name, binary.name)) for binary in profile.binaries
    ]
    comms = {old[:_COMM_LENGTH]: new[:_COMM_LENGTH] for old, new in renames.items()}
    view.comms = [comms.get(comm, comm) for comm in profile.comms]
    return view


def with_functions_matched(named: Named, *, stacks: bool) -> Named:
    """Gives each function one name for all its versions. The matches of the costliest come first."""
    sampled = [Sampled(side, stacks=stacks) for side in named.sides]
    last, renames = sampled[-1], []
    found: list[tuple[int, Match]] = []
    for side in sampled[:-1]:
        moved = repositioned_functions(side, last)
        renamed = renamed_functions(side, last, moved)
        renames.append(moved | renamed)
        found += _matches(side, last, moved, renamed)
    renames.append({})
    versions: dict[FunctionKey, set[str]] = {}
    for side, own in zip(sampled, renames, strict=True):
        for function, names in side.versions.items():
            versions.setdefault(own.get(function, function), set()).update(names)
    # A function that has one symbol throughout keeps that symbol's name.
    kept = {
        name for key, names in versions.items() if len(names) == 1 for name in names if whole_function(name) == key.name
    }
    sides = [[_with_functions(run, own, kept) for run in side] for side, own in zip(named.sides, renames, strict=True)]
    ranked = (match for _, match in sorted(found, key=lambda one: (-one[0], one[1])))
    return Named(sides, list(dict.fromkeys((*named.matches, *ranked))))


def _matches(
    old: Sampled, new: Sampled, moved: Mapping[FunctionKey, FunctionKey], renamed: Mapping[FunctionKey, FunctionKey]
) -> Iterator[tuple[int, Match]]:
    """Each with its samples."""
    for function, before in old.versions.items():
        later = moved.get(function) or renamed.get(function, function)
        after = new.versions.get(later, {later.name} if later != function else set())
        if later != function or (after and len(before | after) > 1):
            kind = MatchKind.POSITION if function in moved else MatchKind.RENAMED
            match = Match(kind if later != function else MatchKind.VERSIONS, (*sorted(before),), (*sorted(after),))
            yield old.samples[function] + new.samples[later], match


def _with_functions(
    profile: ResolvedProfile, renames: Mapping[FunctionKey, FunctionKey], kept: set[str]
) -> ResolvedProfile:
    def name_of(binary: int, name: str) -> str:
        function = FunctionKey(binary_name(profile, binary), whole_function(name))
        if function in renames:
            return renames[function].name
        return name if name in kept else function.name

    view = copy.copy(profile)
    view.symbols = profile.symbols.with_images({})
    view.symbols.rename = name_of
    return view
