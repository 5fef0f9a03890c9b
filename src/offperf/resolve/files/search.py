"""The record of looking for one binary's files: each place tried, what was wrong with it, and what was used."""

from enum import Enum
from typing import NamedTuple

from offperf.model.errors import SymbolFileError
from offperf.model.tables import Binary
from offperf.objfile.elf import ElfFile
from offperf.objfile.files import uncompressed
from offperf.resolve.files.trees import FileTree

RECORDED_ID_BYTES = 20


class Outcome(Enum):
    USED = "used"
    ABSENT = "absent"
    UNREADABLE = "unreadable"
    WRONG_BUILD = "wrong build"
    NOT_USEFUL = "not useful"
    """Of the right build, but without what was looked for."""


class FileRole(Enum):
    RUNTIME = "runtime"
    """The binary that ran: an executable, library, vDSO, module or vmlinux."""
    DEBUG = "debug"
    DWARF_PART = "dwarf part"
    """A dwz supplement, `.dwo` or `.dwp`."""
    SOURCE = "source"
    KALLSYMS = "kallsyms"
    KCORE = "kcore"
    JIT_MAP = "jit map"
    JITDUMP = "jitdump"


class Place(NamedTuple):
    """Where a file may be."""

    tree: FileTree
    path: str
    origin: str = "d"
    """The letter by which `report -v` says where symbols came from."""

    @property
    def shown(self) -> str:
        return self.tree.shown(self.path)

    def beside(self, name: str, origin: str = "d") -> "Place":
        return Place(self.tree, self.tree.beside(self.path, name), origin)


class Library(NamedTuple):
    """A file that is stored uncompressed in an archive, from `start` up to `end`, and so can be mapped from there."""

    name: str
    start: int
    end: int


class Attempt(NamedTuple):
    path: str
    outcome: Outcome
    detail: str = ""


class UsedFile(NamedTuple):
    role: FileRole
    binary: Binary
    place: Place
    asked_as: str
    """The path that the recording or the DWARF gave for it; empty for a file that neither names."""
    build_id: bytes
    data: memoryview
    """Decompressed."""


class Search:
    """Opens the candidates for one binary's files, and remembers what became of each, for `doctor` and `pack`."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self.verified = False
        """Whether the files in use are known to be the recorded build."""
        self.in_archive: Library | None = None
        """Set where the recording names only the archive that holds the binary."""
        self._attempts: dict[str, Attempt] = {}
        self._used: dict[tuple[FileRole, str], UsedFile] = {}
        self._opened: dict[str, ElfFile | None] = {}

    @property
    def attempts(self) -> list[Attempt]:
        return list(self._attempts.values())

    @property
    def used(self) -> list[UsedFile]:
        return list(self._used.values())

    def first(self, outcome: Outcome) -> Attempt | None:
        return next((attempt for attempt in self._attempts.values() if attempt.outcome is outcome), None)

    def place_of(self, elf: ElfFile) -> Place | None:
        return next((used.place for (_, shown), used in self._used.items() if shown == elf.path), None)

    def original_path(self, elf: ElfFile) -> str:
        place = self.place_of(elf)
        return place.tree.original(place.path) if place else elf.path

    def note(self, path: str, outcome: Outcome, detail: str = "") -> None:
        """A file that served one purpose stays marked as used, whatever it lacks for another."""
        earlier = self._attempts.get(path)
        if earlier is None or not (earlier.outcome is Outcome.USED and outcome is Outcome.NOT_USEFUL):
            self._attempts[path] = Attempt(path, outcome, detail)

    def note_damage(self, path: str, error: SymbolFileError) -> None:
        self.note(path, Outcome.UNREADABLE, error.cause + (f". {error.remedy}" if error.remedy else ""))

    def use(
        self, role: FileRole, place: Place, data: memoryview, *, asked_as: str = "", build_id: bytes = b""
    ) -> UsedFile:
        self.note(place.shown, Outcome.USED, role.value)
        return self._used.setdefault((role, place.shown), UsedFile(role, self.binary, place, asked_as, build_id, data))

    def read(self, place: Place) -> memoryview | None:
        try:
            data = place.tree.read(place.path)
            if data is not None:
                return uncompressed(data, place.shown)
            self.note(place.shown, Outcome.ABSENT)
        except SymbolFileError as error:
            self.note_damage(place.shown, error)
        return None

    def open_elf(self, place: Place, build_id: bytes) -> ElfFile | None:
        """The file, if it is whole and, where an id is given, of that build."""
        if (shown := place.shown) not in self._opened:
            data = self.read(place)
            self._opened[shown] = None if data is None else self._as_elf(data, shown)
        elf = self._opened[shown]
        if elf is None or not build_id or same_build(build_id, elf.build_id):
            return elf
        found = f"build id {elf.build_id.hex()}" if elf.build_id else "no build id"
        self.note(elf.path, Outcome.WRONG_BUILD, f"it has {found}, not {build_id.hex()}")
        return None

    def _as_elf(self, data: memoryview, path: str) -> ElfFile | None:
        try:
            if bytes(data[:4]) == b"PK\x03\x04":
                cause = "it is no whole zip archive, or has no library at the place that was mapped"
                raise SymbolFileError(cause, remedy="Copy the recorded one again.")
            if (elf := ElfFile(data, path)).sections_cut:
                raise SymbolFileError("it is cut short", remedy="Copy it again.")
        except SymbolFileError as error:
            self.note_damage(path, error)
            return None
        return elf


def comparable_id(build_id: bytes) -> bytes:
    """A recording keeps at most 20 bytes of an id, and may pad a shorter one with zeros."""
    return build_id[:RECORDED_ID_BYTES].ljust(RECORDED_ID_BYTES, b"\0")


def same_build(first: bytes, second: bytes) -> bool:
    return bool(first and second) and comparable_id(first) == comparable_id(second)


def id_spellings(build_id: bytes) -> list[str]:
    """The hex names under which files of this id may be stored, allowing for zero padding."""
    unpadded = len(build_id.rstrip(b"\0"))
    sizes = [size for size in (8, 16) if unpadded <= size < len(build_id)]
    return [build_id[:size].hex() for size in [*sizes, len(build_id)]] if build_id else []
