"""What the screens of a function's source and of its instructions share: searching, and the choice of figures."""

from typing import Any, cast

from textual.binding import Binding

from offperf.analysis.annotate.result import PercentType
from offperf.text.annotate import AnnotateLayout
from offperf.tui.cells import contains
from offperf.tui.screens import ListScreen, Prompt

LISTING_KEYS = [
    Binding("H", "hot(0)", "hottest"),
    Binding("tab", "hot(1)", "next hot"),
    Binding("slash", "search", "search", key_display="/"),
    Binding("right_square_bracket", "turn(1)", "next function", key_display="]"),
    *(
        Binding(key, action, show=False)
        for key, action in {
            "shift+tab": "hot(-1)",
            "n": "find(1)",
            "N": "find(-1)",
            "left_square_bracket": "turn(-1)",
            "f": "toggle_layout('full_paths')",
            "t": "figure",
            "p": "percent_type('local', 'global')",
            "b": "percent_type('period', 'hits')",
        }.items()
    ),
]


class ListingScreen(ListScreen):
    def __init__(self, layout: AnnotateLayout) -> None:
        super().__init__()
        self.listing_layout, self._search = layout, ""

    def text_at(self, index: int) -> str:
        raise NotImplementedError

    def restyled(self) -> None:
        """Shows the same place in the new layout."""
        raise NotImplementedError

    @property
    def layout_marks(self) -> tuple[str, ...]:
        kind = self.listing_layout.percent_type
        return () if kind == "local-period" else (kind.replace("-", " "),)

    def action_search(self) -> None:
        def search(text: str | None) -> None:
            if text:
                self._search = text
                self.action_find(1)

        self.app.push_screen(Prompt("Search", self._search), search)

    def action_find(self, step: int) -> None:
        count = self.lines.count
        lines = ((self.lines.cursor + step * distance) % count for distance in range(1, count + 1))
        if not self._search:
            self.action_search()
        elif (found := next((at for at in lines if contains(self._search, self.text_at(at))), None)) is None:
            self.say(f"'{self._search}' is not in this function.")
        else:
            self.lines.select(found)

    def action_toggle_layout(self, name: str) -> None:
        change: dict[str, Any] = {name: not getattr(self.listing_layout, name)}
        self._restyle(self.listing_layout._replace(**change))

    def action_figure(self) -> None:
        figure = self.listing_layout.figure
        self._restyle(
            self.listing_layout._replace(
                figure="Period" if figure == "Percent" else "Samples" if figure == "Period" else "Percent"
            )
        )

    def action_percent_type(self, one: str, other: str) -> None:
        old = self.listing_layout.percent_type
        new = old.replace(one, other) if one in old else old.replace(other, one)
        self._restyle(self.listing_layout._replace(percent_type=cast(PercentType, new)))

    def _restyle(self, style: AnnotateLayout) -> None:
        self.listing_layout = style
        self.restyled()
