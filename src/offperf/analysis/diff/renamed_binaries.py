"""Finds the binaries that are the same program or library under another name."""

import re

from offperf.analysis.diff.counterparts import most_alike, paired_by
from offperf.analysis.diff.sampled import Sampled
from offperf.model.tables import BinaryKind

_HASH_OR_VERSION = re.compile(r"[-_.](?:[0-9a-f]{7,}|v?\d+)(?![^-_.])")
_LIBRARY = re.compile(r"\.(?:so|node|dll)\b")
_SHARED_SAMPLES = 0.5
_PROGRAM_SAMPLES = 0.01


def renamed_binaries(old: Sampled, new: Sampled) -> dict[str, str]:
    """The later name of each binary that has another one now."""
    olds, news = _only_in(old, new), _only_in(new, old)
    sides = dict.fromkeys(olds, old) | dict.fromkeys(news, new)
    pairs: dict[str, str] = {}

    def left() -> tuple[list[str], list[str]]:
        return [name for name in olds if name not in pairs], [name for name in news if name not in pairs.values()]

    def is_program(name: str) -> bool:
        samples = sides[name].samples_in
        return not _LIBRARY.search(name) and samples[name] >= _PROGRAM_SAMPLES * samples.total()

    pairs |= paired_by(lambda name: next(iter(sides[name].images[name])).binary.build_id, *left())
    pairs |= paired_by(lambda name: _HASH_OR_VERSION.sub("", name), *left())
    if all(left()):
        before, after = _shares(old), _shares(new)
        pairs |= most_alike(lambda a, b: _overlap(before.get(a, {}), after.get(b, {})), *left())
    return pairs | paired_by(is_program, *left())


def _only_in(side: Sampled, other: Sampled) -> list[str]:
    """A file that the other side has mapped is no other's successor, even if it has no samples there."""
    mapped = {binary.name for run in other.runs for binary in run.binaries}
    return [
        name
        for name, _ in side.samples_in.most_common()
        if name not in mapped
        and all(image.binary.kind is BinaryKind.USER for image in side.images[name])
        and not name.startswith("[")
    ]


def _shares(side: Sampled) -> dict[str, dict[str, float]]:
    """By binary, the share of its samples that each function has."""
    shares: dict[str, dict[str, float]] = {}
    for (binary, name), count in (+side.samples).items():
        shares.setdefault(binary, {})[name] = count / side.samples_in[binary]
    return shares


def _overlap(before: dict[str, float], after: dict[str, float]) -> float:
    common = before.keys() & after.keys()
    least = min(sum(shares[name] for name in common) for shares in (before, after))
    return least if least >= _SHARED_SAMPLES else 0
