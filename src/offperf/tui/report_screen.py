"""The table of a report, and the keys that question it."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from rich.segment import Segment
from textual.binding import Binding, BindingType

from offperf.analysis.annotate.costs import count_hits, hottest_host
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.result import Annotation
from offperf.analysis.doctor.checkup import check_up
from offperf.analysis.report.build import build_report
from offperf.analysis.report.figures import Figure
from offperf.analysis.report.frame_names import frame_places
from offperf.analysis.report.options import ReportOptions
from offperf.analysis.report.places import Places
from offperf.analysis.report.table import Report
from offperf.model.tables import AddressKind
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.unresolved import unresolved_summary
from offperf.text.annotate import AnnotateLayout
from offperf.text.doctor import checkup_text
from offperf.text.header import header_text
from offperf.tui.annotate_screen import AnnotateScreen, annotations_of
from offperf.tui.cells import DIM, piece
from offperf.tui.outline import Call, Entry, Outline, Row
from offperf.tui.outline_lines import OutlineLines
from offperf.tui.screens import HELP_KEY, ListScreen, Menu, Prompt, TextPage
from offperf.tui.widgets import Bar, Line

_KEYS_OF_ONE_FUNCTION = ("symbol", "inline", "symoff", "srcline")


class Zoom(NamedTuple):
    kind: str
    """`thread` or `binary`. There is at most one of each."""
    name: str
    field: str
    """The filter that it sets, to `value` alone."""
    value: str | int


class ReportScreen(ListScreen):
    HELP = """
Callers and callees
  Enter +         Open or close the line
  e               Open everything below the line, or close it
  E C             Open the largest rows, or close all

Narrowing
  /               Show only the symbols that hold some text
  t               Zoom into the row's thread, or out of it
  d               Zoom into the line's binary, or out of it
  k               Zoom into the kernel, or out of it
  Esc             Undo the search, and then the last zoom
  L               Set the smallest percentage shown
  F               Count percentages from the zoom, or from the whole

The table
  < >             Sort by the next column; or click a header
  0-9             Sort by that event of a group
  o               Choose the columns that tell rows apart, as --sort does
  I               Show or hide inlined functions
  Tab Shift-Tab   The next or previous event
  V               Show addresses and full paths

