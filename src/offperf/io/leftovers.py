"""Half-made files, which are removed however the program ends, short of SIGKILL."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_paths: list[str] = []


@contextmanager
def removed_afterwards(path: str) -> Iterator[None]:
    """`path` is a file, or a directory that goes only if it is empty."""
    _paths.append(path)
    try:
        yield
    finally:
        _remove(path)
        _paths.remove(path)


def remove_leftovers() -> None:
    for path in _paths[::-1]:
        _remove(path)


def remove_leftovers_on(*signal_names: str) -> None:
    """These signals still end the process. One that is ignored, as under nohup, stays so."""
    for number in (getattr(signal, name) for name in signal_names if hasattr(signal, name)):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _end)


def _end(number: int, _frame: object) -> None:
    remove_leftovers()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # The first process of a container survives a signal that it does not handle.


def _remove(path: str) -> None:
    with suppress(OSError):
        (os.rmdir if os.path.isdir(path) else os.unlink)(path)
