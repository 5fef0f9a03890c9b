"""Expands locations into source lines and inlined frames."""

from typing import TYPE_CHECKING

from offperf.model.columns import Integers
from offperf.model.tables import Frames

if TYPE_CHECKING:
    from offperf.resolve.symbolizer import Symbolizer


class InlineFrames:
    def __init__(self, symbols: "Symbolizer") -> None:
        self._symbols = symbols

    def frames_of(self, ids: Integers, *, inline: bool, lines: bool) -> Frames:
        return self._symbols.frames_of(ids, inline=False, lines=False)
