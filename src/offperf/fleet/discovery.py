"""From files, folders and patterns to a list of recordings."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from offperf.model.errors import OffperfError, RecordingError, UsageError
from offperf.perfdata.container import MAGICS

# perf archive names its tarball of binaries perf.data.tar.bz2, which this leaves out.
_RECORDING_NAME = re.compile(r"(\.data(\.old|\.\d+)?|\.pack\.tar)(\.gz|\.xz|\.zst|\.bz2)?$")
_MAC_METADATA = "._"
"""macOS leaves such a twin beside each file that it copies to another file system or into an archive."""
_PERF_FOLDERS = (".debug", "kcore_dir")


class Found(NamedTuple):
    paths: list[str]
    """Each file once, however many names lead to it."""
    failures: list[OffperfError]


def find_recordings(arguments: Iterable[str]) -> Found:
    paths: dict[str, str] = {}
    failures: list[OffperfError] = []
    for argument in arguments:
        if argument == "-":
            raise UsageError("workers cannot share stdin", remedy="Save the recording to a file.")
        is_pattern = not os.path.lexists(argument) and glob.has_magic(argument)
        found: list[str] = []
        for path in sorted(glob.glob(argument, recursive=True)) if is_pattern else [argument]:
            found += _in_folder(path, failures) if os.path.isdir(path) else [path]
        if not found:
            cause = "no recording matches this pattern" if is_pattern else "this folder holds no recording"
            failures.append(RecordingError(cause, path=argument, remedy="Check its path."))
        for path in found:
            paths.setdefault(os.path.realpath(path), path)
    # A pattern such as ** reaches the files inside a recording that is a directory, too.
    return Found([path for real, path in paths.items() if os.path.dirname(real) not in paths], failures)


def _in_folder(top: str, failures: list[OffperfError]) -> Iterator[str]:
    def note(error: OSError) -> None:
        failures.append(RecordingError(f"cannot list the folder: {error.strerror}", path=error.filename))

    for folder, folders, names in os.walk(top, onerror=note):
        if _is_one_recording(folder, [*folders, *names]):
            folders.clear()
            yield folder
            continue
        folders[:] = sorted(name for name in folders if name not in _PERF_FOLDERS)
        for path in (os.path.join(folder, name) for name in sorted(names) if not name.startswith(_MAC_METADATA)):
            if _RECORDING_NAME.search(path) or _starts_as_recording(path):
                yield path


def _is_one_recording(folder: str, names: list[str]) -> bool:
    """As `perf record --threads` and `--kcore` write it."""
    return ("data.0" in names or "kcore_dir" in names) and os.path.isfile(os.path.join(folder, "data"))


def _starts_as_recording(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return file.read(8) in MAGICS
    except OSError:
        return False
