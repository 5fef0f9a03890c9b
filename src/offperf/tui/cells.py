"""Styled pieces of a line. Names reach the screen only through `piece`, never as markup or control codes."""

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from offperf.text.colors import HOT_PERCENT, NOTABLE_PERCENT

BACKGROUND, PANEL, TEXT, ACCENT = "#14171c", "#232933", "#d5d9e0", "#6cb6ff"

PLAIN = Style(color=TEXT)
BOLD = Style(color="#ffffff", bold=True)
DIM = Style(color="#8b95a5")
FAINT = Style(color="#566070")
MARKED = Style(color=ACCENT, bold=True)
KERNEL = Style(color="#d2a8ff")
INLINED = Style(color="#76d0c8", italic=True)
SOURCE = Style(color="#9ecbff")
WARNING = Style(color="#f0c674")
SELECTED = Style(bgcolor="#27405f")

_HOT, _WARM = Style(color="#ff8a7a", bold=True), Style(color="#8ddb8c")


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(map(_escaped, text))


def piece(text: str, style: Style = PLAIN) -> Segment:
    return Segment(printable(text), style)


def fitted(text: str, width: int, align: str = "<") -> str:
    text = printable(text)
    spare = width - cell_len(text)
    if spare < 0:
        return set_cell_size(text, max(width - 1, 0)) + "…"
    return " " * spare + text if align == ">" else text + " " * spare


def heat(percent: float) -> Style:
    """perf's thresholds."""
    return _HOT if percent >= HOT_PERCENT else _WARM if percent > NOTABLE_PERCENT else DIM


def bar(percent: float, width: int) -> str:
    whole, half = divmod(round(min(percent, 100) * width * 2 / 100), 2)
    return ("━" * whole + "╸" * half).ljust(width)


def contains(needle: str, text: str) -> bool:
    """Case counts only if the needle has a capital."""
    return needle in (text.lower() if needle == needle.lower() else text)


def _escaped(letter: str) -> str:
    code = ord(letter)
    if letter.isprintable():
        return letter
    is_raw_byte = 0xDC80 <= code <= 0xDCFF
    return f"\\x{code & 0xFF:02x}" if code < 0x100 or is_raw_byte else f"\\u{code:04x}"
