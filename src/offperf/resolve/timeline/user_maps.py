"""What a process's mapping holds: a file, the vDSO, JIT code or plain memory."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from offperf.model.columns import Mask, group_rows
from offperf.model.tables import VDSO_32, Binary, BinaryKind, jit_binary
from offperf.perfdata.records import (
    MISC_MMAP_BUILD_ID,
    PROT_EXEC,
    PROT_WRITE,
    Mmap,
)
from offperf.perfdata.user_mmaps import (
    LIMIT_OF_32_BITS,
    NAMED_MEMORY,
    UserMmaps,
    is_archive,
    is_file_in_memory,
    is_fileless,
    is_unlike_elf_code,
    may_hold_generated_code,
)
from offperf.resolve.files.locator import Locator
from offperf.resolve.mapping_log import CHANGE_COLUMNS, MAP, MappingLog, SpaceChanges
from offperf.resolve.timeline.moved_text import MovedText

_VDSO = "[vdso]"


class UserMappings:
    """Turns the records of user mappings into changes to address spaces, each with the binary that it maps."""

    def __init__(self, log: MappingLog, locator: Locator) -> None:
        self.moved_text = MovedText(log.binaries)
        self._log = log
        self._locator = locator
        self._have_own_ids = any(event.attr.flag("build_id") for event in log.recording.events)
        self._shared_ids: dict[str, bytes] | None = None

    def changes(self, mmaps: UserMmaps) -> SpaceChanges:
        """One for each record. Its `place` is still its row in `mmaps.side`, as `MappingLog.take` wants it."""
        side, examples = mmaps.side, mmaps.examples()
        self._have_own_ids |= bool((side.misc[mmaps.rows] & MISC_MMAP_BUILD_ID).any())
        if not self._log.recording.stream.side_band.is_complete:
            self._shared_ids = None
        has_no_file = np.array([is_fileless(mmap) for mmap in examples], bool)[mmaps.alike.of_row]
        distinct = group_rows(mmaps.alike.of_row, np.where(has_no_file, mmaps.pid, 0))
        firsts = zip(*(column[distinct.first_row].tolist() for column in (mmaps.alike.of_row, mmaps.pid)), strict=True)
        binaries = [self._log.id_of(self._binary(examples[group], pid)) for group, pid in firsts]
        is_vdso = np.array([mmap.path == _VDSO for mmap in examples], bool)[mmaps.alike.of_row]
        changes = np.zeros(len(mmaps.rows), CHANGE_COLUMNS)
        changes["place"], changes["action"], changes["space"] = mmaps.rows, MAP, mmaps.pid
        changes["start"], changes["end"] = mmaps.start, mmaps.end
        # A JIT map lists absolute addresses, so mappings without a file translate each address to itself.
        changes["file_offset"] = np.where(has_no_file, mmaps.start, np.where(is_vdso, np.uint64(0), mmaps.file_offset))
        changes["binary"] = np.array(binaries, np.int32)[distinct.of_row]
        self._look_past_names(mmaps, examples, changes)
        return changes

    def _look_past_names(self, mmaps: UserMmaps, examples: list[Mmap], changes: SpaceChanges) -> None:
        def code_where(test: Callable[[Mmap], object]) -> Mask:
            return np.array([bool(mmap.prot & PROT_EXEC and test(mmap)) for mmap in examples], bool)[mmaps.alike.of_row]

        in_memory, unusual, archived = (
            np.flatnonzero(code_where(test)) for test in (is_file_in_memory, is_unlike_elf_code, is_archive)
        )
        if len(in_memory) or len(unusual) or len(archived):
            from offperf.resolve.timeline.contents import mark_generated_code, open_archives

            open_archives(self._log, self._locator, changes, archived)
            mark_generated_code(self._log, self._locator, changes, in_memory, if_listed=False)
            mark_generated_code(self._log, self._locator, changes, unusual, if_listed=True)
        is_text = code_where(lambda mmap: mmap.path.startswith("/") and not may_hold_generated_code(mmap))
        is_copy = code_where(lambda mmap: is_fileless(mmap) or is_file_in_memory(mmap))
        is_writable = code_where(lambda mmap: mmap.prot & PROT_WRITE)
        self.moved_text.restore(changes, mmaps.side.number[mmaps.rows], is_text, is_copy, is_writable)

    def _binary(self, mmap: Mmap, pid: int) -> Binary:
        if is_fileless(mmap):
            if mmap.prot & PROT_EXEC:
                return jit_binary(pid, mmap.path, mmap.path) if mmap.path.startswith(NAMED_MEMORY) else jit_binary(pid)
            return Binary(BinaryKind.ANONYMOUS, mmap.path, _base_name(mmap.path))
        if mmap.path == _VDSO:
            return _vdso_binary(self._log, mmap)
        build_id = mmap.build_id or self._log.build_id_of_path.get(mmap.path) or self._shared_id(mmap.path)
        return Binary(BinaryKind.USER, mmap.path, _base_name(mmap.path), build_id)

    def _shared_id(self, path: str) -> bytes:
        """The build id of the file's other mappings, earlier or later, unless the path named several files.

        With --buildid-mmap the kernel leaves the id out when the file's first page is not in memory.
        """
        if not self._have_own_ids or not path.startswith("/"):
            return b""
        if self._shared_ids is None:
            builds, inodes = defaultdict(set), defaultdict(set)
            for mmap in UserMmaps.among(self._log.recording.side).examples():
                if mmap.build_id:
                    builds[mmap.path].add(mmap.build_id)
                else:
                    inodes[mmap.path].add(mmap.inode[:3])
            self._shared_ids = {name: min(ids) for name, ids in builds.items() if len(ids) == len(inodes[name]) == 1}
        return self._shared_ids.get(path, b"")


def _vdso_binary(log: MappingLog, mmap: Mmap) -> Binary:
    """A 64-bit kernel gives its 32-bit processes another image, under the same name but below 4 GiB."""
    listed, arch = log.build_id_of_path, log.recording.features.arch
    if mmap.start >= LIMIT_OF_32_BITS or not ("64" in arch or arch == "s390x" or VDSO_32 in listed):
        return Binary(BinaryKind.VDSO, _VDSO, _VDSO, mmap.build_id or listed.get(_VDSO, b""))
    # A recorder that is itself a 32-bit program lists that image as plain [vdso].
    name = _VDSO if _VDSO in listed and VDSO_32 not in listed else VDSO_32
    return Binary(BinaryKind.VDSO, VDSO_32, name, mmap.build_id or listed.get(name, b""), label=name)


def _base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or path
