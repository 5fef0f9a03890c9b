"""The places where each kind of file may be, nearest and cheapest first."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import takewhile
from typing import TYPE_CHECKING

from offperf.io.archive import Archive
from offperf.model.errors import SymbolFileError, UsageError
from offperf.model.progress import Progress
from offperf.model.tables import Binary, BinaryKind
from offperf.objfile.elf import ElfFile
from offperf.objfile.files import map_file, read_stream, uncompressed
from offperf.resolve.files.host import HOST_KALLSYMS, RecordedMachine, RunningKernel
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.search import FileRole, Place, id_spellings
from offperf.resolve.files.supplier import Supplier
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.files.tree_index import TreeIndex
from offperf.resolve.files.trees import (
    ArchiveTree,
    DirectoryTree,
    EmptyTree,
    FileTree,
    HostTree,
    enclosing_file,
    off_the_network,
)

if TYPE_CHECKING:
    from offperf.resolve.files.zips import ZipTree

DELETED_SUFFIX = " (deleted)"
_DEBUG_ROOT = "/usr/lib/debug"
_COMPRESSION_SUFFIXES = (".xz", ".zst", ".gz")
_VMLINUX_PATHS = (
    "/vmlinux",
    "/boot/vmlinux",
    "/boot/vmlinux-{}",
    "/usr/lib/debug/boot/vmlinux-{}",
    "/usr/lib/debug/boot/vmlinux-{}.debug",
    "/usr/lib/debug/lib/modules/{}/vmlinux",
    "/lib/modules/{}/build/vmlinux",
)


class _NamedFiles(HostTree):
    """Files that the user named. Unlike those that a recording names, they may be pipes or lie in /proc."""

    def __init__(self, cache: SymbolCache) -> None:
        self._cache = cache

    def read(self, path: str) -> memoryview | None:
        if os.path.exists(path) and not os.path.isdir(path) and not os.path.getsize(path):
            return self._cache.get(("stream", path), lambda: read_stream(path))
        return super().read(path)


class SearchPlaces:
    """Lists where a file may be, given the symbol options. It is for the `Locator` to check what is there."""

    def __init__(
        self,
        options: SymbolOptions,
        machine: RecordedMachine,
        cache: SymbolCache,
        progress: Progress,
        supplier: Supplier,
    ) -> None:
        self.supplier = supplier
        self._options = options
        self._machine = machine
        self._cache = cache
        symfs, comma, layout = (options.symfs or "").rpartition(",")
        if not comma or layout not in ("flat", "hierarchy"):
            symfs, layout = options.symfs or "", ""
        self._flat = layout == "flat"
        self.root = (
            self._tree(symfs, "--symfs")
            if symfs
            else EmptyTree(supplier.pack_path)
            if supplier.pack_path
            else HostTree()
        )
        trees = [(path, self._tree(path, "--symbols-dir")) for path in options.symbols_dirs]
        if self._flat:
            trees.insert(0, (symfs, self.root))
        self._indexes = [cache.get(("index", path), partial(TreeIndex, tree, progress)) for path, tree in trees]
        # perf's build-id caches. A tree may be one itself, as the tarball of `perf archive` is.
        self._brought_caches = [Place(index.tree, path) for index in self._indexes for path in ("/", "/.debug")]
        if options.buildid_dir:
            self._brought_caches.insert(0, Place(self._tree(options.buildid_dir, "--buildid-dir"), "/"))
        elif symfs:
            self._brought_caches[:0] = [Place(self.root, "/.debug"), Place(self.root, "/")]
        home_cache = (
            []
            if symfs or options.buildid_dir or supplier.pack_path
            else [Place(self.root, options.own_cache or os.path.expanduser("~/.debug"))]
        )
        self._caches = [*home_cache, *dict.fromkeys(self._brought_caches)]
        self.kallsyms = self._named(options.kallsyms, "--kallsyms") if options.kallsyms else None
        self.vmlinux = (
            self._named(options.vmlinux, "--vmlinux") if options.vmlinux and not options.ignore_vmlinux else None
        )
        if not options.kallsyms and not options.vmlinux:
            self.kallsyms = supplier.named(FileRole.KALLSYMS)
            self.vmlinux = None if options.ignore_vmlinux else supplier.named(FileRole.RUNTIME)
        self.jit_files = [(pid, self._named(path, "--jit-map")) for pid, path in options.jit_maps]
        self.jit_files += [(pid, place) for pid, place in supplier.jit_files() if pid not in dict(options.jit_maps)]

    def local(self, path: str) -> Place:
        """A path on this machine, which may lead into a tar archive."""
        if packed := self.supplier.inside(path):
            return packed
        split = enclosing_file(path)
        return (
            Place(self._archive_tree(split[0], ""), split[1])
            if split and split[1]
            else Place(_NamedFiles(self._cache), path)
        )

    def recorded(self, path: str, origin: str = "d") -> Place:
        """A path on the recording machine."""
        return Place(self.root, "/" + posixpath.basename(path) if self._flat else off_the_network(path), origin)

    def named(self, path: str) -> list[Place]:
        """The files of the symbol directories that have this base name, those most like the path first."""
        places = [place for index in self._indexes for place in index.named(posixpath.basename(path))]
        return sorted(places, key=lambda place: -shared_tail(path, place.path))

    def recorded_or_named(self, path: str) -> Iterator[Place]:
        yield self.recorded(path)
        yield from self.named(path)

    def brought_files(self, directory: str, name: re.Pattern[str]) -> list[Place]:
        """The files with such a name in that directory of the symfs, and anywhere in the symbol directories."""
        found = [place for index in self._indexes for place in index.matching(name)]
        with suppress(SymbolFileError):
            paths = self.root.files(directory) if self._options.symfs and not self._flat else ()
            found += (Place(self.root, path) for path in paths if name.fullmatch(path.removeprefix(f"{directory}/")))
        return found

    def archives(self, path: str) -> Iterator["ZipTree"]:
        """The zip archives that may be the one at that recorded path."""
        from offperf.resolve.files.zips import ZipTree

        for place in self.recorded_or_named(path.removesuffix(DELETED_SUFFIX)):
            yield self._cache.get(("zip", place.shown), partial(ZipTree, place))

    def cached(self, build_id: bytes, name: str, origin: str = "B") -> Iterator[Place]:
        """An empty name stands for the entry itself, which is a file in caches older than Linux 4.8."""
        entries = [f".build-id/{hex_id[:2]}/{hex_id[2:]}/{name}".rstrip("/") for hex_id in id_spellings(build_id)]
        for cache in self._caches:
            for entry in entries:
                place = Place(cache.tree, f"{cache.path.rstrip('/')}/{entry}", origin)
                if (cache == self._caches[0] and name) or _is_present(place):
                    yield place

    def indexed(self, build_id: bytes) -> Iterator[Place]:
        for index in self._indexes if build_id else ():
            yield from index.with_build_id(build_id)

    def runtime(self, binary: Binary) -> Iterator[Place]:
        paths = self._own_paths(binary)
        if binary.kind is BinaryKind.KERNEL and (self.vmlinux or self._options.ignore_vmlinux):
            yield from filter(None, [self.vmlinux])
            return
        yield from self.supplier.places(binary, FileRole.RUNTIME, binary.path)
        yield from (self.recorded(path) for path in paths)
        archive, _, member = binary.path.partition("!/")
        yield from (Place(tree, f"/{member}") for tree in (self.archives(archive) if member else ()))
        yield from self.cached(binary.build_id, "vdso" if binary.kind is BinaryKind.VDSO else "elf")
        yield from self.cached(binary.build_id, "")
        if binary.kind is BinaryKind.VDSO:
            yield from self._vdsos(binary)
        yield from (Place(index.tree, path) for index in self._indexes for path in paths[:1] if binary.build_id)
        yield from self.indexed(binary.build_id)
        # Compressed modules are not in the index, and without an id a name is all there is to go by.
        if binary.kind is BinaryKind.MODULE or not binary.build_id:
            yield from (place for path in paths for place in self.named(path))

    def debug(self, binary: Binary, build_id: bytes, runtime: Place | None, link: str) -> Iterator[Place]:
        """`link` is the name in the binary's `.gnu_debuglink`."""
        path = _without_compression(binary.path.removesuffix(DELETED_SUFFIX))
        directory, name = posixpath.split(path)
        yield from self.supplier.places(binary, FileRole.DEBUG, debug_path(build_id.hex()))
        if link and runtime:
            yield from (runtime.beside(relative, "l") for relative in (link, f".debug/{link}"))
            yield self.recorded(f"{_DEBUG_ROOT}{directory}/{link}", "l")
        yield from self.cached(build_id, "elf")
        yield from self.cached(build_id, "debug", "D")
        if path.startswith("/"):
            yield self.recorded(f"{_DEBUG_ROOT}{path}.debug", "f")
            yield self.recorded(_DEBUG_ROOT + path, "u")
            yield self.recorded(_DEBUG_ROOT + _other_side_of_usr(path), "x")
            yield self.recorded(f"{directory}/.debug/{name}", "o")
            yield from [] if runtime else [self.recorded(path)]
        yield from self.debug_by_id(build_id)
        yield from self.named(link) if link and not build_id else ()

    def may_have_debug_file(self, binary: Binary, runtime: ElfFile) -> bool:
        """False if none of the places that `debug` gives can exist, as in a symfs that holds only binaries."""
        beside = binary.path.rpartition("/")[0] + "/.debug"
        return self._has_debug_directories or bool(runtime.debuglink) or self.root.may_have_directory(beside)

    def debug_by_id(self, build_id: bytes) -> Iterator[Place]:
        for hex_id in id_spellings(build_id):
            yield self.recorded(debug_path(hex_id), "b")
        yield from self.indexed(build_id)

    def unnamed_kallsyms(self, build_id: bytes) -> Iterator[tuple[Place, bool]]:
        """Each with whether it is known to be of the recorded build."""
        running = (Place(RunningKernel(), HOST_KALLSYMS), bool(build_id))
        if self._is_this_kernel and not self._options.symfs:
            yield running
        yield from ((place, True) for place in self.cached(build_id, "kallsyms"))
        if self._options.symfs and _is_present(copy := self.recorded(HOST_KALLSYMS)):
            yield copy, False
        if self._is_this_kernel and self._options.symfs:
            yield running

    def _own_paths(self, binary: Binary) -> list[str]:
        if binary.kind is BinaryKind.KERNEL:
            usual = [path.format(self._machine.os_release) for path in _VMLINUX_PATHS] if binary.build_id else []
            in_this_directory = ["vmlinux"] if usual and not self._options.symfs else []
            recorded = [binary.path] if binary.path.startswith("/") else []
            return recorded + usual + in_this_directory
        if binary.kind is BinaryKind.VDSO or binary.path.startswith("["):
            return []
        paths = [binary.path.removesuffix(DELETED_SUFFIX), binary.path]
        if binary.kind is BinaryKind.MODULE:
            paths += [_without_compression(binary.path) + suffix for suffix in ("", *_COMPRESSION_SUFFIXES)]
        if binary.build_id:
            paths.append(_other_side_of_usr(paths[0]))
        return list(dict.fromkeys(paths))

    def _vdsos(self, binary: Binary) -> Iterator[Place]:
        """Without an id, a cache that was brought along and holds just one vDSO is taken at its word."""
        brought = (Place(cache.tree, path, "B") for cache in self._brought_caches for path in _vdsos_in(cache))
        distinct = {} if binary.build_id else {bytes(place.tree.read(place.path) or b""): place for place in brought}
        yield from distinct.values() if len(distinct) == 1 else ()
        if self._is_this_kernel:
            yield Place(RunningKernel(), "[vdso]")
        for name in ("vdso64.so", "vdso.so", "vdso32.so") if binary.build_id else ():
            yield self.recorded(f"/lib/modules/{self._machine.os_release}/vdso/{name}")

    @cached_property
    def _has_debug_directories(self) -> bool:
        caches = (cache.tree.may_have_directory(posixpath.join(cache.path, ".build-id")) for cache in self._caches)
        brought = bool(self._indexes) or type(self.supplier) is not Supplier
        return brought or self.root.may_have_directory(_DEBUG_ROOT) or any(caches)

    @cached_property
    def _is_this_kernel(self) -> bool:
        return not self.supplier.pack_path and self._machine.runs_this_kernel()

    def _named(self, path: str, option: str) -> Place:
        place = self.local(path)
        if os.path.isdir(path):
            raise UsageError(f"{option} needs a file, but this is a directory", path=path, remedy="Name a file in it.")
        if os.path.exists(path) or _is_present(place):
            return place
        if self._options.symfs and _is_present(inside := self.recorded(path)):
            return inside
        raise UsageError(f"the file given with {option} does not exist", path=path, remedy="Check the path.")

    def _tree(self, path: str, option: str) -> FileTree:
        if os.path.isdir(path):
            return DirectoryTree(path)
        if split := enclosing_file(path):
            return self._archive_tree(*split)
        raise UsageError(
            f"{option} needs a directory or tar archive, and there is none here", path=path, remedy="Check the path."
        )

    def _archive_tree(self, path: str, root: str) -> ArchiveTree:
        return ArchiveTree(
            self._cache.get(("archive", path), lambda: Archive(uncompressed(map_file(path), path), path)), root
        )


