"""The table of a report, and the keys that question it."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from rich.segment import Segment
from textual.binding import Binding, BindingType

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.source_view import function_key
from offperf.analysis.doctor.checkup import check_up
from offperf.analysis.report.build import build_report
from offperf.analysis.report.figures import Figure
from offperf.analysis.report.frame_names import frame_places
from offperf.analysis.report.options import ReportOptions
from offperf.analysis.report.places import Places
from offperf.analysis.report.table import Report
from offperf.model.scheduling import TIME_EVENTS
from offperf.model.tables import AddressKind
from offperf.query.short_names import short_name
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.unresolved import unresolved_summary
from offperf.text.amounts import readable
from offperf.text.annotate import AnnotateLayout
from offperf.text.doctor import checkup_text
from offperf.text.header import header_text
from offperf.tui.annotate_screen import AnnotateScreen
from offperf.tui.cells import DIM, piece
from offperf.tui.functions import Functions, is_worth_opening
from offperf.tui.narrowing import Zoom, event_queries, function_zoom, transform_marks, typed_zoom, zoomed
from offperf.tui.outline import Call, Entry, Outline, Row
from offperf.tui.outline_lines import OutlineLines
from offperf.tui.screens import HELP_KEY, ListScreen, Menu, Prompt, TextPage
from offperf.tui.source_screen import SourceScreen
from offperf.tui.turns import in_turn
from offperf.tui.widgets import Bar, Line

_KEYS_OF_ONE_FUNCTION = ("symbol", "inline", "function", "symoff", "srcline")
_FUNCTION_TRANSFORMS = {
    "focus": "Focus on the samples in {}",
    "without": "Drop the samples in {}",
    "hide_frames": "Hide {}",
    "root_at": "Start the stacks at {}",
}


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
  Esc             Undo the search, and then the last zoom or pattern
  L               Set the smallest percentage shown
  F               Count percentages from the zoom, or from the whole

Stack transforms
  M               Show only your own code, or all
  f w             Keep, or drop, the samples that pass through the function
  x               Hide the function, so that its cost goes to its callers
  r               Start the stacks at the function
  :               Type a transform and a pattern, as in: hide ^std::
  R S             Fold recursion; shorten names

The table
  < >             Sort by the next column; or click a header
  0-9             Sort by that event of a group
  o               Choose the columns that tell rows apart, as --sort does
  I               Show or hide inlined functions
  Tab Shift-Tab   The next or previous event, also off-cpu, wall and critical-path
  V               Show addresses and full paths

Elsewhere
  a               The function's source, and from there its instructions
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
        Binding("M", "toggle_transform('my_code')", "my code"),
        Binding("f", "transform('focus')", "focus"),
        Binding("x", "transform('hide_frames')", "hide"),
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
                "w": "transform('without')",
                "r": "transform('root_at')",
                "colon": "type_transform",
                "R": "toggle_transform('fold_recursion')",
                "S": "toggle_transform('short_names')",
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

    def __init__(
        self, profile: ResolvedProfile, report: Report, percent_limit: float, sources: AnnotateOptions
    ) -> None:
        """`sources` says where source files are."""
        super().__init__()
        self._code_options = sources
        self._profile, self._report, self._percent_limit = profile, report, percent_limit
        self._options = report.options
        """Without the zooms."""
        self._zooms: tuple[Zoom, ...] = ()
        self._reports: dict[tuple[Zoom, ...], Report] = {(): report}
        self._event, self._search = 0, ""
        self._event_queries = event_queries(profile, report.options.query)
        self._functions: Functions | None = None
        self._sort: Figure | str | None = None
        self._outline = Outline(report, report.tables[0], None, "", percent_limit)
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
            if self._is_derived:
                own = int(self._outline.levels[entry.depth].table.sums["period"][0][entry.row])
                facts = [f"{readable(own, in_nanoseconds=True)} of its own"]
        elif self._is_derived:
            facts = [readable(entry.node.period, in_nanoseconds=True)] if entry.node else []
        else:
            facts = [f"{entry.node.samples:,} sample{'s' * (entry.node.samples != 1)}"] if entry.node else []
        if (place := self._place("dso", "symbol")) and place.binary[0] >= 0:
            facts.append(self._profile.symbols.binary_path(place.binary[0]))
        return [piece(" " + "  ·  ".join([f"line {self.lines.cursor + 1:,} of {self.lines.count:,}", *facts]), DIM)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self._report.tables) + len(self._event_queries) > 2 if action == "event" else True

    @property
    def _is_derived(self) -> bool:
        return self._report.options.query.event in TIME_EVENTS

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

    def _show(self, outline: Outline, cursor: int) -> None:
        self._outline, self._drawing = outline, OutlineLines(outline, self.app.size.width)
        self.lines.reset(len(outline.entries), cursor)
        table, options, count = outline.table, self._report.options, len(self._report.tables)
        marks = transform_marks(self._options.query.transforms) + [f"{zoom.kind}: {zoom.name}" for zoom in self._zooms]
        marks += [f"search: {self._search}"] * bool(self._search) + ["relative"] * options.relative
        marks += [f"≥ {self._percent_limit:g}%"] * bool(self._percent_limit)
        marks += [] if options.query.inline is None else ["inlines" if options.query.inline else "no inlines"]
        event = table.title + (f" ({self._event + 1} of {count})" if count > 1 else "")
        samples = f"{sum(event.samples for event in table.events):,} samples"
        name = self._profile.recording.path.rstrip("/").rpartition("/")[2]
        period = table.events[0].period
        amounts = [readable(period, in_nanoseconds=True)] if self._is_derived else [samples, f"{period:,} events"]
        self.show_title(name, event, *amounts, marks=tuple(marks))

    async def _rearrange(self, *, keep_selection: bool = False) -> None:
        old, table = self._outline, self._report.tables[self._event]
        outline = await self.analyse(
            partial(Outline, self._report, table, self._sort, self._search, self._percent_limit)
        )
        if outline is not None:
            keeps = keep_selection and old.entries and len(old.levels) == 1
            cursor = await self.analyse(partial(outline.line_like, old, self.lines.cursor)) if keeps else 0
            self._show(outline, cursor or 0)

    async def _rebuild(self, options: ReportOptions, zooms: tuple[Zoom, ...], event: int | None = None) -> bool:
        """Whether it could be done. `event` is the table to turn to; -1 is the last."""
        query = zoomed(options.query, zooms)
        # Zooming out returns to a report that is already there.
        wider = {key: it for key, it in self._reports.items() if options == self._options and key == zooms[: len(key)]}

        def work() -> tuple[ResolvedProfile, Report]:
            profile = query.samples_of(self._profile)
            return profile, wider.get(zooms) or build_report(profile, options._replace(query=query))

        if not (found := await self.analyse(work)):
            return False
        profile, report = found
        if not report.tables:
            self.say("That leaves no samples.")
            return False
        self._reports, self._functions = wider | {zooms: report}, None
        self._profile, self._report, self._options, self._zooms = profile, report, options, zooms
        self._event = min(self._event, len(report.tables) - 1) if event is None else event % len(report.tables)
        self._sort = self._sort if self._sort in report.layout.shown else None
        await self._rearrange(keep_selection=event is None)
        return True

    async def _refold(self, work: Callable[[], list[Entry]]) -> None:
        """The selection stays on its line, wherever it has been moved meanwhile, or goes to the line that hides it."""
        if (entries := await self.analyse(work)) is not None:
            cursor = self._outline.line_after_folding(self.lines.cursor, entries)
            self._outline.entries = entries
            self.lines.reset(len(entries), cursor)

    @in_turn
    async def action_fold(self, wholly: bool = False) -> None:
        entry, outline = self._selected, self._outline
        if entry is None:
            return
        if entry.is_open:
            await self._refold(lambda: outline.fold([entry]))
        elif outline.can_open(entry):
            await self._refold(lambda: outline.unfold([entry], wholly=wholly))
            if not entry.is_open:
                self.say("No caller or callee reaches the threshold, which -g sets.")
        elif not wholly:
            self._open_menu()

    async def on_line_list_double_clicked(self) -> None:
        await self.action_fold()

    @in_turn
    async def action_fold_all(self, close: bool) -> None:
        outline = self._outline
        await self._refold(
            lambda: outline.fold(outline.entries) if close else outline.unfold(outline.roots, wholly=True)
        )

    @in_turn
    async def action_sort(self, step: int) -> None:
        columns = self._drawing.columns
        names = [getattr(column, "name", column) for column in columns]
        first = getattr(self._outline.sorted_by[0], "name", self._outline.sorted_by[0])
        self._sort = columns[((names.index(first) if first in names else 0) + step) % len(columns)]
        await self._rearrange()

    @in_turn
    async def on_bar_clicked(self, event: Bar.Clicked) -> None:
        if event.bar is self.header_bar and (column := self._drawing.column_at(event.x, self.lines.shift)):
            self._sort = column
            await self._rearrange()

    @in_turn
    async def action_sort_by_event(self, number: int) -> None:
        if 1 < len(self._outline.table.events) > number:
            await self._rebuild(self._options._replace(group_sort_index=number), self._zooms)

    @in_turn
    async def action_event(self, step: int) -> None:
        if 0 <= self._event + step < len(self._report.tables) or len(self._event_queries) == 1:
            self._event = (self._event + step) % len(self._report.tables)
            self._sort = self._sort if isinstance(self._sort, Figure) else None
            await self._rearrange()
            return
        query = self._options.query
        at = [source.event for source in self._event_queries].index(query.event)
        # One that cannot be shown, such as with these sort keys, is passed over.
        for distance in range(1, len(self._event_queries)):
            source = self._event_queries[(at + step * distance) % len(self._event_queries)]
            options = self._options._replace(query=query._replace(event=source.event, source=source.source))
            if await self._rebuild(options, self._zooms, 0 if step > 0 else -1):
                return

    def action_search(self) -> None:
        before = self._search

        async def search(text: str | None) -> None:
            self._search = before if text is None else text
            await self._catch_up_with_search()

        self.app.push_screen(Prompt("Search", before, search), search)

    @in_turn
    async def _catch_up_with_search(self) -> None:
        if self._search != self._outline.search:
            await self._rearrange()

    def action_limit(self) -> None:
        self.app.push_screen(Prompt("Smallest percentage", f"{self._percent_limit:g}"), self._set_limit)

    @in_turn
    async def _set_limit(self, text: str | None) -> None:
        number = (text or "0").strip().removesuffix("%")
        if not number.replace(".", "", 1).isdecimal():
            self.say(f"'{text}' is not a percentage")
        elif text is not None:
            self._percent_limit = float(number)
            await self._rearrange(keep_selection=True)

    def action_choose_keys(self) -> None:
        self.app.push_screen(Prompt("Sort keys", self._report.layout.sort), self._set_keys)

    @in_turn
    async def _set_keys(self, text: str | None) -> None:
        if text:
            await self._rebuild(self._options._replace(sort=text, fields=None), self._zooms)

    @in_turn
    async def action_toggle_transform(self, name: str) -> None:
        query = self._options.query
        change: dict[str, Any] = {name: not getattr(query.transforms, name)}
        query = query._replace(transforms=query.transforms._replace(**change))
        await self._rebuild(self._options._replace(query=query), self._zooms)

    @in_turn
    async def action_transform(self, field: str) -> None:
        if (function := self._function()) < 0:
            self.say("The line has no one function. Press : to type a pattern.")
            return
        name, transforms = self._profile.symbols.functions[function].name, self._options.query.transforms
        if zoom := await self.analyse(partial(function_zoom, self._profile, field, name, transforms)):
            await self._rebuild(self._options, (*self._zooms, zoom))

    def action_type_transform(self) -> None:
        self.app.push_screen(Prompt("focus, without, hide, only or root, and a pattern"), self._add_typed_transform)

    @in_turn
    async def _add_typed_transform(self, text: str | None) -> None:
        if text and (zoom := await self.analyse(partial(typed_zoom, text))):
            await self._rebuild(self._options, (*self._zooms, zoom))

    @in_turn
    async def action_toggle_option(self, name: str) -> None:
        change: dict[str, Any] = {name: not getattr(self._options, name)}
        await self._rebuild(self._options._replace(**change), self._zooms)

    @in_turn
    async def action_inline(self) -> None:
        if not self._profile.has_stacks:
            self.say("The samples have no stacks. For the innermost inlined functions, press o and enter: inline")
            return
        shown = self._options.query.inline
        if shown is None:
            shown = self._options.query.transforms.my_code or bool(
                (self._profile.locations.kind == AddressKind.UNWOUND).any()
            )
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

    @in_turn
    async def action_zoom_thread(self) -> None:
        await self._toggle_zoom(
            "thread", self._thread_zoom(), "The line has no one thread. Press o and add comm or pid."
        )

    @in_turn
    async def action_zoom_binary(self) -> None:
        await self._toggle_zoom("binary", self._binary_zoom(), "The line has no one binary.")

    @in_turn
    async def action_zoom_kernel(self) -> None:
        zoom = self._binary_zoom(self._profile.symbols.kernel_binary)
        await self._toggle_zoom("binary", zoom, "The recording does not cover the kernel.")

    @in_turn
    async def action_zoom_out(self) -> None:
        if self._search:
            self._search = ""
            await self._rearrange(keep_selection=True)
        elif self._zooms:
            await self._rebuild(self._options, self._zooms[:-1])
        else:
            self.say("Press q to quit.")

    def _function(self) -> int:
        """The one that the line names, which may be inlined; -1 if there is none."""
        return int(place.function[0]) if (place := self._place(*_KEYS_OF_ONE_FUNCTION)) else -1

    @in_turn
    async def action_annotate(self) -> None:
        if (function := self._function()) < 0:
            has_place = self._place(*_KEYS_OF_ONE_FUNCTION)
            self.say("The address has no symbol. D says why." if has_place else "The line has no one function.")
            return
        options = self._code_options._replace(query=self._report.options.query, group=self._options.group)
        self._functions = functions = self._functions or Functions(self._profile, options)
        key, event = function_key(self._profile, function), self._outline.table.events[0].name
        if not (view := await self.analyse(partial(functions.view, key, event))):
            return
        if is_worth_opening(view):
            self.app.push_screen(SourceScreen(functions, view, AnnotateLayout()))
        elif found := await self.analyse(partial(functions.instructions, key, event)):
            self.app.push_screen(AnnotateScreen(self._profile, found, functions.for_instructions, AnnotateLayout()))

    @in_turn
    async def action_menu(self) -> None:
        self._open_menu()

    def _open_menu(self) -> None:
        actions = {}
        if (function := self._function()) >= 0:
            name = short_name(self._profile.symbols.functions[function].name)
            actions["annotate"] = f"Annotate {name}"
        for kind, zoom in (("thread", self._thread_zoom()), ("binary", self._binary_zoom())):
            if current := next((known for known in self._zooms if known.kind == kind), None):
                actions[f"zoom_{kind}"] = f"Zoom out of the {kind} {current.name}"
            elif zoom:
                actions[f"zoom_{kind}"] = f"Zoom into the {kind} {zoom.name}"
        if function >= 0:
            actions |= {f"transform('{field}')": title.format(name) for field, title in _FUNCTION_TRANSFORMS.items()}
        is_mine = self._options.query.transforms.my_code
        actions["toggle_transform('my_code')"] = "Show all code" if is_mine else "Show only my code"
        actions |= {"doctor": "Ask the doctor", "recording_header": "Show the recording's header", "leave": "Quit"}

        async def run(action: str | None) -> None:
            if action:
                await self.run_action(action)

        self.app.push_screen(Menu(actions), run)

    @in_turn
    async def action_doctor(self) -> None:
        if checkup := await self.analyse(lambda: check_up(self._profile, self._options.query.filters)):
            self.app.push_screen(TextPage("Doctor", checkup_text(checkup, in_full=False)))

    def action_recording_header(self) -> None:
        self.app.push_screen(TextPage("Header", header_text(self._profile.recording, full=True)))
