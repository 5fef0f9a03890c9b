"""Directories and tar archives that stand for another machine's root. No path or link leads out of one."""

import os
import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress

from offperf.io.archive import Archive, member_path
from offperf.model.errors import SymbolFileError, UsageError
from offperf.objfile.files import map_file, unreadable

MAX_LINKS = 40
MAX_PATH_LENGTH = 4096
MAX_TREE_FILES = 5_000_000
_VIRTUAL_DIRECTORIES = ("proc", "sys", "dev")


class FileTree(ABC):
    """Somewhere to read files from, such as a directory or an archive. Paths are POSIX paths, counted from its root."""

    @abstractmethod
    def shown(self, path: str) -> str:
        """The path as messages give it."""

    @abstractmethod
    def read(self, path: str) -> memoryview | None:
        """None when there is no such file; SymbolFileError when there is one that cannot be read."""

    @abstractmethod
    def files(self, directory: str = "/") -> Iterator[str]:
        """Every regular file at any depth, in a fixed order."""

    def beside(self, path: str, name: str) -> str:
        """The path of `name`, counted from the directory that holds `path`."""
        return posixpath.join(posixpath.dirname(path), name)

    def may_have_directory(self, directory: str) -> bool:
        """False only where it is known, at little cost, not to exist."""
        return True

    def original(self, path: str) -> str:
        """The path as results give it, which for a copy in a pack is where the file was found."""
        return self.shown(path)

    def own_path(self, host_path: str) -> str | None:
        """What the tree calls a path of this machine that lies inside it."""
        return None

    def starts_with(self, path: str, magic: bytes) -> bool:
        return bytes((self.read(path) or b"")[: len(magic)]) == magic


class _RootedTree(FileTree):
    @abstractmethod
    def _link_target(self, parts: list[str]) -> str | None: ...

    def _resolved(self, path: str) -> list[str]:
        """Follows `..` and links as a process confined to the root would."""
        done: list[str] = []
        to_do, links = path.split("/")[::-1], 0
        while to_do:
            part = to_do.pop()
            if part == "..":
                del done[-1:]
            elif part not in ("", "."):
                done.append(part)
                if (target := self._link_target(done)) is not None:
                    if (links := links + 1) > MAX_LINKS or len(target) > MAX_PATH_LENGTH:
                        raise SymbolFileError("its symbolic links form a loop", path=self.shown(path))
                    del done[0 if target.startswith("/") else -1 :]
                    to_do += target.split("/")[::-1]
        return done


class HostTree(FileTree):
    """This machine's own files, under its own kind of path."""

    def shown(self, path: str) -> str:
        return path

    def read(self, path: str) -> memoryview | None:
        return _read_if_present(path)

    def files(self, directory: str = "/") -> Iterator[str]:
        return (posixpath.join(directory, path) for path in _walk(directory))

    def beside(self, path: str, name: str) -> str:
        return os.path.join(os.path.dirname(path), off_the_network(name))


class EmptyTree(FileTree):
    """Takes the place of this machine's files where they must not be used."""

    def __init__(self, label: str) -> None:
        self._label = label

    def shown(self, path: str) -> str:
        return f"{path} in {self._label}"

    def read(self, path: str) -> None:
        return None

    def files(self, directory: str = "/") -> Iterator[str]:
        return iter(())


class OneFile(FileTree):
    """A file that the recording itself holds, under any path."""

    def __init__(self, data: memoryview, label: str) -> None:
        self._data = data
        self._label = label

    def shown(self, path: str) -> str:
        return self._label

    def read(self, path: str) -> memoryview:
        return self._data

    def files(self, directory: str = "/") -> Iterator[str]:
        return iter(())


