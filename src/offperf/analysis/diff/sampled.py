"""The functions that the runs of one side have hit, by the names that they have in any run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from offperf.analysis.annotate.names import longest_word, own_name
from offperf.analysis.annotate.source_view import JIT_BINARY, FunctionKey, binary_name, function_key
from offperf.analysis.diff.compiled import Compiled
from offperf.analysis.function_names import whole_function
from offperf.model.columns import distinct_ids
from offperf.resolve.images import Image
from offperf.resolve.profile import ResolvedProfile


class Sampled:
    """The functions of one side. With `stacks`, their callers count too, as functions without samples."""

    def __init__(self, runs: Sequence[ResolvedProfile], *, stacks: bool) -> None:
        self.runs = runs
        self.samples: Counter[FunctionKey] = Counter()
        self.samples_in: Counter[str] = Counter()
        """By binary, with those that have no symbol."""
        self.versions: dict[FunctionKey, set[str]] = {}
        """The names of each function's symbols."""
        self.images: dict[str, dict[Image, None]] = {}
        self._hottest: dict[FunctionKey, tuple[int, Compiled]] = {}
        self._linkage_names, self._names_with = cache(_linkage_names), cache(_names_with)
        for run in runs:
            self._add(run, stacks=stacks)

    def _add(self, run: ResolvedProfile, *, stacks: bool) -> None:
        symbols, sampled = run.symbols, run.tally.locations
        locations = np.append(sampled, distinct_ids(run.stacks.frame, len(run.locations))) if stacks else sampled
        counts = np.pad(run.tally.at_location[sampled].astype(np.float64), (0, len(locations) - len(sampled)))

        def hit(ids: np.ndarray) -> Iterator[tuple[int, int]]:
            used = np.unique(ids[ids >= 0])
            return zip(used.tolist(), np.bincount(ids + 1, counts)[used + 1].astype(np.int64).tolist(), strict=True)

        for binary, count in hit(symbols.binary_of(locations)):
            self.samples_in[name := binary_name(run, binary)] += count
            self.images.setdefault(name, {})[symbols.image(binary)] = None
        for number, count in hit(symbols.function_of(locations)):
            self.samples[key := function_key(run, number)] += count
            self.versions.setdefault(key, set()).add(symbols.functions[number].name)
            if key not in self._hottest or count > self._hottest[key][0]:
                self._hottest[key] = count, Compiled(run, symbols.functions[number])

    def compiled(self, function: FunctionKey) -> Compiled:
        """Its version with the most samples."""
        return self._hottest[function][1]

    def has_same_code(self, name: str, other: "Sampled") -> bool:
        """Whether the functions of this name have the same instructions and callees on both sides. False if unknown."""
        functions = {function for side in (self, other) for function in side.samples if function.name == name}
        if not functions or any(len(side.versions.get(one, ())) != 1 for one in functions for side in (self, other)):
            return False
        pairs = ((self.compiled(function), other.compiled(function)) for function in functions)
        return all(old.mnemonics and (old.mnemonics, old.callees) == (new.mnemonics, new.callees) for old, new in pairs)

    def lacks(self, function: FunctionKey, other: "Sampled") -> bool:
        """Whether a function that the other side has hit is missing from this one's symbols, sampled or not."""
        if function in self.samples:
            return False
        if function.binary == JIT_BINARY:
            return function.name not in self.jit_names
        builds = {image.binary: image for image in self.images.get(function.binary, ())}.values()
        if any(other.compiled(function).linkage_name in self._linkage_names(image) for image in builds):
            return False
        word = longest_word(own_name(function.name))
        return not any(function.name in self._names_with(image, word) for image in builds)

    @cached_property
    def jit_names(self) -> set[str]:
        """All that was compiled, which differs less from run to run than what was sampled."""
        tables = ((image.symbols, image.demangles) for image in self.images.get(JIT_BINARY, ()))
        names = {
            name for table, demangled in tables for name in table.names_of([*range(len(table))], demangled=demangled)
        }
        return set(map(whole_function, names))


def _linkage_names(image: Image) -> set[str]:
    return set(image.symbols.names_of([*range(len(image.symbols))], demangled=False))


def _names_with(image: Image, word: str) -> set[str]:
    """Demangling a whole table is slow, so only the names that hold a word are."""
    return {whole_function(name) for name, _ in image.symbols.names_containing(word, demangled=image.demangles)}
