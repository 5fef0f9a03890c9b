"""The one place that finds and verifies files: binaries, debug files, paths inside DWARF, and sources."""

import os
import posixpath
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from offperf.model.errors import SymbolFileError
from offperf.model.progress import Progress, no_progress
from offperf.model.tables import VDSO_32, Binary, BinaryKind
from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile
from offperf.perfdata.recording import Recording
from offperf.resolve.files.host import RecordedMachine
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.places import DELETED_SUFFIX, SearchPlaces
from offperf.resolve.files.search import FileRole, Library, Outcome, Place, Search, UsedFile, id_spellings
from offperf.resolve.files.supplier import Supplier
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.files.trees import HostTree

if TYPE_CHECKING:
    from offperf.resolve.files.debuginfod import Debuginfod
    from offperf.resolve.files.jit_files import JitFiles

_MACHINES_OF_ARCH = {
    ("x86", "amd64", "i386", "i486", "i586", "i686"): (e.EM_X86_64, e.EM_386),
    ("arm", "aarch64"): (e.EM_AARCH64, e.EM_ARM),
    ("riscv",): (e.EM_RISCV,),
    ("ppc64",): (e.EM_PPC64, e.EM_PPC),
    ("s390",): (e.EM_S390,),
    ("mips",): (e.EM_MIPS,),
    ("loongarch",): (e.EM_LOONGARCH,),
}


