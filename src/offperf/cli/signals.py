"""How the program answers Ctrl-C, a request to end, and an input that is cut short while it is mapped."""

import _thread
import os
import signal
import sys
import time
from types import FrameType

from offperf.io.leftovers import remove_leftovers_on

_RETRY_SECONDS = 0.02


class InputVanished(BaseException):
    """A part of a mapped file is gone. Like Ctrl-C, this must pass every handler of ordinary errors."""


def handle_signals() -> None:
    remove_leftovers_on("SIGTERM", "SIGHUP")
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)
    if hasattr(signal, "SIGBUS"):
        from offperf import _native

        signal.signal(signal.SIGBUS, _input_vanished)
        _native.survive_missing_pages()


def _interrupt(_number: int, frame: FrameType | None) -> None:
    """Waits for an import to end: within one, KeyboardInterrupt may be dropped, or turned into an ImportError."""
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
