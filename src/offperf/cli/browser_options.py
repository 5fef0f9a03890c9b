"""Chooses between text and the terminal browser."""

import argparse
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from offperf.cli.console import Console
from offperf.model.errors import UsageError

if TYPE_CHECKING:
    from offperf.tui.app import Browser


def add_browser_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="print text (default when the output is no terminal)")
    parser.add_argument("--tui", action="store_true", help="open the browser (default on a terminal)")


def wants_browser(args: argparse.Namespace, console: Console, text_only: Mapping[str, object]) -> bool:
    """Whether to open the browser. `text_only` has the options that only text honours, true if given."""
    given = [flag for flag, value in {"--stdio": args.stdio, **text_only}.items() if value]
    if args.tui and given:
        raise UsageError(f"--tui cannot be used together with {given[0]}", remedy="Leave one of them out.")
    if given:
        return False
    is_usable = console.on_terminal and os.environ.get("TERM") != "dumb" and _has_keyboard()
    if args.tui and not is_usable:
        raise UsageError("--tui needs a terminal", remedy="Use --stdio to print text.")
    return is_usable


def run_browser(browser: "Browser", console: Console) -> int:
    """It reads keys from stdin, which may have brought the recording, and draws on stderr, which may be a file."""
    console.end_progress()
    if not os.isatty(0):
        terminal = os.open(os.ttyname(1), os.O_RDWR | os.O_NOCTTY)
        os.dup2(terminal, 0)
        os.close(terminal)
    stderr = os.dup(2)
    try:
        os.dup2(1, 2)
        browser.run()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    return browser.return_code or 0


def _has_keyboard() -> bool:
    """A job in the background would be stopped on touching the terminal."""
    if os.name != "posix":
        return os.isatty(0)
    try:
        return os.tcgetpgrp(1) == os.getpgrp()
    except OSError:
        return os.isatty(0)
