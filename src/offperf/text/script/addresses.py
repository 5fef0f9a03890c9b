"""The ip, sym, symoff, dso, dsoff and srcline fields, made once for each frame."""

from collections.abc import Callable

import numpy as np

from offperf.model.catalog import Frames
from offperf.model.columns import I32, sorted_distinct
from offperf.model.escaping import one_line
from offperf.model.strings import Part, Strings, hexadecimal, render
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.options import ScriptOptions
from offperf.text.script.parts import GrowingTexts, only_where, per_distinct

UNKNOWN = "[unknown]"


class AddressText:
    """The methods that take locations or frames give parts with one row for each."""

    def __init__(
        self, profile: ResolvedProfile, frames: Frames, fields: frozenset[str], options: ScriptOptions
    ) -> None:
        self._profile = profile
        self._symbols = profile.symbols
        self.frames = frames
        self.fields = fields
        self.options = options
        self._texts: dict[str, GrowingTexts] = {}

    def texts(self, style: str, spell: Callable[[I32], Strings]) -> GrowingTexts:
        """Those of all frames. The events that have the same fields share them."""
        return self._texts.setdefault(style, GrowingTexts(self.frames, spell))

    def symbol(self, locations: I32, *, with_offset: bool, functions: I32 | None = None) -> list[Part]:
        functions = self._symbols.function_of(locations) if functions is None else functions
        name = per_distinct(
            lambda found: one_line(self._symbols.functions[found].name) if found >= 0 else UNKNOWN, functions
        )
        if not with_offset:
            return [name]
        known = functions >= 0
        return [name, only_where(known, [b"+0x", hexadecimal(self._symbols.symbol_offset_of(locations[known]))])]

    def dso(self, locations: I32) -> list[Part]:
        if "dso" not in self.fields:
            return []
        binaries = self._symbols.binary_of(locations)
        if "dsoff" not in self.fields:
            return [per_distinct(lambda binary: f" ({one_line(self.dso_name(binary))})", binaries)]
        files = [binary for binary in sorted_distinct(binaries).tolist() if self._is_file(binary)]
        in_file = np.isin(binaries, files)
        return [
            per_distinct(
                lambda binary: f" ({one_line(self.dso_name(binary, beside_offset=binary in files))}", binaries
            ),
            only_where(in_file, [b"+0x", hexadecimal(self._symbols.file_offset_of(locations[in_file]))]),
            b")",
        ]

    def dso_name(self, binary: int, *, beside_offset: bool = False) -> str:
        if binary < 0:
            return UNKNOWN
        if beside_offset or self.options.show_kernel_path:
            return self._symbols.image(binary).long_name
        return self._symbols.binary_label(binary)

    def named(self, locations: I32, functions: I32 | None = None) -> list[Part]:
        """The sym and symoff fields, if chosen."""
        if "sym" not in self.fields:
            return []
        return [b" ", *self.symbol(locations, with_offset="symoff" in self.fields, functions=functions)]

    def source_lines(self, ids: I32) -> list[Part]:
        """For each frame, a line of its own; without DWARF it names the binary and the address in it."""
        if "srcline" not in self.fields:
            return []
        location, file, line = self.frames.location[ids], self.frames.file[ids], self.frames.line[ids]
        binaries = self._symbols.binary_of(location)
        has_line = file >= 0
        lacks_line = ~has_line & (binaries >= 0)
        return [
            only_where(has_line, [per_distinct(self._source_line, file[has_line], line[has_line])]),
            only_where(
                lacks_line,
                [
                    per_distinct(
                        lambda binary: f"\n  {one_line(self._symbols.binary_name(binary))}[", binaries[lacks_line]
                    ),
                    hexadecimal(self._symbols.elf_vaddr_of(location[lacks_line])),
                    b"]",
                ],
            ),
        ]

    def sample_text(self, ids: I32) -> list[Part]:
        """For a sample that has no call chain, without its source line."""
        location = self.frames.location[ids]
        return [b" ", self._address(location), *self.named(location, self.frames.symbol[ids]), *self.dso(location)]

    def chain_lines(self, ids: I32) -> Strings:
        location, inlined = self.frames.location[ids], self.frames.inlined[ids]
        parts = [
            b"\t",
            self._address(location),
            *self.named(location, self.frames.function[ids]),
            only_where(~inlined, self.dso(location[~inlined])),
            *self.source_lines(ids),
            only_where(inlined, [b" (inlined)"]),
            b"\n",
        ]
        return render(parts, len(ids))

    def _address(self, locations: I32) -> Part:
        return hexadecimal(self._profile.locations.runtime_addr[locations], 16)

    def source_path(self, file: int) -> str:
        path = self._symbols.source_files[file]
        return path if self.options.full_source_path else path.rpartition("/")[2]

    def _source_line(self, file: int, line: int) -> str:
        return f"\n  {one_line(self.source_path(file))}:{line}"

    def _is_file(self, binary: int) -> bool:
        """Whether an offset in the binary means anything to another tool."""
        return binary >= 0 and self._symbols.image(binary).shows_offsets
