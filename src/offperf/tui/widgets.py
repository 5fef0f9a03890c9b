"""A list that draws only its visible lines, and a bar of one line."""

from collections.abc import Callable
from typing import ClassVar, TypeAlias

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from offperf.tui.cells import FAINT, SELECTED, piece

Line: TypeAlias = tuple[list[Segment], list[Segment]]
"""The part that stays in place, and the part that scrolls sideways."""

_SIDEWAYS_STEP = 16
_CONTEXT_LINES = 2


def drawn(line: Line, shift: int, width: int, widget: Widget, *, selected: bool = False) -> Strip:
    fixed, rest = Strip(line[0]), Strip(line[1])
    whole = Strip.join([fixed, rest.crop(shift, rest.cell_length)])
    if whole.cell_length > width:
        whole = Strip.join([whole.crop(0, width - 1), Strip([piece("…", FAINT)])])
    base = widget.rich_style + SELECTED if selected else widget.rich_style
    return whole.apply_style(base).adjust_cell_length(width, base)


class Bar(Widget):
    DEFAULT_CSS = "Bar { height: 1; }"

    class Clicked(Message):
        def __init__(self, bar: "Bar", x: int) -> None:
            super().__init__()
            self.bar, self.x = bar, x

    def __init__(self, name: str) -> None:
        super().__init__(id=name)
        self._line: Line = [], []
        self._shift = 0

    def show(self, fixed: list[Segment], rest: list[Segment] | None = None, shift: int = 0) -> None:
        self._line, self._shift = (fixed, rest or []), shift
        self.refresh()

    def render_line(self, y: int) -> Strip:
        return drawn(self._line, self._shift, self.size.width, self)

    def on_click(self, event: events.Click) -> None:
        self.post_message(self.Clicked(self, event.x))


class LineList(ScrollView, can_focus=True, inherit_bindings=False):
    DEFAULT_CSS = "LineList { height: 1fr; overflow-x: hidden; scrollbar-size-vertical: 1; background: $background; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown,space", "page(1)", show=False),
        Binding("home", "edge(False)", show=False),
        Binding("end", "edge(True)", show=False),
        Binding("left", "sideways(-1)", show=False),
        Binding("right", "sideways(1)", show=False),
    ]

    class Moved(Message):
        pass

    class DoubleClicked(Message):
        pass

    def __init__(self, line_at: Callable[[int], Line]) -> None:
        super().__init__()
        self._line_at = line_at
        self.count = self.cursor = self.shift = 0

    def reset(self, count: int, cursor: int, *, centered: bool = False) -> None:
        self.count = count
        self.virtual_size = Size(1, count)
        self.select(cursor, centered=centered)
        # How far it can scroll is known only after the next layout.
        self.call_after_refresh(lambda: self.select(self.cursor, centered=centered))

    def select(self, index: int, *, centered: bool = False) -> None:
        self.cursor = max(min(index, self.count - 1), 0)
        height = self.size.height
        margin = min(_CONTEXT_LINES, max(height - 1, 0) // 2)
        top = min(max(self.scroll_offset.y, self.cursor - height + 1 + margin), self.cursor - margin)
        self.scroll_to(y=max(self.cursor - height // 2 if centered else top, 0), animate=False, immediate=True)
        self.refresh()
        self.post_message(self.Moved())

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        line = self._line_at(index) if index < self.count else ([], [])
        width = self.scrollable_content_region.width
        return drawn(line, self.shift, width, self, selected=index == self.cursor < self.count)

    def action_move(self, lines: int) -> None:
        self.select(self.cursor + lines)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 1, 1))

    def action_edge(self, last: bool) -> None:
        self.select(self.count - 1 if last else 0)

    def action_sideways(self, direction: int) -> None:
        visible = range(self.scroll_offset.y, min(self.scroll_offset.y + self.size.height, self.count))
        widest = max((sum(map(Segment.get_line_length, self._line_at(index))) for index in visible), default=0)
        limit = max(widest - self.scrollable_content_region.width, 0)
        self.shift = max(min(self.shift + direction * _SIDEWAYS_STEP, limit), 0)
        self.select(self.cursor)

    def on_click(self, event: events.Click) -> None:
        if (index := self.scroll_offset.y + event.y) < self.count:
            self.select(index)
            if event.chain == 2:
                self.post_message(self.DoubleClicked())
