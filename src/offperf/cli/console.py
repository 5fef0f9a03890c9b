"""Where a command's results, progress and warnings go."""

import io
import os
import re
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import IO, TYPE_CHECKING

from offperf.cli.streams import is_terminal, reader_has_left
from offperf.io.input_files import STDOUT_PATH, protecting_inputs
from offperf.model.escaping import one_line

if TYPE_CHECKING:
    from subprocess import Popen

    from offperf.cli.progress_bar import ProgressBar
    from offperf.model.columns import U8
    from offperf.model.diagnostics import Diagnostics
    from offperf.resolve.profile import ResolvedProfile

_QUIET_SECONDS = 0.7
_WARNINGS_OF_A_KIND = 5
# Control characters other than tab and newline, and the C1 controls in UTF-8.
_CONTROLS = rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]"

_NOT_A_COLOR = rb"(?!\x1b\[(?:3[0-7])?m)"


def harmless(text: bytes, *, colored: bool = False) -> bytes:
    """Names come from the recording, and must not be able to command a terminal."""
    text = text.decode("utf-8", "backslashreplace").encode()
    return re.sub(_NOT_A_COLOR * colored + _CONTROLS, lambda control: b"\\x%02x" % control[0][-1], text)


def _buffered_stdout() -> IO[bytes]:
    """With PYTHONUNBUFFERED set, stdout would cost a system call a line, and a write might take only a part."""
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        return open(sys.stdout.fileno(), "wb", buffering=1 << 16, closefd=False)
    return sys.stdout.buffer


class Console:
    def __init__(self) -> None:
        self.use_pager = True
        self.quiet = False
        """Leaves out warnings and the closing line."""
        self.verbose = False
        """Also prints the findings that are no warnings."""
        self.muted: set[str] = set()
        """Kinds of finding that the user has said they know about."""
        self.on_terminal = is_terminal(sys.stdout)
        self.until_the_end = ExitStack()
        """What is undone when the command ends."""
        self._started = time.monotonic()
        self._shows_progress = is_terminal(sys.stderr)
        self._bar: ProgressBar | None = None
        self._pager: Popen[bytes] | None = None
        self._output: IO[bytes] | None = None
        self._diagnostics: list[Diagnostics] = []
        self._profiles: list[ResolvedProfile] = []

    def shows_color(self, wish: str) -> bool:
        """`wish` is a value of --stdio-color."""
        return wish == "always" or (wish == "auto" and self.on_terminal)

    def protect_inputs(self, output: str, named_inputs: Iterable[str]) -> None:
        """From now on it is an error to read `output`. It may be `-`: with >>, a shell can make stdout an input."""
        self.until_the_end.enter_context(protecting_inputs(STDOUT_PATH if output == "-" else output, named_inputs))

    def watch(self, diagnostics: "Diagnostics") -> None:
        """Has these findings printed when the command ends."""
        self._diagnostics.append(diagnostics)

    def watch_profile(self, profile: "ResolvedProfile") -> None:
        self.watch(profile.diagnostics)
        self._profiles.append(profile)

    def progress(self, activity: str, done: int, total: int) -> None:
        if not self._shows_progress or time.monotonic() - self._started < _QUIET_SECONDS:
            return
        if self._bar is None:
            from offperf.cli.progress_bar import ProgressBar

            self._bar = ProgressBar()
        self._bar.update(activity, done, total)

    def end_progress(self) -> None:
        self._shows_progress = False
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def write(self, data: "bytes | U8", *, colored: bool = False) -> None:
        if self._output is None:
            self._output = self._open_output()
        if self.on_terminal:
            data = harmless(bytes(data), colored=colored)
        self._output.write(data if isinstance(data, bytes) else data.data)

    def write_text(self, text: str, *, colored: bool = False) -> None:
        self.write(text.encode("utf-8", "surrogateescape"), colored=colored)

    def flush(self) -> None:
        if self._output is not None:
            self._output.flush()

    def tell(self, message: str) -> None:
        self.end_progress()
        text = harmless(f"offperf: {message}".encode("utf-8", "surrogateescape")).decode()
        with suppress(OSError):
            print(text, file=sys.stderr, flush=True)

    def end_output(self) -> None:
        self.end_progress()
        output, self._output = self._output, None
        if self._pager is not None and output is not None:
            try:
                output.close()
            except OSError as failure:
                if not reader_has_left(failure):
                    raise
            while self._pager.returncode is None:
                # Ctrl-C belongs to the pager for as long as it has the terminal.
                with suppress(KeyboardInterrupt):
                    self._pager.wait()
        elif output is not None:
            try:
                output.flush()
            except OSError:
                # Python would try what is left in the buffer again on exit, and complain.
                os.dup2(os.open(os.devnull, os.O_WRONLY), output.fileno())
                raise

    def print_warnings(self) -> None:
        by_kind: dict[str, list[str]] = {}
        for found in dict.fromkeys(found for diagnostics in self._diagnostics for found in diagnostics):
            if self.verbose or (found.warn and not self.quiet and found.kind not in self.muted):
                by_kind.setdefault(found.kind, []).append(f"{'warning' if found.warn else 'note'}: {found}")
        for messages in by_kind.values():
            shown = messages if self.verbose else messages[:_WARNINGS_OF_A_KIND]
            for message in shown:
                self.tell(message)
            if len(messages) > len(shown):
                self.tell(f"warning: {len(messages) - len(shown)} more like these; offperf doctor lists them all")

    def print_findings(self) -> None:
        self.print_warnings()
        for profile in () if self.quiet else self._profiles:
            from offperf.resolve.unresolved import unresolved_summary

            if summary := unresolved_summary(profile):
                self.tell(one_line(f"{profile.recording.path}: {summary}" if len(self._profiles) > 1 else summary))

    def _open_output(self) -> IO[bytes]:
        if not self.on_terminal:
            # A reader such as less may share the terminal with the progress bar.
            if not os.path.isfile(STDOUT_PATH):
                self.end_progress()
            return _buffered_stdout()
        self.end_progress()
        if self.use_pager:
            from offperf.cli.pager import start_pager

            self._pager = start_pager()
        return self._pager.stdin if self._pager and self._pager.stdin else _buffered_stdout()