Elsewhere
  a               Annotate the function
  m               A menu of what can be done with the line
  D               The doctor: why names are missing or stacks are cut
  i               The recording's header
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        HELP_KEY,
        Binding("q", "leave", "quit"),
        Binding("enter,plus", "fold", "open", key_display="⏎"),
        Binding("a", "annotate", "annotate"),
        Binding("slash", "search", "search", key_display="/"),
        Binding("t", "zoom_thread", "thread"),
        Binding("d", "zoom_binary", "binary"),
        Binding("I", "inline", "inlines"),
        Binding("greater_than_sign", "sort(1)", "sort", key_display="<>"),
        Binding("tab", "event(1)", "event"),
        *(
            Binding(key, action, show=False)
            for key, action in {
                "e": "fold(True)",
                "E": "fold_all(False)",
                "C": "fold_all(True)",
                "k": "zoom_kernel",
                "escape": "zoom_out",
                "L": "limit",
                "F": "toggle_option('relative')",
                "V": "toggle_option('verbose')",
                "less_than_sign": "sort(-1)",
                "o": "choose_keys",
                "shift+tab": "event(-1)",
                "m": "menu",
                "D": "doctor",
                "i": "recording_header",
                **{str(number): f"sort_by_event({number})" for number in range(10)},
            }.items()
        ),
    ]

    def __init__(self, profile: ResolvedProfile, report: Report, percent_limit: float) -> None:
        super().__init__()
        self._profile, self._report, self._percent_limit = profile, report, percent_limit
        self._options = report.options
        """Without the zooms."""
        self._zooms: tuple[Zoom, ...] = ()
        self._reports: dict[tuple[Zoom, ...], Report] = {(): report}
        self._event, self._search = 0, ""
        self._sort: Figure | str | None = None
        self._outline = self._new_outline()
        self._drawing = OutlineLines(self._outline, 0)

    def on_mount(self) -> None:
        self._show(self._outline, 0)
        if summary := unresolved_summary(self._profile):
            self.say(summary.partition(":")[0] + ". D says why, and what to do.")

    def on_resize(self) -> None:
        self._show(self._outline, self.lines.cursor)

    def line_at(self, index: int) -> Line:
        return self._drawing.line(self._outline.entries[index])

    def header(self) -> Line:
        return self._drawing.header()

    def status(self) -> list[Segment]:
        if (entry := self._selected) is None:
            return [piece(" No row matches. Esc undoes the last search or zoom, and L sets the limit.", DIM)]
        if isinstance(entry, Row):
            samples = int(self._outline.levels[entry.depth].table.sums["samples"][0][entry.row])
            facts = [f"{samples:,} own sample{'s' * (samples != 1)}"]
        else:
            facts = [f"{entry.node.samples:,} sample{'s' * (entry.node.samples != 1)}"] if entry.node else []
        if (place := self._place("dso", "symbol")) and place.binary[0] >= 0:
            facts.append(self._profile.symbols.binary_path(place.binary[0]))
        return [piece(" " + "  ·  ".join([f"line {self.lines.cursor + 1:,} of {self.lines.count:,}", *facts]), DIM)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self._report.tables) > 1 if action == "event" else True

    @property
    def _selected(self) -> Entry | None:
        return self._outline.entries[self.lines.cursor] if self._outline.entries else None

    def _place(self, *keys: str) -> Places | None:
        """The line's address, if it is a frame or one of these keys sets its row apart."""
        entry, outline = self._selected, self._outline
        if isinstance(entry, Call) and entry.frame >= 0 and outline.table.graphs:
            return frame_places(outline.table.graphs).take(np.array([entry.frame]))
        if entry is None or outline.table.places is None:
            return None
        row = outline.row_above(self.lines.cursor)
        if not {key.removesuffix("_to") for key in outline.keys_of(row)} & set(keys):
            return None
        return outline.table.places.take(outline.table.origin[[outline.table_row(row)]])

    def _new_outline(self) -> Outline:
        table = self._report.tables[self._event]
        return Outline(self._report, table, self._sort, self._search, self._percent_limit)

    def _show(self, outline: Outline, cursor: int) -> None:
        self._outline, self._drawing = outline, OutlineLines(outline, self.app.size.width)
        self.lines.reset(len(outline.entries), cursor)
        table, options, count = outline.table, self._report.options, len(self._report.tables)
        marks = [f"{zoom.kind}: {zoom.name}" for zoom in self._zooms]
        marks += [f"search: {self._search}"] * bool(self._search) + ["relative"] * options.relative
        marks += [f"≥ {self._percent_limit:g}%"] * bool(self._percent_limit)
        marks += [] if options.query.inline is None else ["inlines" if options.query.inline else "no inlines"]
        event = table.title + (f" ({self._event + 1} of {count})" if count > 1 else "")
        samples = f"{sum(event.samples for event in table.events):,} samples"
        name = self._profile.recording.path.rstrip("/").rpartition("/")[2]
        self.show_title(name, event, samples, f"{table.events[0].period:,} events", marks=tuple(marks))

    def _rearrange(self, *, keep_selection: bool = False) -> None:
        old, outline, cursor = self._outline, self._new_outline(), 0
        if keep_selection and old.entries and len(old.levels) == 1:
            row = old.row_above(self.lines.cursor).row
            wanted = [(key, column.labels[row]) for key, column in old.table.keys.items()]
            columns = [(outline.table.keys[key].labels, label) for key, label in wanted if key in outline.table.keys]
            rows = ((at, entry.row) for at, entry in enumerate(outline.entries) if isinstance(entry, Row))
            cursor = next((at for at, row in rows if all(labels[row] == label for labels, label in columns[::-1])), 0)
        self._show(outline, cursor)

    async def _rebuild(self, options: ReportOptions, zooms: tuple[Zoom, ...]) -> None:
        fields: dict[str, Any] = {zoom.field: (zoom.value,) for zoom in zooms}
        narrowed = options.query.filtered(**fields)
        # Zooming out returns to a report that is already there.
        wider = {key: it for key, it in self._reports.items() if options == self._options and key == zooms[: len(key)]}
        report = wider.get(zooms) or await self.analyse(
            lambda: build_report(self._profile, options._replace(query=narrowed))
        )
        if report is not None and report.tables:
            self._reports = wider | {zooms: report}
            self._report, self._options, self._zooms = report, options, zooms
            self._event = min(self._event, len(report.tables) - 1)
            self._sort = self._sort if self._sort in report.layout.shown else None
            self._rearrange(keep_selection=True)

    async def _refold(self, work: Callable[[], list[Entry]], selected: Sequence[Entry]) -> None:
        if (entries := await self.analyse(work)) is not None:
            self._outline.entries = entries
            self.lines.reset(len(entries), next((entries.index(it) for it in selected if it in entries), 0))

    async def action_fold(self, wholly: bool = False) -> None:
        entry, outline = self._selected, self._outline
        if entry is None:
            return
        if entry.is_open:
            await self._refold(lambda: outline.fold([entry]), [entry])
        elif outline.can_open(entry):
            await self._refold(lambda: outline.unfold([entry], wholly=wholly), [entry])
            if not entry.is_open:
                self.say("No caller or callee reaches the threshold, which -g sets.")
        elif not wholly:
            self.action_menu()

    async def on_line_list_double_clicked(self) -> None:
        await self.action_fold()

    async def action_fold_all(self, close: bool) -> None:
        outline = self._outline
        above = outline.entries[self.lines.cursor :: -1]
        if close:
            await self._refold(lambda: outline.fold(outline.entries), [it for it in above if it.depth == 0][:1])
        else:
            await self._refold(lambda: outline.unfold(outline.roots, wholly=True), above[:1])

    def action_sort(self, step: int) -> None:
        columns = self._drawing.columns
        names = [getattr(column, "name", column) for column in columns]
        first = getattr(self._outline.sorted_by[0], "name", self._outline.sorted_by[0])
        self._sort = columns[((names.index(first) if first in names else 0) + step) % len(columns)]
        self._rearrange()

    def on_bar_clicked(self, event: Bar.Clicked) -> None:
        if event.bar is self.header_bar and (column := self._drawing.column_at(event.x, self.lines.shift)):
            self._sort = column
            self._rearrange()

    async def action_sort_by_event(self, number: int) -> None:
        if 1 < len(self._outline.table.events) > number:
            await self._rebuild(self._options._replace(group_sort_index=number), self._zooms)

    def action_event(self, step: int) -> None:
        self._event = (self._event + step) % len(self._report.tables)
        self._sort = self._sort if isinstance(self._sort, Figure) else None
        self._rearrange()

    def action_search(self) -> None:
        before = self._search

        def search(text: str | None) -> None:
            if (text := before if text is None else text) != self._search:
                self._search = text
                self._rearrange()

        self.app.push_screen(Prompt("Search", before, search), search)

    def action_limit(self) -> None:
        def limit(text: str | None) -> None:
            number = (text or "0").strip().removesuffix("%")
            if not number.replace(".", "", 1).isdecimal():
                self.say(f"'{text}' is not a percentage")
            elif text is not None:
                self._percent_limit = float(number)
                self._rearrange(keep_selection=True)

        self.app.push_screen(Prompt("Smallest percentage", f"{self._percent_limit:g}"), limit)

    def action_choose_keys(self) -> None:
        async def choose(text: str | None) -> None:
            if text:
                await self._rebuild(self._options._replace(sort=text, fields=None), self._zooms)

        self.app.push_screen(Prompt("Sort keys", self._report.layout.sort), choose)

    async def action_toggle_option(self, name: str) -> None:
        change: dict[str, Any] = {name: not getattr(self._options, name)}
        await self._rebuild(self._options._replace(**change), self._zooms)

    async def action_inline(self) -> None:
        if not self._profile.has_stacks:
            self.say("The samples have no stacks. For the innermost inlined functions, press o and enter: inline")
            return
        shown = self._options.query.inline
        if shown is None:
            shown = bool((self._profile.locations.kind == AddressKind.UNWOUND).any())
        await self._rebuild(self._options._replace(query=self._options.query._replace(inline=not shown)), self._zooms)

    def _thread_zoom(self) -> Zoom | None:
        outline = self._outline
        if not outline.entries:
            return None
        entry = outline.row_above(self.lines.cursor)
        for key, field in (("pid", "tids"), ("tgid", "pids"), ("comm", "comms")):
            if key in outline.keys_of(entry):
                column, row = outline.table.keys[key], outline.table_row(entry)
                return Zoom("thread", column.labels[row].strip(), field, column.values[row])
        return None

    def _binary_zoom(self, binary: int | None = None) -> Zoom | None:
        if binary is None:
            binary = int(place.binary[0]) if (place := self._place("dso", "symbol")) else -1
        name = self._profile.symbols.binary_name(binary) if binary >= 0 else ""
        return Zoom("binary", name, "dsos", name) if name else None

    async def _toggle_zoom(self, kind: str, zoom: Zoom | None, otherwise: str) -> None:
        others = tuple(known for known in self._zooms if known.kind != kind)
        if others != self._zooms:
            await self._rebuild(self._options, others)
        elif zoom:
            await self._rebuild(self._options, (*others, zoom))
        else:
            self.say(otherwise)

    async def action_zoom_thread(self) -> None:
        await self._toggle_zoom(
            "thread", self._thread_zoom(), "The line has no one thread. Press o and add comm or pid."
        )

    async def action_zoom_binary(self) -> None:
        await self._toggle_zoom("binary", self._binary_zoom(), "The line has no one binary.")

    async def action_zoom_kernel(self) -> None:
        zoom = self._binary_zoom(self._profile.symbols.kernel_binary)
        await self._toggle_zoom("binary", zoom, "The recording does not cover the kernel.")

    async def action_zoom_out(self) -> None:
        if self._search:
            self._search = ""
            self._rearrange(keep_selection=True)
        elif self._zooms:
            await self._rebuild(self._options, self._zooms[:-1])
        else:
            self.say("Press q to quit.")

    async def action_annotate(self) -> None:
        place = self._place(*_KEYS_OF_ONE_FUNCTION)
        function = int(place.with_symbols().function[0]) if place else -1
        if place is None or function < 0:
            self.say("The address has no symbol. D says why." if place else "The line has no one function.")
            return
        profile, event = self._profile, self._outline.table.events[0].name
        query = self._report.options.query.filtered(dsos=(), symbols=())
        options = AnnotateOptions(query=query, group=self._options.group)
        named = int(place.function[0])
        inlined = profile.symbols.functions[named].name if profile.symbols.functions[named].inlined else None
        # An inlined function's row sums all its copies, where a frame stands for one.
        is_any_copy = inlined is not None and isinstance(self._selected, Row)

        def work() -> list[Annotation]:
            host = hottest_host(profile, count_hits(profile, query), named) if is_any_copy else -1
            return annotations_of(profile, function if host < 0 else host, options, event)

        if found := await self.analyse(work):
            self.app.push_screen(AnnotateScreen(profile, found, options, AnnotateLayout(), inlined=inlined))

    def action_menu(self) -> None:
        actions = {}
        if (place := self._place(*_KEYS_OF_ONE_FUNCTION)) and (at := place.with_symbols().function[0]) >= 0:
            actions["annotate"] = f"Annotate {self._profile.symbols.functions[at].name}"
        for kind, zoom in (("thread", self._thread_zoom()), ("binary", self._binary_zoom())):
            if current := next((known for known in self._zooms if known.kind == kind), None):
                actions[f"zoom_{kind}"] = f"Zoom out of the {kind} {current.name}"
            elif zoom:
                actions[f"zoom_{kind}"] = f"Zoom into the {kind} {zoom.name}"
        actions |= {"doctor": "Ask the doctor", "recording_header": "Show the recording's header", "leave": "Quit"}

        async def run(action: str | None) -> None:
            if action:
                await self.run_action(action)

        self.app.push_screen(Menu(actions), run)

    async def action_doctor(self) -> None:
        if checkup := await self.analyse(lambda: check_up(self._profile, self._options.query.filters)):
            self.app.push_screen(TextPage("Doctor", checkup_text(checkup, in_full=False)))

    def action_recording_header(self) -> None:
        self.app.push_screen(TextPage("Header", header_text(self._profile.recording, full=True)))
