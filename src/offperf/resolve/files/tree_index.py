"""Finds the files of a directory or archive by build id or base name, whatever its layout."""

import posixpath
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from offperf.model.errors import SymbolFileError
from offperf.model.progress import Progress
from offperf.objfile.elf import ELF_MAGIC, ElfFile
from offperf.resolve.files.search import Place, comparable_id
from offperf.resolve.files.trees import FileTree

_PROGRESS_STEP = 256


class TreeIndex:
    """The tree is listed, and later its ELF headers read, only when a question needs it."""

    def __init__(self, tree: FileTree, progress: Progress) -> None:
        self.tree = tree
        self._progress = progress

    def named(self, base_name: str) -> list[Place]:
        return [Place(self.tree, path) for path in self._by_name.get(base_name, ())]

    def with_build_id(self, build_id: bytes) -> list[Place]:
        return [Place(self.tree, path) for path in self._by_id.get(comparable_id(build_id), ())]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.tree.files():
            found[posixpath.basename(path)].append(path)
        return found

    @cached_property
    def _by_id(self) -> dict[bytes, list[str]]:
        found = defaultdict(list)
        paths = [path for paths in self._by_name.values() for path in paths if not path.endswith(".o")]
        for done, path in enumerate(paths):
            if done % _PROGRESS_STEP == 0:
                self._progress(f"Reading build ids in {self.tree.shown('')}", done, len(paths))
            with suppress(SymbolFileError):
                data = self.tree.read(path) if self.tree.starts_with(path, ELF_MAGIC) else None
                if data is not None and (build_id := ElfFile(data, path).build_id):
                    found[comparable_id(build_id)].append(path)
        return found
