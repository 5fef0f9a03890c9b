"""A source that knows each binary's own files, and is asked before any search."""

from collections.abc import Iterable

from offperf.model.tables import Binary
from offperf.resolve.files.search import FileRole, Library, Place


class Supplier:
    """The base of the suppliers, and the one for a plain recording.

    This one has nothing; a pack and the running processes do. What they offer is verified like any other file.
    """

    pack_path = ""
    """Where this is set, the analysing machine's own files are not searched."""

    def places(self, binary: Binary, role: FileRole, path: str) -> Iterable[Place]:
        """`path` is where the file would be on the recording machine."""
        return ()

    def jit_files(self) -> Iterable[tuple[int, Place]]:
        """JIT maps and dumps, each with its pid."""
        return ()

    def libraries_in(self, archive: Binary) -> list[Library]:
        """Where those that it has lay in their archive."""
        return []

    def named(self, role: FileRole) -> Place | None:
        """What stands for --kallsyms (KALLSYMS) or --vmlinux (RUNTIME) when neither is given."""
        return None

    def vouches_for(self, kallsyms: Place) -> bool:
        return False

    def inside(self, path: str) -> Place | None:
        """The place for a path that leads into the supplier's archive."""
        return None
