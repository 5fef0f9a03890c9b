"""Finds the files of a directory or archive by build id or base name, whatever its layout."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from offperf.model.errors import SymbolFileError
from offperf.model.progress import Progress
from offperf.objfile.elf import ELF_MAGIC, ElfFile
from offperf.resolve.files.search import Place, comparable_id
from offperf.resolve.files.trees import FileTree

_PROGRESS_STEP = 256


class TreeIndex:
    """An index of one `--symbols-dir`.

    The tree is listed, and later its ELF headers read, only when a question needs it.
    """

    def __init__(self, tree: FileTree, progress: Progress) -> None:
        self.tree = tree
        self._progress = progress

    def named(self, base_name: str) -> list[Place]:
        return [Place(self.tree, path) for path in self._by_name.get(base_name, ())]

    def matching(self, base_name: re.Pattern[str]) -> list[Place]:
        return [place for name in self._by_name if base_name.fullmatch(name) for place in self.named(name)]

    def with_build_id(self, build_id: bytes) -> list[Place]:
        return self._by_id.get(comparable_id(build_id), [])

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.tree.files():
            found[posixpath.basename(path)].append(path)
        return found

    @cached_property
    def _by_id(self) -> dict[bytes, list[Place]]:
        found = defaultdict(list)
        paths = [path for paths in self._by_name.values() for path in paths if not path.endswith(".o")]
        for done, path in enumerate(paths):
            if done % _PROGRESS_STEP == 0:
                self._progress(f"Reading build ids in {self.tree.shown('')}", done, len(paths))
            with suppress(SymbolFileError):
                for place in self._elf_files_at(path):
                    if build_id := ElfFile(place.tree.read(place.path) or b"", path).build_id:
                        found[comparable_id(build_id)].append(place)
        return found

    def _elf_files_at(self, path: str) -> Iterator[Place]:
        if self.tree.starts_with(path, ELF_MAGIC):
            yield Place(self.tree, path)
        elif path.endswith(".apk"):
            from offperf.resolve.files.zips import ZipTree

            archive = ZipTree(Place(self.tree, path))
            yield from (Place(archive, member) for member in archive.files())
