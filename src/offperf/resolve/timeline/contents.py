"""Looks into the mappings whose names do not say what they hold: files that may be a runtime's memory, and archives."""

from contextlib import suppress

import numpy as np

from offperf.model.columns import I64, rows_by_id
from offperf.model.errors import SymbolFileError
from offperf.model.tables import Binary, jit_binary
from offperf.objfile.elf import ELF_MAGIC
from offperf.resolve.files.locator import Locator
from offperf.resolve.mapping_log import MappingLog, SpaceChanges


def mark_generated_code(
    log: MappingLog, locator: Locator, changes: SpaceChanges, rows: I64, *, if_listed: bool
) -> None:
    """Those that map no ELF file hold generated code; with `if_listed`, only where the process's JIT map has some."""
    for number, of_file in rows_by_id(changes["binary"][rows]):
        file = log.binaries[number]
        if file.build_id or (not if_listed and _is_elf(locator, file)):
            continue
        for pid, of_process in rows_by_id(changes["space"][rows[of_file]]):
            own, binary = rows[of_file[of_process]], jit_binary(pid, file.path, file.name)
            if if_listed:
                own = own[locator.jit_files.lists_code_in(binary, changes["start"][own], changes["end"][own])]
            if len(own) and not (if_listed and _is_elf(locator, file)):
                changes["binary"][own], changes["file_offset"][own] = log.id_of(binary), changes["start"][own]


def open_archives(log: MappingLog, locator: Locator, changes: SpaceChanges, rows: I64) -> None:
    """Turns each mapping of a part of an archive into one of the library that is stored there."""
    for number, of_archive in rows_by_id(changes["binary"][rows]):
        archive, own = log.binaries[number], rows[of_archive]
        offsets = changes["file_offset"][own]
        for library in locator.libraries_in(archive):
            if len(inside := own[(offsets >= library.start) & (offsets < library.end)]):
                path = f"{archive.path}!/{library.name}"
                binary = Binary(archive.kind, path, path.rpartition("/")[2], log.build_id_of_path.get(path, b""))
                locator.search(binary).in_archive = library
                changes["binary"][inside] = log.id_of(binary)
                changes["file_offset"][inside] -= np.uint64(library.start)


def _is_elf(locator: Locator, file: Binary) -> bool:
    for place in locator.places.runtime(file):
        with suppress(SymbolFileError):
            if place.tree.starts_with(place.path, ELF_MAGIC):
                return True
    return False
