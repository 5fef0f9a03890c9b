"""Opens the browser on a report, on source or on instructions."""

from collections.abc import Callable, Iterator
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.theme import Theme

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.result import Annotation
from offperf.analysis.annotate.source_view import SourceView
from offperf.analysis.report.table import Report
from offperf.resolve.profile import ResolvedProfile
from offperf.text.annotate import AnnotateLayout
from offperf.tui import cells
from offperf.tui.annotate_screen import AnnotateScreen
from offperf.tui.functions import Functions
from offperf.tui.report_screen import ReportScreen
from offperf.tui.screens import ListScreen
from offperf.tui.source_screen import SourceScreen
from offperf.tui.turns import AnalysingApp

_THEME = Theme(
    name="offperf",
    primary=cells.ACCENT,
    accent=cells.ACCENT,
    foreground=cells.TEXT,
    background=cells.BACKGROUND,
    surface=cells.PANEL,
    panel=cells.PANEL,
    variables={"scrollbar": "#3a4454", "scrollbar-background": cells.BACKGROUND},
)


class Browser(AnalysingApp):
    TITLE = "offperf"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    CSS = "#title, #keys { background: $panel; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("ctrl+z", "suspend_process", show=False),
    ]

    def __init__(self, first_screen: Callable[[], ListScreen]) -> None:
        super().__init__()
        self._first_screen = first_screen
        self.register_theme(_THEME)
        self.theme = _THEME.name

    def on_mount(self) -> None:
        self.push_screen(self._first_screen())


def report_browser(
    profile: ResolvedProfile, report: Report, percent_limit: float = 0.0, sources: AnnotateOptions | None = None
) -> Browser:
    """The report must have a table."""
    return Browser(lambda: ReportScreen(profile, report, percent_limit, sources or AnnotateOptions()))


def annotation_browser(
    profile: ResolvedProfile,
    first: Annotation,
    more: Iterator[Annotation],
    options: AnnotateOptions,
    layout: AnnotateLayout,
) -> Browser:
    return Browser(lambda: AnnotateScreen(profile, [first], options, layout, more=more))


def source_browser(
    functions: Functions, first: SourceView, more: Iterator[SourceView], layout: AnnotateLayout
) -> Browser:
    return Browser(lambda: SourceScreen(functions, first, layout, more=more))
