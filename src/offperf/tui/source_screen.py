"""One function's own lines, from which its callees, callers, hosts and instructions can be reached."""

from collections.abc import Iterator
from itertools import islice
from typing import ClassVar

from rich.segment import Segment
from textual.binding import Binding, BindingType

from offperf.analysis.annotate.names import bare_name
from offperf.analysis.annotate.result import Annotation
from offperf.analysis.annotate.source_view import FunctionKey, FunctionLine, SourceView
from offperf.text.annotate import AnnotateLayout
from offperf.tui.annotate_screen import AnnotateScreen
from offperf.tui.cells import DIM, piece
from offperf.tui.functions import Functions
from offperf.tui.listing_screen import LISTING_KEYS, ListingScreen
from offperf.tui.narrowing import transform_marks
from offperf.tui.screens import HELP_KEY, Menu
from offperf.tui.source_lines import Link, SourceLines
from offperf.tui.turns import in_turn
from offperf.tui.widgets import Line


class SourceScreen(ListingScreen):
    HELP = """
Finding the cost
  H               The hottest line
  Tab Shift-Tab   The next cooler or hotter line
  Enter           Open the function that the line calls, inlines or names
  c               Choose one of the function's callers
  a               Show the instructions, at this line's
  / n N           Search, and find the next or previous match
  ] [             The next or previous function

The listing
  Self            The line's own cost, with all that is inlined at it
  Calls           The cost of what it calls
  f               Show or hide the directories of source files
  t               Show percentages, periods or samples
  p               Count percentages from the function, or from the whole
  b               Count percentages in periods, or in samples
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        HELP_KEY,
        Binding("q,escape,backspace", "leave", "back", key_display="q"),
        Binding("enter", "follow", "follow", key_display="⏎"),
        Binding("a", "instructions", "assembly"),
        Binding("c", "callers", "callers"),
        *LISTING_KEYS,
    ]

    def __init__(
        self,
        functions: Functions,
        view: SourceView,
        style: AnnotateLayout,
        *,
        more: Iterator[SourceView] | None = None,
        callee: FunctionKey | None = None,
    ) -> None:
        """It opens at the hottest line, among those that lead to `callee` if there are any."""
        super().__init__(style)
        self._functions, self._views, self._more, self._index, self._callee = functions, [view], more, 0, callee
        self._listing = self._new_listing()

    def on_mount(self) -> None:
        self._show(None)

    def line_at(self, index: int) -> Line:
        return self._listing.line(index)

    def text_at(self, index: int) -> str:
        return self._listing.text(index)

    def header(self) -> Line:
        return self._listing.header()

    def status(self) -> list[Segment]:
        entry, view = self._listing.entries[self.lines.cursor], self._listing.view
        if isinstance(entry, Link):
            return [piece(f" Enter opens {entry.share.function.name}", DIM)]
        callers = ", ".join(bare_name(caller.function.name) or "[unknown]" for caller in view.callers[:3])
        facts = [f"called from {callers}"] if callers else []
        if isinstance(entry, FunctionLine) and entry.file:
            facts.insert(0, f"{entry.file}:{entry.line}{' (source not found)' if entry.text is None else ''}")
        return [piece(" " + "  ·  ".join(facts), DIM)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._more is not None if action == "turn" else True

    def restyled(self) -> None:
        self._show(self.lines.cursor)

    def _new_listing(self) -> SourceLines:
        view = self._views[self._index]
        event = self._functions.profile.recording.events[self._functions.events(view.events[0])[0]]
        is_time = event.attr.is_clock and self._functions.options.query.weight is None
        return SourceLines(view, self.listing_layout, in_nanoseconds=is_time)

    def _show(self, cursor: int | None) -> None:
        self._listing = listing = self._new_listing()
        view, hot = listing.view, listing.hottest()
        lines = {at: entry for at in hot if isinstance(entry := listing.entries[at], FunctionLine)}
        calling = [at for at in hot if any(share.function == self._callee for share in lines[at].callees)]
        self.lines.reset(
            len(listing.entries), next(iter(calling or hot), 0) if cursor is None else cursor, centered=True
        )
        own, total = (cost.period[0] / max(view.selected_cost.period[0], 1) for cost in (view.own, view.total))
        cost = f"{own:.2%} of {', '.join(view.events)}" + (f", {total:.2%} with its calls" if view.has_stacks else "")
        marks = (*transform_marks(self._functions.options.query.transforms), *self.layout_marks)
        self.show_title(bare_name(view.function.name), view.function.binary, cost, marks=marks)

    def action_hot(self, step: int) -> None:
        if hot := self._listing.hottest():
            self.lines.select(
                hot[(hot.index(self.lines.cursor) + step) % len(hot) if step and self.lines.cursor in hot else 0]
            )

    async def action_follow(self) -> None:
        entry = self._listing.entries[self.lines.cursor]
        if isinstance(entry, Link):
            await self._open(entry.share.function)
        elif isinstance(entry, FunctionLine) and entry.callees:
            await self._open(entry.callees[0].function)
        else:
            await self.action_instructions()

    async def on_line_list_double_clicked(self) -> None:
        await self.action_follow()

    def action_callers(self) -> None:
        view = self._listing.view
        total = max(view.total.period[0], 1)
        titles = (f"{one.cost.period[0] / total:7.2%}  {one.function.name or '[unknown]'}" for one in view.callers)

        async def choose(number: str | None) -> None:
            if number is not None:
                await self._open(view.callers[int(number)].function)

        if view.callers:
            self.app.push_screen(Menu({str(number): title for number, title in enumerate(titles)}), choose)
        else:
            self.say("No sample shows a caller." if view.has_stacks else "The samples have no stacks. Record with -g.")

    @in_turn
    async def _open(self, function: FunctionKey) -> None:
        here = self._listing.view
        if view := await self.analyse(lambda: self._functions.view(function, here.events[0])):
            self.app.push_screen(SourceScreen(self._functions, view, self.listing_layout, callee=here.function))

    @in_turn
    async def action_instructions(self) -> None:
        functions, view, entry = self._functions, self._listing.view, self._listing.entries[self.lines.cursor]
        line = entry.below if isinstance(entry, Link) else entry

        if found := await self.analyse(lambda: functions.instructions(view.function, view.events[0])):
            address = _hottest_address(found[0], line) if isinstance(line, FunctionLine) else None
            options = functions.for_instructions
            self.app.push_screen(
                AnnotateScreen(functions.profile, found, options, self.listing_layout, address=address)
            )

    @in_turn
    async def action_turn(self, step: int) -> None:
        if (more := self._more) and self._index + step == len(self._views):
            self._views += await self.analyse(lambda: list(islice(more, 1))) or []
        if 0 <= self._index + step < len(self._views):
            self._index += step
            self._show(None)
        else:
            self.say(f"This is the {'last' if step > 0 else 'first'} one.")


def _hottest_address(annotation: Annotation, line: FunctionLine) -> int | None:
    """Among the instructions of the line, and of all that is inlined at it."""
    place = line.file, line.line
    own = (
        found
        for found in annotation.instructions
        if (found.file, found.line) == place or any((call.call_file, call.call_line) == place for call in found.inlined)
    )
    hottest = max(own, key=lambda found: found.cost.period, default=None)
    return hottest and hottest.address
