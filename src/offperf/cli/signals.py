"""How the program answers Ctrl-C, a request to end, and an input that is cut short while it is mapped."""

import _thread
import os
import signal
import sys
import threading
import time
from types import FrameType

from offperf.io.leftovers import remove_leftovers, remove_leftovers_on

EXIT_INTERRUPTED = 130

_RETRY_SECONDS = 0.02
_PATIENCE_SECONDS = 0.25
_SHOW_CURSOR = b"\x1b[?25h"

_is_answering_ctrl_c = threading.Event()


class InputVanished(BaseException):
    """A part of a mapped file is gone. Like Ctrl-C, this must pass every handler of ordinary errors."""


def handle_signals() -> None:
    remove_leftovers_on("SIGTERM", "SIGHUP")
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)
        if sys.platform != "win32":
            _watch_for_ctrl_c()
    if hasattr(signal, "SIGBUS"):
        from offperf import _native

        signal.signal(signal.SIGBUS, _input_vanished)
        _native.survive_missing_pages()


def only_exit_is_left() -> None:
    """Python would still wait for any thread that is in a long native loop."""
    _is_answering_ctrl_c.clear()


def _watch_for_ctrl_c() -> None:
    """Python hears of a signal only between two of its own steps, and one native loop can take seconds."""
    numbers, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)

    def watch() -> None:
        while number := os.read(numbers, 1):
            if number[0] == signal.SIGINT:
                time.sleep(_PATIENCE_SECONDS)
                if not _is_answering_ctrl_c.is_set():
                    remove_leftovers()
                    os.write(2, _SHOW_CURSOR if os.isatty(2) else b"")  # A progress bar hides it.
                    os._exit(EXIT_INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()


def _interrupt(_number: int, frame: FrameType | None) -> None:
    """Waits for an import to end: within one, KeyboardInterrupt may be dropped, or turned into an ImportError."""
    _is_answering_ctrl_c.set()
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            _thread.start_new_thread(_interrupt_later, ())
            return
        frame = frame.f_back
    raise KeyboardInterrupt


def _interrupt_later() -> None:
    time.sleep(_RETRY_SECONDS)
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)  # There os.kill would end the process outright.
    else:
        os.kill(os.getpid(), signal.SIGINT)


def _input_vanished(_number: int, _frame: FrameType | None) -> None:
    raise InputVanished
