"""The files of recorded processes that still run, seen through /proc: those in containers, and deleted ones."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from offperf.model.errors import SymbolFileError
from offperf.model.strings import decode_name
from offperf.model.tables import Binary, BinaryKind
from offperf.objfile.files import read_stream
from offperf.resolve.files.places import DELETED_SUFFIX
from offperf.resolve.files.search import FileRole, Place
from offperf.resolve.files.supplier import Supplier
from offperf.resolve.files.trees import DirectoryTree, HostTree
from offperf.resolve.profile import ResolvedProfile

_MAPS_LINE = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) (?:\S+ +){4}(/.*)$", re.MULTILINE)


class _Holder(NamedTuple):
    """A process that maps a binary."""

    directory: str
    span: str
    """The mapping's name in `map_files`."""
    is_deleted: bool
    has_own_root: bool


class RunningProcesses(Supplier):
    """Supplies the files that only a running process can still reach.

    A pid may have been reused, so a process counts only while it maps a recorded path at the recorded address.
    """

    def __init__(self, profile: ResolvedProfile, proc: str = "/proc") -> None:
        profile.read_to_end()
        mappings = profile.mappings
        recorded: dict[tuple[int, str], dict[int, Binary]] = defaultdict(dict)
        for pid, start, number in zip(
            mappings.pid.tolist(), mappings.start.tolist(), mappings.binary.tolist(), strict=True
        ):
            binary = profile.binaries[number]
            if binary.kind is BinaryKind.JIT and binary.label:  # It may yet prove to be a program in a memfd.
                binary = Binary(BinaryKind.USER, binary.label, binary.name)
            recorded[start, binary.path.removesuffix(DELETED_SUFFIX)][pid] = binary
        self._holders: dict[Binary, list[_Holder]] = defaultdict(list)
        self._contained: dict[int, str] = {}
        for pid in sorted(set(profile.threads.pid.tolist())):
            directory = f"{proc}/{pid}"
            has_own_root = _differs_from_ours(directory, proc)
            for start, end, path in _MAPS_LINE.findall(_text(f"{directory}/maps")):
                by_pid = recorded.get((int(start, 16), path.removesuffix(DELETED_SUFFIX)), {})
                is_deleted = path.endswith(DELETED_SUFFIX)
                if by_pid and (has_own_root or is_deleted):
                    binary = by_pid.get(pid) or next(iter(by_pid.values()))  # A forked child has its parent's.
                    span = f"{int(start, 16):x}-{int(end, 16):x}"
                    self._holders[binary].append(_Holder(directory, span, is_deleted, has_own_root))
                if by_pid and has_own_root:
                    self._contained[pid] = directory
        self._dumps = [
            (pid, profile.binaries[number].path)
            for pid, number in set(zip(mappings.pid.tolist(), mappings.binary.tolist(), strict=True))
            if pid in self._contained and re.fullmatch(r"jit-\d+\.dump", profile.binaries[number].name)
        ]

    def __bool__(self) -> bool:
        return bool(self._holders)

    def places(self, binary: Binary, role: FileRole, path: str) -> Iterable[Place]:
        for holder in self._holders.get(binary, ()):
            if role is FileRole.RUNTIME and holder.is_deleted:
                yield from _deleted_file(holder, path.removesuffix(DELETED_SUFFIX))
            elif holder.has_own_root:
                yield from _under_root(holder.directory, path)

    def jit_files(self) -> Iterable[tuple[int, Place]]:
        for pid, directory in self._contained.items():
            inner = re.search(r"^NSpid:.*\s(\d+)$", _text(f"{directory}/status"), re.MULTILINE)
            yield from ((pid, place) for place in _under_root(directory, f"/tmp/perf-{inner[1] if inner else pid}.map"))
        yield from ((pid, place) for pid, path in self._dumps for place in _under_root(self._contained[pid], path))


def _text(path: str) -> str:
    try:
        return decode_name(bytes(read_stream(path)))
    except SymbolFileError:
        return ""


def _differs_from_ours(directory: str, proc: str) -> bool:
    try:
        return not all(os.path.samefile(f"{directory}/{name}", f"{proc}/self/{name}") for name in ("root", "ns/mnt"))
    except OSError:
        return False


def _under_root(directory: str, path: str) -> Iterator[Place]:
    tree = DirectoryTree(f"{directory}/root")
    with suppress(SymbolFileError):
        if tree.read(path) is not None:
            yield Place(tree, path)


def _deleted_file(holder: _Holder, path: str) -> Iterator[Place]:
    """Opening `map_files` takes privileges that `exe` does not."""
    for link in (f"{holder.directory}/map_files/{holder.span}", f"{holder.directory}/exe"):
        with suppress(OSError):
            if os.readlink(link) == path + DELETED_SUFFIX and os.access(link, os.R_OK):
                yield Place(HostTree(), link)
