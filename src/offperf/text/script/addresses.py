"""The ip, sym, symoff, dso, dsoff and srcline fields, made once for each location."""

import numpy as np

from offperf.analysis.call_stacks import FrameTable, StackOptions, expand_locations
from offperf.model.columns import I32, Mask, count_by_id, distinct_ids, starts_of
from offperf.model.escaping import one_line
from offperf.model.strings import Part, Strings, hexadecimal, render
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.options import ScriptOptions
from offperf.text.script.parts import keep_rows, only_where, per_distinct

UNKNOWN = "[unknown]"


class AddressText:
    """The methods that take locations give parts with one row for each."""

    def __init__(self, profile: ResolvedProfile, fields: frozenset[str], options: ScriptOptions) -> None:
        self._profile = profile
        self._symbols = profile.symbols
        self._fields = fields
        self._options = options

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
        if "dso" not in self._fields:
            return []
        binaries = self._symbols.binary_of(locations)
        if "dsoff" not in self._fields:
            return [per_distinct(lambda binary: f" ({one_line(self.dso_name(binary))})", binaries)]
        files = [binary for binary in np.unique(binaries).tolist() if self._is_file(binary)]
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
        if beside_offset or self._options.show_kernel_path:
            return self._symbols.image(binary).long_name
        return self._symbols.binary_label(binary)

    def named(self, locations: I32, functions: I32 | None = None) -> list[Part]:
        """The sym and symoff fields, if chosen."""
        if "sym" not in self._fields:
            return []
        return [b" ", *self.symbol(locations, with_offset="symoff" in self._fields, functions=functions)]

    def source_lines(self, frames: FrameTable) -> list[Part]:
        """For each frame, a line of its own; without DWARF it names the binary and the address in it."""
        if "srcline" not in self._fields:
            return []
        binaries = self._symbols.binary_of(frames.location)
        has_line = frames.file >= 0
        lacks_line = ~has_line & (binaries >= 0)
        return [
            only_where(has_line, [per_distinct(self._source_line, frames.file[has_line], frames.line[has_line])]),
            only_where(
                lacks_line,
                [
                    per_distinct(
                        lambda binary: f"\n  {one_line(self._symbols.binary_name(binary))}[", binaries[lacks_line]
                    ),
                    hexadecimal(self._symbols.elf_vaddr_of(frames.location[lacks_line])),
                    b"]",
                ],
            ),
        ]

    def frames(self, locations: I32, *, inline: bool | None) -> FrameTable:
        return expand_locations(self._profile, locations, StackOptions(inline=inline, lines="srcline" in self._fields))

    def sample_table(self, locations: I32, *, with_address: bool = True, with_line: bool = True) -> Strings:
        """By location id, the text of a sample that has no call chain."""
        frames = self.frames(locations, inline=False) if self._needs_frames else self._bare_frames(locations)
        parts: list[Part] = []
        if with_address:
            parts += [b" ", self._address(frames), *self.named(frames.location), *self.dso(frames.location)]
        if with_line:
            parts += self.source_lines(frames)
        return render(parts, len(frames.location)).joined_in_runs(frames.starts)

    def chain_table(self, frames: FrameTable, shown: Mask) -> Strings:
        """By location id, its lines in a call chain."""
        outermost = ~frames.inlined
        parts = [
            b"\t",
            self._address(frames),
            *self.named(frames.location, frames.function),
            only_where(outermost, self.dso(frames.location[outermost])),
            *self.source_lines(frames),
            only_where(frames.inlined, [b" (inlined)"]),
            b"\n",
        ]
        return keep_rows(render(parts, len(frames.location)), shown).joined_in_runs(frames.starts)

    @property
    def _needs_frames(self) -> bool:
        return bool({"sym", "srcline"} & self._fields)

    def _bare_frames(self, locations: I32) -> FrameTable:
        """Reads no symbols."""
        location_count = len(self._profile.locations)
        used = distinct_ids(locations, location_count)
        none = np.full(len(used), -1, np.int32)
        return FrameTable(
            starts_of(count_by_id(used, location_count)), used, none, np.zeros(len(used), bool), none, none
        )

    def _address(self, frames: FrameTable) -> Part:
        return hexadecimal(self._profile.locations.runtime_addr[frames.location], 16)

    def source_path(self, file: int) -> str:
        path = self._symbols.source_files[file]
        return path if self._options.full_source_path else path.rpartition("/")[2]

    def _source_line(self, file: int, line: int) -> str:
        return f"\n  {one_line(self.source_path(file))}:{line}"

    def _is_file(self, binary: int) -> bool:
        """Whether an offset in the binary means anything to another tool."""
        return binary >= 0 and self._symbols.image(binary).shows_offsets
