"""Opens a binary's DWARF, with the locator finding the files that it is spread over."""

from typing import TYPE_CHECKING

from offperf.objfile.dwarf import DebugInfo
from offperf.objfile.elf import ElfFile
from offperf.resolve.files.places import DELETED_SUFFIX
from offperf.resolve.files.symbol_cache import elf_key

if TYPE_CHECKING:
    from offperf.resolve.images import Image


def open_debug_info(image: "Image", elf: ElfFile) -> DebugInfo:
    placed = image.section_addresses
    by_number = {section.number: placed[section.name] for section in elf.sections if section.name in placed}
    # An ElfFile keeps what it has decompressed, so recordings that share a cache share that work.
    shared = image.locator.cache.get(("dwarf", elf_key(elf)), lambda: elf)
    return DebugInfo(shared, _LocatedFiles(image, elf), image.locator.diagnostics, by_number)


class _LocatedFiles:
    def __init__(self, image: "Image", referrer: ElfFile) -> None:
        self._image = image
        self._referrer = referrer

    def supplement(self, path: str, build_id: bytes) -> ElfFile | None:
        return self._image.locator.dwarf_part(self._image.binary, self._referrer, path, build_id=build_id)

    def split_file(self, path: str) -> ElfFile | None:
        return self._image.locator.dwarf_part(self._image.binary, self._referrer, path)

    def package(self) -> ElfFile | None:
        path = self._image.binary.path.removesuffix(DELETED_SUFFIX) + ".dwp"
        return self._image.locator.dwarf_part(self._image.binary, self._referrer, path)
