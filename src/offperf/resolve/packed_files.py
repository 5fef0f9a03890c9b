"""The files in a pack, found through its manifest."""

from collections import defaultdict
from collections.abc import Iterable

from offperf.io.archive import member_path
from offperf.model.tables import Binary
from offperf.perfdata.pack import Entry, Pack
from offperf.resolve.files.search import FileRole, Library, Place
from offperf.resolve.files.supplier import Supplier
from offperf.resolve.files.trees import ArchiveTree

_BY_PATH = (FileRole.DWARF_PART.value, FileRole.SOURCE.value)
_OF_JIT_CODE = (FileRole.JIT_MAP.value, FileRole.JITDUMP.value)


class _PackTree(ArchiveTree):
    def __init__(self, pack: Pack) -> None:
        super().__init__(pack.archive)
        self._found_at = {member_path(entry.member): entry.found_at for entry in pack.entries if entry.found_at}

    def original(self, path: str) -> str:
        return self._found_at.get(path) or self.shown(path)


class PackedFiles(Supplier):
    def __init__(self, pack: Pack) -> None:
        self.pack_path = pack.archive.path
        self._tree = _PackTree(pack)
        self._entries = pack.entries
        self._by_use: dict[tuple[str, str, str, str], list[Entry]] = defaultdict(list)
        for entry in pack.entries:
            self._by_use[_use(entry.role, entry.binary, entry.build_id, entry.asked_as)].append(entry)

    def places(self, binary: Binary, role: FileRole, path: str) -> Iterable[Place]:
        return map(self._place, self._by_use.get(_use(role.value, binary.path, binary.build_id.hex(), path), ()))

    def jit_files(self) -> Iterable[tuple[int, Place]]:
        return dict.fromkeys((entry.pid, self._place(entry)) for entry in self._entries if entry.role in _OF_JIT_CODE)

    def libraries_in(self, archive: Binary) -> list[Library]:
        prefix = f"{archive.path}!/"
        return [
            Library(entry.binary.removeprefix(prefix), entry.archive_offset, entry.archive_offset + entry.size)
            for entry in self._entries
            if entry.binary.startswith(prefix) and 0 <= entry.archive_offset < 1 << 62
        ]

    def named(self, role: FileRole) -> Place | None:
        return next((self._place(entry) for entry in self._entries if entry.named and entry.role == role.value), None)

    def vouches_for(self, kallsyms: Place) -> bool:
        return any(entry.verified and self._place(entry) == kallsyms for entry in self._entries)

    def inside(self, path: str) -> Place | None:
        member = path.replace("\\", "/").removeprefix(self.pack_path.replace("\\", "/"))
        return Place(self._tree, member) if len(member) < len(path) and member.startswith("/") else None

    def _place(self, entry: Entry) -> Place:
        return Place(self._tree, member_path(entry.member), entry.origin)


def _use(role: str, binary: str, build_id: str, path: str) -> tuple[str, str, str, str]:
    return role, binary, build_id, path if role in _BY_PATH else ""
