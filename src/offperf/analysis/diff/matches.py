"""What a comparison took for the same thing, although the two sides call it otherwise."""

from enum import StrEnum
from typing import NamedTuple


class MatchKind(StrEnum):
    BINARY = "binary"
    RENAMED = "renamed"
    POSITION = "position"
    """JIT code whose name holds a file or line that has changed."""
    VERSIONS = "versions"
    """The clones, parts or tiers that a compiler made of one function."""
    LINES = "lines"
    """A source file whose lines are numbered otherwise."""
    INLINING = "inlining"
    MOVED = "moved"
    REPLACED = "replaced"


class Match(NamedTuple):
    kind: MatchKind
    before: tuple[str, ...]
    after: tuple[str, ...]
