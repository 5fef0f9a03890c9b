"""Finds the functions that go by another name in a later build.

A candidate is a name that one build has and the other lacks altogether. It takes evidence beyond that: a function
that was deleted and an unrelated one that was added must stay two rows.
"""

from collections import Counter
from difflib import SequenceMatcher
from functools import cache
from itertools import islice, pairwise

from offperf.analysis.annotate.names import bare_name, own_name
from offperf.analysis.annotate.source_view import JIT_BINARY, FunctionKey
from offperf.analysis.diff.compiled import same_build
from offperf.analysis.diff.counterparts import most_alike, paired_by
from offperf.analysis.diff.jit_positions import moved_jit_names, placed
from offperf.analysis.diff.sampled import Sampled

_MOST_LOOKED_UP = 400
_MOST_COMPARED = 40
_FEWEST_INSTRUCTIONS = 4
_SAME_CODE, _ALIKE_CODE, _ALIKE_NAME = 0.8, 0.4, 0.65


def repositioned_functions(old: Sampled, new: Sampled) -> dict[FunctionKey, FunctionKey]:
    pairs = moved_jit_names(old.jit_names, new.jit_names)
    return {FunctionKey(JIT_BINARY, before): FunctionKey(JIT_BINARY, after) for before, after in pairs.items()}


def renamed_functions(
    old: Sampled, new: Sampled, known: dict[FunctionKey, FunctionKey]
) -> dict[FunctionKey, FunctionKey]:
    """The later name of each renamed function, leaving out those that are `known` to match."""
    rebuilt = {
        name
        for name in old.images.keys() & new.images.keys()
        if not same_build(next(iter(old.images[name])), next(iter(new.images[name])))
    }
    olds = _only_in(old, new, rebuilt, set(known))
    news = _only_in(new, old, rebuilt, set(known.values())) if olds else []
    pairs: dict[FunctionKey, FunctionKey] = {}

    def left() -> tuple[list[FunctionKey], list[FunctionKey]]:
        taken = set(pairs.values())
        return [key for key in olds if key not in pairs], [key for key in news if key not in taken]

    @cache
    def shape(side: Sampled, function: FunctionKey) -> Counter[tuple[str, str]]:
        """Pairs of neighbouring instructions, which survive blocks being laid out in another order."""
        mnemonics = [word for word in side.compiled(function).mnemonics if not word.startswith(("nop", "int3"))]
        return Counter(pairwise(mnemonics) if len(mnemonics) >= _FEWEST_INSTRUCTIONS else ())

    def likeness(before: FunctionKey, after: FunctionKey) -> float:
        if before.binary != after.binary:
            return 0
        name = SequenceMatcher(None, own_name(before.name), own_name(after.name)).ratio()
        first, second = shape(old, before), shape(new, after)
        if not (first and second):
            return name if name >= _ALIKE_NAME and _scope(before) == _scope(after) else 0
        code = 2 * (first & second).total() / (first.total() + second.total())
        return code + name if code >= (_ALIKE_CODE if name >= _ALIKE_NAME else _SAME_CODE) else 0

    # Other parameters or template arguments; another namespace, class or file; and for JIT code, only another name.
    pairs |= paired_by(lambda key: (key.binary, bare_name(key.name)), *left())
    pairs |= paired_by(lambda key: (word := own_name(key.name)).isidentifier() and (key.binary, word), *left())
    pairs |= paired_by(lambda key: key.binary == JIT_BINARY and _all_but_the_name(key.name), *left())
    shifted = {key: _shifted(key.name, known) for key in left()[0] if key.binary == JIT_BINARY}
    pairs |= paired_by(lambda key: key.binary == JIT_BINARY and _all_but_the_name(shifted.get(key, key.name)), *left())
    before, after = left()
    return pairs | most_alike(likeness, before[:_MOST_COMPARED], after[:_MOST_COMPARED])


def _only_in(side: Sampled, other: Sampled, binaries: set[str], taken: set[FunctionKey]) -> list[FunctionKey]:
    """The costliest first."""
    ranked = (key for key, _ in side.samples.most_common() if key.binary in binaries and key not in taken)
    unsampled = (key for key in ranked if key not in other.samples)
    return [key for key in islice(unsampled, _MOST_LOOKED_UP) if other.lacks(key, side)]


def _scope(function: FunctionKey) -> str:
    if position := placed(function.name):
        return position.path.rpartition("/")[2]
    return bare_name(function.name).removesuffix(own_name(function.name))


def _shifted(name: str, known: dict[FunctionKey, FunctionKey]) -> str:
    """A JIT name, had it moved in its file as the nearest function that is `known` did."""
    if not (own := placed(name)):
        return name
    pairs = ((placed(old.name), placed(new.name)) for old, new in known.items() if own.path in old.name)
    shifts = [(abs(old.line - own.line), new.line - old.line) for old, new in pairs if old and new]
    return f"{own.function} {own.path}:{own.line + min(shifts)[1]}" if shifts and own.line else name


def _all_but_the_name(name: str) -> str:
    """A place in a file, or a class and a signature. Empty for a name that has neither."""
    if position := placed(name):
        return f"{position.path.rpartition('/')[2]}:{position.line}" if position.line else ""
    word = own_name(name)
    return name.replace(f"{word}(", "(") if f"{word}(" in name else ""