class Locator:
    """Tries the places where a binary's files may be, and gives the first that is of the right build.

    Raises UsageError at once if an option names something that does not exist; nothing else here raises.
    """

    def __init__(
        self,
        options: SymbolOptions,
        recording: Recording,
        cache: SymbolCache | None = None,
        progress: Progress = no_progress,
        supplier: Supplier | None = None,
    ) -> None:
        self.options = options
        self.recording = recording
        features = recording.features
        self.machine = RecordedMachine(features.arch, features.hostname, features.os_release)
        self.diagnostics = recording.diagnostics
        self.cache = cache or SymbolCache()
        self.places = SearchPlaces(options, self.machine, self.cache, progress, supplier or Supplier())
        self.progress = progress
        self._searches: dict[Binary, Search] = {}

    def search(self, binary: Binary) -> Search:
        """What has been tried for the binary so far."""
        if binary not in self._searches:
            self._searches[binary] = Search(binary)
        return self._searches[binary]

    @property
    def may_download(self) -> bool:
        return self._debuginfod is not None

    def used_files(self) -> list[UsedFile]:
        return [used for search in self._searches.values() for used in search.used]

    @cached_property
    def jit_files(self) -> "JitFiles":
        from offperf.resolve.files.jit_files import JitFiles

        return JitFiles(self)

    def libraries_in(self, archive: Binary) -> list[Library]:
        """Empty if the archive is not found."""
        if supplied := self.places.supplier.libraries_in(archive):
            return supplied
        for tree in self.places.archives(archive.path):
            with suppress(SymbolFileError):  # It is reported if a sample falls in it.
                if libraries := tree.libraries():
                    return libraries
        return []

    def runtime_file(self, binary: Binary, *, remote: bool = True) -> ElfFile | None:
        """The file that holds the binary's code. One of another build is refused."""
        search = self.search(binary)
        places = chain(
            self.places.runtime(binary), self._remote(search, binary.build_id, "executable") if remote else ()
        )
        # A vmlinux has its addresses even without its code.
        defect = _lacks_code if binary.kind is not BinaryKind.KERNEL else lambda elf: None
        elf = self._first(search, places, binary.build_id, FileRole.RUNTIME, binary.path, defect)
        if elf is not None and not binary.build_id:
            self._report_unverified(binary, elf)
        # A vmlinux that the user named gets a warning of its own.
        if elf is None and not (binary.kind is BinaryKind.KERNEL and self.places.vmlinux):
            self._report_unreadable(search)
        return elf

    def debug_file(
        self, binary: Binary, runtime: ElfFile | None, section: str, *, remote: bool = True
    ) -> ElfFile | None:
        """A file of the same build that has the section, such as `.symtab`, `.debug_info` or `.debug_frame`."""
        search = self.search(binary)
        build_id = runtime.build_id if runtime and runtime.build_id else binary.build_id
        link, checksum = (runtime and runtime.debuglink) or ("", 0)
        if not build_id and not link:
            return None

        def defect(elf: ElfFile) -> tuple[Outcome, str] | None:
            if not build_id and zlib.crc32(elf.data) != checksum:
                return Outcome.WRONG_BUILD, "its checksum is not the one in the binary's .gnu_debuglink"
            return None if elf.has_contents(section) else (Outcome.NOT_USEFUL, f"it has no {section}")

        places = chain(
            self.places.debug(
                binary, build_id, search.place_of(runtime) if runtime else None, posixpath.basename(link)
            ),
            self._remote(search, build_id, "debuginfo") if remote else (),
        )
        return self._first(search, places, build_id, FileRole.DEBUG, link, defect)

    def dwarf_part(self, binary: Binary, referrer: ElfFile, path: str, *, build_id: bytes = b"") -> ElfFile | None:
        """A dwz supplement, `.dwo` or `.dwp` that `referrer` names. A relative path counts from the referrer."""
        search, name = self.search(binary), posixpath.basename(path)

        def places() -> Iterator[Place]:
            yield from self.places.supplier.places(binary, FileRole.DWARF_PART, path)
            holder = search.place_of(referrer)
            if path.startswith("/") or holder is None:
                yield self.places.recorded(path)
            else:
                yield holder.beside(path)
            yield from [holder.beside(name)] if holder else []
            yield self.places.recorded(posixpath.join(posixpath.dirname(binary.path), name))
            yield from self.places.debug_by_id(build_id)
            yield from self.places.cached(build_id, "debug")
            yield from self.places.named(path)
            yield from self._remote(search, build_id, "debuginfo")

        return self._first(search, places(), build_id, FileRole.DWARF_PART, path, lambda elf: None)

    def source(
        self, binary: Binary, path: str, *, build_id: bytes = b"", local_paths: Iterable[str] = ()
    ) -> UsedFile | None:
        """A source file that DWARF names, unless one of `local_paths`, which are on this machine, has it."""
        search = self.search(binary)

        def places() -> Iterator[Place]:
            yield from (Place(HostTree(), local) for local in local_paths)
            yield from self.places.supplier.places(binary, FileRole.SOURCE, path)
            yield self.places.recorded(path)
            if compiled_in_the_symfs := self.places.root.own_path(path):
                yield Place(self.places.root, compiled_in_the_symfs)
            if not path.startswith("/"):  # As after -fdebug-prefix-map, which hides the directory of the build.
                yield self.places.recorded(posixpath.join(posixpath.dirname(binary.path), path))
            # A base name alone proves too little: the directory must agree as well.
            tail = "/" + "/".join(posixpath.normpath(path).split("/")[-2:]).lstrip("/")
            yield from (
                place for place in self.places.named(path) if place.path.endswith(tail) or place.path.count("/") == 1
            )
            if path.startswith("/"):
                yield from self._remote(search, build_id or binary.build_id, "source", posixpath.normpath(path))

        for place in places():
            if (data := search.read(place)) is not None:
                return search.use(FileRole.SOURCE, place, data, asked_as=path)
        return None

    def _first(
        self,
        search: Search,
        places: Iterable[Place],
        build_id: bytes,
        role: FileRole,
        asked_as: str,
        defect_of: Callable[[ElfFile], tuple[Outcome, str] | None],
    ) -> ElfFile | None:
        for place in places:
            if (elf := search.open_elf(place, build_id)) is None:
                continue
            try:
                defect = (None if build_id else self._foreign_architecture(elf)) or defect_of(elf)
            except SymbolFileError as error:
                defect = Outcome.UNREADABLE, error.cause
            if search.binary.path == VDSO_32 and elf.is_64:
                defect = Outcome.WRONG_BUILD, "it is the vDSO of 64-bit processes, and this process is a 32-bit one"
            if defect is None:
                search.use(role, place, elf.data, asked_as=asked_as, build_id=elf.build_id)
                search.verified |= bool(search.binary.build_id) and role is not FileRole.DWARF_PART
                return elf
            search.note(elf.path, *defect)
        return None

    def _foreign_architecture(self, elf: ElfFile) -> tuple[Outcome, str] | None:
        for prefixes, machines in _MACHINES_OF_ARCH.items():
            if self.machine.arch.startswith(prefixes) and elf.machine not in machines:
                return Outcome.WRONG_BUILD, f"it is not built for {self.machine.arch}"
        return None

    def _report_unreadable(self, search: Search) -> None:
        if attempt := search.first(Outcome.UNREADABLE):
            self.diagnostics.add("binary-unreadable", f"not used: {attempt.detail}", path=attempt.path)

    def _report_unverified(self, binary: Binary, elf: ElfFile) -> None:
        was_deleted = binary.path.endswith(DELETED_SUFFIX)
        deletion = "the file that ran had been deleted or replaced, and " if was_deleted else ""
        message, remedy = f"unverified: {deletion}the recording has no build id for it", "Record with --buildid-mmap."
        self.diagnostics.add("unverified-binary", message, path=elf.path, remedy=remedy, warn=was_deleted)
        if was_deleted:
            return
        place = self.search(binary).place_of(elf)
        if place and type(place.tree) is HostTree and self.machine.hostname and not self.machine.is_this_one():
            self.diagnostics.add(
                "unverified-host-files",
                f"the recording is from {self.machine.hostname} and lacks build ids, so the names taken from this "
                "machine's files are unverified",
                remedy="Pass a copy of that machine's files with --symfs.",
            )

    def _remote(self, search: Search, build_id: bytes, kind: str, source_path: str = "") -> Iterator[Place]:
        for hex_id in id_spellings(build_id)[:1]:
            if self._debuginfod and (place := self._debuginfod.fetch(search, hex_id, kind, source_path)):
                yield place

    @cached_property
    def _debuginfod(self) -> "Debuginfod | None":
        urls = self.options.debuginfod_urls
        if urls is None:
            urls = tuple(os.environ.get("DEBUGINFOD_URLS", "").split())
        if not urls:
            return None
        from offperf.resolve.files.debuginfod import Debuginfod

        return Debuginfod(urls, self.diagnostics, self.progress)


def _lacks_code(elf: ElfFile) -> tuple[Outcome, str] | None:
    text = elf.section(".text")
    return (Outcome.NOT_USEFUL, "it is a debug file, without code") if text and text.type == e.SHT_NOBITS else None
