"""One function's instructions, with the hottest selected and jumps and calls to follow."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import ClassVar

from rich.segment import Segment
from textual.binding import Binding, BindingType

from offperf.analysis.annotate.annotator import annotate_functions, branch_adder
from offperf.analysis.annotate.names import bare_name
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.result import Annotation
from offperf.model.errors import OffperfError
from offperf.resolve.profile import ResolvedProfile
from offperf.text.annotate import AnnotateLayout
from offperf.tui.cells import DIM, piece
from offperf.tui.listing import Listing, Note
from offperf.tui.listing_screen import LISTING_KEYS, ListingScreen
from offperf.tui.screens import HELP_KEY
from offperf.tui.turns import in_turn
from offperf.tui.widgets import Line


def annotations_of(profile: ResolvedProfile, function: int, options: AnnotateOptions, event: str) -> list[Annotation]:
    """One for each event that has samples in it, that event's first."""
    found = annotate_functions(profile, [function], options._replace(symbol=None, percent_limit=0, skip_missing=False))
    return sorted(map(branch_adder(profile, options), found), key=lambda annotation: event not in annotation.events)


class AnnotateScreen(ListingScreen):
    HELP = """
Finding the cost
  H               The hottest instruction
  Tab Shift-Tab   The next cooler or hotter instruction
  Enter           Follow the jump or call
  Backspace       Return from the jump
  / n N           Search, and find the next or previous match
  ] [             The next or previous function or event

The listing
  s               Show or hide the source
  o               Show offsets, or addresses
  r               Show or hide the bytes of each instruction
  f               Show or hide the directories of source files
  t               Show percentages, periods or samples
  p               Count percentages from the function, or from the whole
  b               Count percentages in periods, or in samples
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        HELP_KEY,
        Binding("q,escape", "leave", "back", key_display="q"),
        Binding("enter", "follow", "follow", key_display="⏎"),
        Binding("s", "toggle_layout('source')", "source"),
        *LISTING_KEYS,
        Binding("backspace", "return", show=False),
        Binding("o", "offsets", show=False),
        Binding("r", "toggle_layout('raw_bytes')", show=False),
    ]

    def __init__(
        self,
        profile: ResolvedProfile,
        annotations: list[Annotation],
        options: AnnotateOptions,
        style: AnnotateLayout,
        *,
        more: Iterator[Annotation] | None = None,
        inlined: str | None = None,
        address: int | None = None,
    ) -> None:
        """It opens at `address`, or else at the hottest instruction, of the `inlined` function if one is named."""
        super().__init__(style)
        self._profile, self._annotations, self._more, self._options = profile, annotations, more, options
        self._offsets, self._index = True, 0
        self._jumps: list[int] = []
        self._listing = Listing(annotations[0], style, offsets=True)
        self._first_address = address if address is not None else next(iter(self._listing.hottest(inlined)), None)

    def on_mount(self) -> None:
        self._show(self._first_address)

    def line_at(self, index: int) -> Line:
        return self._listing.line(index, self.lines.cursor)

    def header(self) -> Line:
        return self._listing.header()

    def status(self) -> list[Segment]:
        listing = self._listing
        found = listing.instruction_from(self.lines.cursor)
        facts = [f"{found.address:#x}"]
        if line := listing.annotation.lines.get((found.file or "", found.line)):
            percent = listing.annotation.percent(line.cost, self.listing_layout.percent_type)[0]
            missing = " (source not found)" * (found.file in listing.annotation.missing_sources)
            facts.append(f"{listing.place(found.file, found.line)}{missing} has {percent:.2f}%")
        facts += (
            f"{bare_name(call.function)} at {listing.place(call.call_file, call.call_line)}" for call in found.inlined
        )
        return [piece(" " + "  ·  ".join(facts), DIM)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self._annotations) > 1 or self._more is not None if action == "turn" else True

    @property
    def _address(self) -> int:
        return self._listing.instruction_from(self.lines.cursor).address

    def _show(self, address: int | None) -> None:
        # The text's global percentages count only the named symbol, as perf's do; here they count the whole profile.
        annotation = self._annotations[self._index]
        annotation = annotation._replace(selected_cost=annotation.recording_cost)
        self._listing = listing = Listing(annotation, self.listing_layout, offsets=self._offsets)
        address = next(iter(listing.hottest()), annotation.start) if address is None else address
        self.lines.reset(len(listing.entries), listing.line_of.get(address, 0), centered=True)
        share = annotation.percent(annotation.cost, "global-period")[0]
        cost = f"{annotation.cost.samples[0]:,} samples, {share:.2f}% of {', '.join(annotation.events)}"
        self.show_title(
            bare_name(annotation.symbol), annotation.binary.rpartition("/")[2], cost, marks=self.layout_marks
        )

    def action_hot(self, step: int) -> None:
        if not (hot := self._listing.hottest()):
            self.say("No sample fell in the function itself.")
            return
        at = (hot.index(self._address) + step) % len(hot) if step and self._address in hot else 0
        self.lines.select(self._listing.line_of[hot[at]])

    @in_turn
    async def action_follow(self) -> None:
        entry = self._listing.entries[self.lines.cursor]
        if isinstance(entry, Note) or entry.flow == "next":
            self.say("Only jumps and calls can be followed.")
        elif entry.flow == "return":
            self.action_return()
        elif entry.target is None:
            self.say("Its target is known only at run time, or lies in another binary.")
        elif (line := self._listing.line_of.get(entry.target)) is not None:
            self._jumps.append(entry.address)
            self.lines.select(line)
        elif found := await self.analyse(partial(self._annotations_at, entry.target)):
            address = entry.target if entry.flow == "jump" else None
            self.app.push_screen(
                AnnotateScreen(self._profile, found, self._options, self.listing_layout, address=address)
            )

    async def on_line_list_double_clicked(self) -> None:
        await self.action_follow()

    def _annotations_at(self, target: int) -> list[Annotation]:
        symbols, here = self._profile.symbols, self._listing.annotation
        binary = next(
            function.binary
            for function in symbols.functions
            if (function.start, function.name) == (here.start, here.symbol)
            and symbols.binary_path(function.binary) == here.binary
        )
        function = symbols.function_of_symbol(binary, symbols.image(binary).symbols.row_at(target))
        if function < 0:
            raise OffperfError(f"No symbol covers {target:#x}")
        return annotations_of(self._profile, function, self._options, here.events[0])

    def action_return(self) -> None:
        if self._jumps:
            self.lines.select(self._listing.line_of[self._jumps.pop()])
        elif len(self.app.screen_stack) > 2:
            self.action_leave()

    @in_turn
    async def action_turn(self, step: int) -> None:
        if (more := self._more) and self._index + step == len(self._annotations):
            self._annotations += await self.analyse(lambda: list(islice(more, 1))) or []
        if 0 <= self._index + step < len(self._annotations):
            self._index, self._jumps = self._index + step, []
            self._show(None)
        else:
            self.say(f"This is the {'last' if step > 0 else 'first'} one.")

    def action_offsets(self) -> None:
        self._offsets = not self._offsets
        self.restyled()

    def restyled(self) -> None:
        self._show(self._address)

    def text_at(self, index: int) -> str:
        return self._listing.entries[index].text
