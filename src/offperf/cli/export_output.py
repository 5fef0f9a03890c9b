"""Where a command's export goes."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import IO

from offperf.cli.console import Console
from offperf.export.formats import STDOUT, Format, check_output_path, output_file
from offperf.model.errors import UsageError


def check_output(path: str, entry: Format, inputs: Iterable[str], console: Console) -> None:
    """Refuses a hopeless destination before the long work starts, and one that turns out to be an input later."""
    if path == STDOUT:
        if console.on_terminal and not entry.is_text:
            raise UsageError(f"a terminal cannot show {entry.name}", remedy="Name an output file, or redirect stdout.")
    else:
        check_output_path(path)
        console.protect_inputs(path, inputs)


@contextmanager
def export_file(path: str, entry: Format, console: Console) -> Iterator[IO[bytes]]:
    if path == STDOUT and console.on_terminal:
        yield (shown := BytesIO())
        console.write(shown.getvalue())
    elif path == STDOUT:
        console.write(b"")  # Has the console flush stdout, and report a failure to.
        yield sys.stdout.buffer
    else:
        with output_file(path, entry) as file:
            yield file
