"""Finds the binaries that a user named with -d."""

import posixpath
import re

import numpy as np

from offperf.model.columns import I32, Mask
from offperf.model.tables import Binary, BinaryKind
from offperf.resolve.profile import ResolvedProfile

_FILE_ENDING = re.compile(r"(?:\.ko(?:\.\w+)?|\.so(?:\.\d+)*)$")
_KERNEL_FILE = re.compile(r"vmlinu[xz]\b.*|kcore|kernel")
_SUGGESTED = 8


def named_binaries(profile: ResolvedProfile, names: tuple[str, ...]) -> list[int]:
    """The ids of the binaries that these names mean.

    A name in full wins. Otherwise it may lack brackets, directory and file ending, and the kernel is `vmlinux`.
    """
    found = []
    for name in names:
        exact = [number for number, binary in enumerate(profile.binaries) if name in (binary.name, binary.path)]
        found += exact or [number for number, binary in enumerate(profile.binaries) if _fits(name, binary)]
    return found


def lie_in(profile: ResolvedProfile, locations: I32, binaries: list[int]) -> Mask:
    """Which locations lie in the binaries. A kcore makes a module a part of the kernel, so mappings count too."""
    mapped = np.isin(profile.locations.mapping[locations], np.flatnonzero(np.isin(profile.mappings.binary, binaries)))
    return mapped | np.isin(profile.symbols.binary_of(locations), binaries)


def unknown_binary_hint(profile: ResolvedProfile, name: str) -> str:
    import difflib

    stems = {binary.name: _stem(binary.name) for binary in profile.binaries}
    near = difflib.get_close_matches(_stem(name), set(stems.values()), _SUGGESTED)
    similar = [full for full, stem in stems.items() if stem in near or _stem(name) in stem][:_SUGGESTED]
    if similar:
        return f"Did you mean {' or '.join(map(repr, similar))}?"
    return "offperf report -s dso shows the binaries that have samples."


def _fits(name: str, binary: Binary) -> bool:
    if binary.kind is BinaryKind.KERNEL and _KERNEL_FILE.fullmatch(_stem(name)):
        return True
    if binary.kind is BinaryKind.MODULE:  # The kernel spells a file's dashes as underscores.
        return _stem(name).replace("-", "_") == _stem(binary.name)
    return posixpath.basename(name) == binary.name or name == _stem(binary.name)


def _stem(name: str) -> str:
    return _FILE_ENDING.sub("", posixpath.basename(name).strip("[]"))
