"""What every screen of the browser has, and the small ones: text pages, prompts and menus."""

from collections.abc import Awaitable, Callable
from typing import ClassVar, TypeVar, cast

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import ModalScreen, Screen
from textual.widgets import Input, Label, OptionList

from offperf.model.errors import OffperfError
from offperf.tui.cells import BOLD, DIM, MARKED, PLAIN, WARNING, piece, printable
from offperf.tui.turns import AnalysingApp
from offperf.tui.widgets import Bar, Line, LineList

_T = TypeVar("_T")

MOVING_KEYS = """
Moving
  ↑ ↓ PgUp PgDn   Move; Space, Home and End too
  ← →             Scroll long lines
  ? h F1          This help
  q               Go back, or quit
  Ctrl-C          Quit
"""


class ListScreen(Screen[None], inherit_bindings=False):
    """A title, column headers, a list, and a line about the selection that gives way to messages."""

    AUTO_FOCUS = "LineList"
    HELP = ""

    def __init__(self) -> None:
        super().__init__()
        self.title_bar, self.header_bar, self.status_bar = Bar("title"), Bar("header"), Bar("status")
        self._keys_bar = Bar("keys")
        self.lines = LineList(self.line_at)
        self._message: tuple[str, int] | None = None

    def compose(self) -> ComposeResult:
        yield from (self.title_bar, self.header_bar, self.lines, self.status_bar, self._keys_bar)

    def on_resize(self) -> None:
        """Names as many of the main keys as fit."""
        hints: list[Segment] = []
        for binding in self.BINDINGS:
            if (
                isinstance(binding, Binding)
                and binding.show
                and self.check_action(binding.action.partition("(")[0], ())
            ):
                hint = [piece(f" {binding.key_display or binding.key}", MARKED), piece(f" {binding.description} ")]
                hints += hint if Segment.get_line_length(hints + hint) <= self.app.size.width else []
        self._keys_bar.show(hints)

    def line_at(self, index: int) -> Line:
        raise NotImplementedError

    def header(self) -> Line:
        return [], []

    def status(self) -> list[Segment]:
        return []

    def show_title(self, subject: str, *details: str, marks: tuple[str, ...] = ()) -> None:
        parts = [piece(" offperf ", MARKED), piece(f" {subject}", BOLD)]
        parts += [piece(f"  [{mark}]", WARNING) for mark in marks]
        self.title_bar.show(parts + [piece(f"  ·  {detail}", DIM) for detail in details])

    def say(self, message: str) -> None:
        """It stays until the selection moves."""
        self._message = message, self.lines.cursor
        self.on_line_list_moved()

    def on_line_list_moved(self) -> None:
        if self._message and self._message[1] != self.lines.cursor:
            self._message = None
        self.header_bar.show(*self.header(), self.lines.shift)
        # The status may ask the profile, which must be left alone while it is analysed.
        message = "Working…" if cast(AnalysingApp, self.app).is_analysing else self._message and self._message[0]
        self.status_bar.show([piece(f" {message}", WARNING)] if message else self.status())

    async def analyse(self, work: Callable[[], _T]) -> _T | None:
        """For an action that has its turn. A failure becomes a message."""
        result, self._message = cast(AnalysingApp, self.app).analyse(work), None
        self.on_line_list_moved()
        try:
            return await result
        except OffperfError as error:
            self.say(". ".join(filter(None, [error.cause, error.remedy])).replace("\n", " "))
            return None
        finally:
            if self.is_attached:
                self.on_line_list_moved()

    def action_help(self) -> None:
        self.app.push_screen(TextPage("Keys", self.HELP + MOVING_KEYS))

    def action_leave(self) -> None:
        if len(self.app.screen_stack) > 2:
            self.app.pop_screen()
        else:
            self.app.exit()


HELP_KEY = Binding("question_mark,h,f1", "help", "help", key_display="?")


class TextPage(ListScreen):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,escape,enter,question_mark", "leave", "back", key_display="q")]

    def __init__(self, subject: str, text: str) -> None:
        super().__init__()
        self._subject = subject
        self._text = text.strip("\n").split("\n")

    def on_mount(self) -> None:
        self.show_title(self._subject)
        self.header_bar.display = self.status_bar.display = False
        self.lines.reset(len(self._text), 0)

    def line_at(self, index: int) -> Line:
        text = self._text[index].expandtabs()
        return [], [piece(f" {text}", MARKED if text[:1].isalpha() else PLAIN)]


class Prompt(ModalScreen[str | None]):
    """One line of input at the foot of the screen. Escape gives None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)")]
    DEFAULT_CSS = """
    Prompt { background: transparent; align-vertical: bottom; }
    Prompt Horizontal { height: 1; background: $panel; }
    Prompt Label { color: $primary; text-style: bold; padding: 0 1; }
    Prompt Input { width: 1fr; }
    """

    def __init__(self, label: str, value: str = "", on_change: Callable[[str], Awaitable[None]] | None = None) -> None:
        super().__init__()
        self._label, self._value, self._on_change = label, printable(value), on_change

    def compose(self) -> ComposeResult:
        yield Horizontal(Label(self._label), Input(self._value, compact=True))

    async def on_input_changed(self, event: Input.Changed) -> None:
        if self._on_change:
            await self._on_change(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class Menu(ModalScreen[str | None]):
    """Gives the action of the entry chosen."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss(None)")]
    DEFAULT_CSS = """
    Menu { align: center middle; }
    Menu OptionList, Menu OptionList:focus { width: 72; max-width: 90%; height: auto; border: round $primary; }
    """

    def __init__(self, actions: dict[str, str]) -> None:
        super().__init__()
        self._actions = actions

    def compose(self) -> ComposeResult:
        yield OptionList(*(Content(printable(label)) for label in self._actions.values()))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(list(self._actions)[event.option_index])
