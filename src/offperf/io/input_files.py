"""Keeps watch over the files that a command reads: its output must not replace one, and none may shrink under it.

Which symbol and source files are inputs is known only as they are found, so the output is named first, with
`protecting_inputs`, and every reader reports what it opens to `note_input`.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from offperf.model.errors import OffperfError, UsageError

STDOUT_PATH = "/dev/stdout"
"""Stands for stdout on Windows too."""

_outputs: list[tuple[str, os.stat_result]] = []
_inputs: dict[str, os.stat_result] = {}


class OutputIsInput(UsageError):
    """Writing the output would destroy something that the command reads."""

    def __init__(self, cause: str, *, path: str | None = None) -> None:
        super().__init__(cause, path=path, remedy="Write to another file.")


@contextmanager
def protecting_inputs(output: str | None, named_inputs: Iterable[str] = ()) -> Iterator[None]:
    """Within this, reading the file at `output`, under any of its names, is an error.

    The `named_inputs`, files or recordings that are directories, are checked at once, even if they are never read.
    """
    existing = []
    with suppress(OSError, ValueError):
        if output and stat.S_ISREG((status := os.stat(1 if output == STDOUT_PATH else output)).st_mode):
            existing.append((output, status))
    _outputs.extend(existing)
    try:
        for path in named_inputs:
            if output and _is_part_of_recording(output, path):
                raise OutputIsInput(f"the output would replace or become a part of the recording {path}", path=output)
            with suppress(OSError, ValueError):
                _refuse_output(path, os.stat(path))
        yield
    finally:
        for entry in existing:
            _outputs.remove(entry)


def protected_output() -> str | None:
    """For a worker process to pass to `protecting_inputs`."""
    return os.path.realpath(_outputs[-1][0]) if _outputs else None


def note_input(path: str, descriptor: int) -> None:
    status = os.fstat(descriptor)
    _refuse_output(path, status)
    if stat.S_ISREG(status.st_mode):
        _inputs[path] = status


def vanished_input() -> OffperfError:
    """The error for a page of a mapped file that the system could not supply."""
    remedy = "Run the command again once nothing writes to it, or work on a copy."
    for path, before in list(_inputs.items()):
        with suppress(OSError):
            now = os.stat(path)
            if os.path.samestat(before, now) and (now.st_size, now.st_mtime) != (before.st_size, before.st_mtime):
                return OffperfError("it was cut short while it was being read", path=path, remedy=remedy)
    return OffperfError("an input was cut short, or its disk failed, while it was being read", remedy=remedy)


def _refuse_output(path: str, status: os.stat_result) -> None:
    for output, output_status in list(_outputs):
        # On Windows, some network drives number all their files 0.
        if status.st_ino and os.path.samestat(status, output_status):
            alias = "" if path == output else f", {path}"
            raise OutputIsInput(f"the output would replace its own input{alias}", path=output)


def _is_part_of_recording(output: str, directory: str) -> bool:
    inside = os.path.join(os.path.realpath(directory), "")
    if not (target := os.path.realpath(output)).startswith(inside) or not os.path.isfile(inside + "data"):
        return False
    name = target.removeprefix(inside).split(os.sep)[0]
    return name in ("data", "kcore_dir") or (name.startswith("data.") and name[5:].isdigit())
