"""The text of source files, wherever they have been moved to."""

import os
import posixpath

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.model.strings import decode_name
from offperf.objfile.files import as_utf8
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.symbols.images import Image

MAX_SOURCE_BYTES = 256 << 20
_NAMED_IN_A_WARNING = 3


class Sources:
    def __init__(self, profile: ResolvedProfile, options: AnnotateOptions) -> None:
        self._profile = profile
        self._options = options
        self._files: dict[str, list[bytes] | None] = {}
        self._found_at: dict[str, str] = {}
        if options.prefix and not os.path.isdir(options.prefix):
            message = "the directory given with --prefix does not exist"
            profile.diagnostics.add("prefix-missing", message, path=options.prefix, remedy="Check the path.")

    def text(self, image: Image, path: str, line: int) -> str | None:
        """None when the file or the line is not there."""
        if path not in self._files:
            self._files[path] = self.read(image, path)
        lines = self._files[path]
        if lines is not None and line > len(lines):
            self._profile.diagnostics.add(
                "source-differs",
                "it is shorter than the file that was compiled, so the lines shown may be the wrong ones",
                path=self._found_at[path],
                remedy="Supply the version that the binary was built from.",
            )
        return decode_name(lines[line - 1]).rstrip() if lines and 0 < line <= len(lines) else None

    def is_missing(self, path: str) -> bool:
        return self._files.get(path, []) is None

    def report_missing(self) -> None:
        if paths := [path for path in self._files if self.is_missing(path)]:
            others = len(paths) - _NAMED_IN_A_WARNING
            self._profile.diagnostics.add(
                "source-missing",
                f"source not found: {', '.join(paths[:_NAMED_IN_A_WARNING])}" + (f" and {others} more" * (others > 0)),
                remedy="Put sources at their paths under --symfs, or map them with --prefix and --prefix-strip "
                "(--prefix / if they are in place on this machine).",
            )

    def read(self, image: Image, path: str) -> list[bytes] | None:
        elf = image.debug_elf
        build_id = elf.build_id if elf else b""
        found = image.locator.source(image.binary, path, build_id=build_id, local_paths=self._under_prefix(path))
        if found is None:
            return None
        self._found_at[path] = found.place.shown
        return bytes(as_utf8(found.data[:MAX_SOURCE_BYTES])).splitlines()

    def _under_prefix(self, path: str) -> list[str]:
        if self._options.prefix is None:
            return []
        spellings = ([part for part in text.split("/") if part] for text in (path, posixpath.normpath(path)))
        strip = self._options.prefix_strip
        return [os.path.join(self._options.prefix, *parts[min(strip, len(parts) - 1) :]) for parts in spellings]
