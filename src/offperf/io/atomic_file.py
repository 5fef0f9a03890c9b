"""Output files that appear whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from offperf.io.leftovers import removed_afterwards
from offperf.model.errors import OffperfError, raise_if_out_of_memory


@contextmanager
def atomic_file(path: str, *, private: bool = False) -> Iterator[BinaryIO]:
    """An error or Ctrl-C leaves whatever was at `path`. A `private` file is readable by its owner only.

    A pipe or a device, such as /dev/stdout, cannot be replaced and is written directly.
    """
    try:
        if os.path.exists(path) and not stat.S_ISREG(os.stat(path).st_mode):
            with open(path, "wb") as stream:
                yield stream
            return
        with replacing(os.path.realpath(path), private=private) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise_if_out_of_memory(error)
        remedy = "Name a file in a directory that exists, is writable and has room."
        raise OffperfError(f"cannot write it: {error.strerror or error}", path=path, remedy=remedy) from error


@contextmanager
def replacing(path: str, *, private: bool = False) -> Iterator[BinaryIO]:
    """A new file beside `path`, which takes its place once it is written. Failures stay OSErrors."""
    partial = os.path.join(os.path.dirname(path), f".offperf-{os.urandom(6).hex()}.partial")
    mode = 0o600 if private else 0o666
    with removed_afterwards(partial):
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
        os.replace(partial, path)