def debug_path(hex_id: str) -> str:
    return f"{_DEBUG_ROOT}/.build-id/{hex_id[:2]}/{hex_id[2:]}.debug"


def _is_present(place: Place) -> bool:
    try:
        return bool(place.tree.read(place.path))
    except SymbolFileError:
        return True


def shared_tail(first: str, second: str) -> int:
    """How many of their last components two paths have in common."""
    pairs = zip(reversed(first.split("/")), reversed(second.split("/")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _vdsos_in(cache: Place) -> Iterator[str]:
    for directory in (".build-id", "[vdso]"):
        with suppress(SymbolFileError):
            for path in cache.tree.files(posixpath.join(cache.path, directory)):
                if path.endswith("/vdso") and cache.tree.read(path):
                    yield path


def _without_compression(path: str) -> str:
    stem, suffix = posixpath.splitext(path)
    return stem if suffix in _COMPRESSION_SUFFIXES and stem.endswith(".ko") else path


def _other_side_of_usr(path: str) -> str:
    """Where /lib is a link to /usr/lib, packages and recordings disagree on which to name."""
    if path.startswith(("/usr/lib", "/usr/bin/", "/usr/sbin/")):
        return path.removeprefix("/usr")
    return f"/usr{path}" if path.startswith(("/lib", "/bin/", "/sbin/")) else path