class DirectoryTree(_RootedTree):
    def __init__(self, root: str) -> None:
        self._root = root
        self._prefix = root if root.endswith(("/", os.sep)) else root + "/"
        self._directories: dict[str, str | None] = {"": self._prefix}

    def shown(self, path: str) -> str:
        return self._prefix + path.lstrip("/")

    def read(self, path: str) -> memoryview | None:
        if len(path) > MAX_PATH_LENGTH or (os.sep != "/" and any(mark in path for mark in "\\:")):
            return None
        if ".." not in path:
            directory, _, name = path.rpartition("/")
            if (host_directory := self._host_directory(directory)) is None:
                return None
            if host_directory and (mode := _mode(host_directory + name, follow_links=False)) != stat.S_IFLNK:
                return None if mode in (None, stat.S_IFDIR) else map_file(host_directory + name)
        data = _read_if_present(self._host_path(self._resolved(path)))
        if data is None and ".." not in path.split("/") and os.path.isfile(self.shown(path)):
            raise SymbolFileError(
                f"it is a symbolic link that leads out of {self._root}",
                path=self.shown(path),
                remedy="Copy the file in, or add its directory with --symbols-dir.",
            )
        return data

    def files(self, directory: str = "/") -> Iterator[str]:
        start = self._host_path(self._resolved(directory))
        return (posixpath.join(directory, path) for path in _walk(start))

    def may_have_directory(self, directory: str) -> bool:
        try:
            return ".." in directory or self._host_directory(directory) is not None
        except SymbolFileError:
            return True

    def own_path(self, host_path: str) -> str | None:
        for root in (os.path.abspath(self._root), os.path.realpath(self._root)):
            if host_path.startswith(f"{root}/"):
                return host_path.removeprefix(root)
        return None

    def starts_with(self, path: str, magic: bytes) -> bool:
        """For the paths that `files` gives, which are regular files and hold no links."""
        with suppress(OSError), open(self.shown(path), "rb", buffering=0) as file:
            return file.read(len(magic)) == magic
        return False

    def _host_directory(self, directory: str) -> str | None:
        """Its path on this machine; None if there is none, and empty if links must be followed to tell.

        Each binary is looked for in many places, mostly under the same few directories that do not exist.
        """
        unknown = []
        while directory not in self._directories:
            unknown.append(directory)
            directory = directory.rpartition("/")[0]
        found = self._directories[directory]
        while found and unknown:
            directory = unknown.pop()
            host_path = found + directory.rpartition("/")[2]
            mode = _mode(host_path, follow_links=False)
            found = host_path + "/" if mode == stat.S_IFDIR else "" if mode == stat.S_IFLNK else None
            self._directories[directory] = found
        return found

    def _link_target(self, parts: list[str]) -> str | None:
        try:
            return os.readlink(self._host_path(parts)).replace(os.sep, "/")
        except (OSError, ValueError):
            return None

    def _host_path(self, parts: list[str]) -> str:
        """On Windows, os.path.join would start afresh at a part that names a drive."""
        return self._prefix + os.sep.join(parts)


class ArchiveTree(_RootedTree):
    def __init__(self, archive: Archive, root: str = "") -> None:
        self._archive = archive
        self._root = member_path(root).rstrip("/")

    def shown(self, path: str) -> str:
        return f"{self._archive.path}{self._root}/{path.lstrip('/')}"

    def read(self, path: str) -> memoryview | None:
        return None if len(path) > MAX_PATH_LENGTH else self._archive.contents.get(self._member(self._resolved(path)))

    def files(self, directory: str = "/") -> Iterator[str]:
        prefix = self._member(self._resolved(directory)) + "/"
        inside = (name for name in sorted(self._archive.contents) if name.startswith(prefix))
        return (posixpath.join(directory, name[len(prefix) :]) for name in inside)

    def _link_target(self, parts: list[str]) -> str | None:
        return self._archive.links.get(self._member(parts))

    def _member(self, parts: list[str]) -> str:
        return "/".join([self._root, *parts])


def off_the_network(recorded_path: str) -> str:
    """Linux reads //usr/lib as /usr/lib. Windows would contact a server called usr, and offer it the user's login."""
    if os.sep != "/" and recorded_path.startswith(("/", "\\")):
        return "/" + recorded_path.lstrip("/\\")
    return recorded_path


def enclosing_file(path: str) -> tuple[str, str] | None:
    """Splits `profile.tar/symfs` into the archive and the path inside it. None unless the path starts with a file."""
    head, inside = path, ""
    while head and not os.path.exists(head) and head != os.path.dirname(head):
        head, name = os.path.split(head)
        inside = f"/{name}{inside}"
    return (head, inside) if os.path.isfile(head) else None


def _read_if_present(path: str) -> memoryview | None:
    return None if _mode(path, follow_links=True) in (None, stat.S_IFDIR) else map_file(path)


def _mode(path: str, *, follow_links: bool) -> int | None:
    """The kind of file, such as `stat.S_IFDIR`; None if there is none."""
    try:
        return stat.S_IFMT(os.stat(path, follow_symlinks=follow_links).st_mode)
    except PermissionError as error:
        raise unreadable(path, error) from None
    except (OSError, ValueError):
        return None


def _walk(root: str) -> Iterator[str]:
    """Follows no link. A container's root may have the kernel's own file systems mounted in it."""
    to_do, count = [""], 0
    while to_do:
        if count > MAX_TREE_FILES:
            cause = f"it has more files than the limit of {MAX_TREE_FILES:,}"
            raise UsageError(cause, path=root, remedy="Name the directories within it that hold the binaries.")
        directory = to_do.pop()
        with suppress(OSError):
            for entry in sorted(os.scandir(os.path.join(root, directory)), key=lambda entry: entry.name):
                path, count = posixpath.join(directory, entry.name), count + 1
                if entry.is_file(follow_symlinks=False):
                    yield path
                elif entry.is_dir(follow_symlinks=False) and not (
                    path in _VIRTUAL_DIRECTORIES and os.path.ismount(entry)
                ):
                    to_do.append(path)
