"""The text of source files, wherever they have been moved to."""

import os
import posixpath

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.model.strings import decode_name
from offperf.objfile.files import as_utf8
from offperf.resolve.images import Image
from offperf.resolve.profile import ResolvedProfile

MAX_SOURCE_BYTES = 256 << 20
_NAMED_IN_A_WARNING = 3
_SYSTEM_DIRECTORIES = ("/usr/include/", "/usr/lib/", "/usr/local/include/", "/rustc/")


class Sources:
    def __init__(self, profile: ResolvedProfile, options: AnnotateOptions) -> None:
        self._profile = profile
        self._options = options
        self._files: dict[str, list[bytes] | None] = {}
        self._found_at: dict[str, str] = {}
        self._build_roots: dict[Image, list[str]] = {}
        if options.prefix and not os.path.isdir(options.prefix):
            message = "the directory given with --prefix does not exist"
            profile.diagnostics.add("prefix-missing", message, path=options.prefix, remedy="Check the path.")

    def text(self, image: Image, path: str, line: int) -> str | None:
        """None when the file or the line is not there."""
        lines = self._raw_lines(image, path)
        self.check_length(path, line)
        return decode_name(lines[line - 1]).rstrip() if 0 < line <= len(lines) else None

    def lines(self, image: Image, path: str) -> list[str]:
        """Empty when the file is not there."""
        return [decode_name(line).rstrip() for line in self._raw_lines(image, path)]

    def _raw_lines(self, image: Image, path: str) -> list[bytes]:
        if path not in self._files:
            self._files[path] = self.read(image, path)
        return self._files[path] or []

    def check_length(self, path: str, line: int) -> None:
        """Warns if a file that has been read lacks a line that has code."""
        lines = self._files[path]
        if lines is not None and line > len(lines):
            self._profile.diagnostics.add(
                "source-differs",
                "it is shorter than the file that was compiled, so the lines shown may be the wrong ones",
                path=self._found_at[path],
                remedy="Supply the version that the binary was built from.",
            )

    def is_missing(self, path: str) -> bool:
        return self._files.get(path, []) is None

    def report_missing(self) -> None:
        if paths := [path for path in self._files if self.is_missing(path)]:
            named, others = ", ".join(paths[:_NAMED_IN_A_WARNING]), len(paths) - _NAMED_IN_A_WARNING
            self._profile.diagnostics.add(
                "source-missing",
                f"source not found: {named} and {others} more" if others > 0 else f"source not found: {named}",
                remedy="Put sources at their paths under --symfs, or name their directory with --prefix "
                "(--prefix / if they are in place on this machine)."
                if self._options.prefix is None
                else f"Put sources under {self._options.prefix}, in the directories that they were compiled in."
                if self._options.prefix_strip is None
                else "Leave --prefix-strip out, and each count is tried.",
            )

    def read(self, image: Image, path: str) -> list[bytes] | None:
        elf = image.debug_elf
        build_id = elf.build_id if elf else b""
        candidates = self._under_prefix(image, path)
        found = image.locator.source(image.binary, path, build_id=build_id, local_paths=candidates)
        if found is None:
            return None
        if stripped := candidates.get(found.place.path):
            self._build_roots.setdefault(image, stripped)
            if self._options.prefix_strip is None:
                message = f"it stands for {'/'.join(stripped)}, as with --prefix-strip {len(stripped)}"
                self._profile.diagnostics.add("prefix-strip", message, path=self._options.prefix, warn=False)
        self._found_at[path] = found.place.shown
        return bytes(as_utf8(found.data[:MAX_SOURCE_BYTES])).splitlines()

    def _under_prefix(self, image: Image, path: str) -> dict[str, list[str]]:
        """The files to try, each with the directories that it leaves out; the one that keeps the most comes first."""
        prefix, given = self._options.prefix, self._options.prefix_strip
        if prefix is None:
            return {}
        spellings = [[part for part in text.split("/") if part] for text in (path, posixpath.normpath(path))]
        if given is not None:
            cuts = [(parts, min(given, len(parts) - 1)) for parts in spellings]
        else:
            parts = spellings[1]
            cuts = [(spellings[0], 0), *((parts, count) for count in range(len(parts)))]
            if len(parts) > 1 and not self._base_name_suffices(image, path, parts[:-1]):
                cuts.pop()
        return {os.path.join(prefix, "") + os.sep.join(parts[count:]): parts[:count] for parts, count in cuts}

    def _base_name_suffices(self, image: Image, path: str, directories: list[str]) -> bool:
        """A project's `string.h` is neither the system's nor that of another of its own directories."""
        is_system = posixpath.normpath(path).startswith(_SYSTEM_DIRECTORIES)
        return not is_system and self._build_roots.get(image, directories) == directories
