"""Questions about the standard streams that POSIX and Windows answer in different ways."""

import errno
import os
import stat
import sys
import time
from contextlib import suppress
from typing import IO

_POLL_SECONDS = 0.02


def is_terminal(stream: IO[str] | None) -> bool:
    if stream is None or not stream.isatty():
        return False
    if sys.platform == "win32":
        # There NUL passes for a terminal too, but only a console has a size.
        try:
            os.get_terminal_size(stream.fileno())
        except OSError:
            return False
    return True


def is_pipe(descriptor: int) -> bool:
    with suppress(OSError):
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    return False


def reader_has_left(failure: BaseException) -> bool:
    """Whether this is what a write gets once `head` or the pager has ended. Windows calls it an invalid argument."""
    if sys.platform == "win32" and isinstance(failure, OSError) and failure.errno == errno.EINVAL:
        return failure.filename is None and (is_pipe(1) or is_terminal(sys.stdout))
    return isinstance(failure, BrokenPipeError)


def stdin_gets_data(seconds: float) -> bool:
    """Whether the pipe on stdin brings data within the given time. Nothing is taken from it."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        deadline = time.monotonic() + seconds
        with suppress(OSError):  # The pipe is empty and closed.
            while time.monotonic() < deadline:
                if _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))[0]:
                    return True
                time.sleep(_POLL_SECONDS)
        return False
    import fcntl
    import select
    import termios

    # A closed pipe is ready too, but has no bytes waiting.
    return bool(select.select([0], [], [], seconds)[0]) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
