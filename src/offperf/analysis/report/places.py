"""The addresses that rows are made from: where samples fell, and the frames of their stacks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from offperf.analysis.report.options import ReportOptions
from offperf.model.catalog import Frames
from offperf.model.columns import I32, NO_ID, U8, U64, Integers, Mask
from offperf.resolve.profile import ResolvedProfile


class Places(NamedTuple):
    """Addresses as the sort keys read them, one in each row of these columns."""

    profile: ResolvedProfile
    options: ReportOptions
    location: I32
    function: I32
    """The symbol; in a frame it may be an inlined function."""
    innermost: I32
    """The function whose source holds the code, if that was asked for."""
    file: I32
    line: I32
    cpu_mode: U8
    is_frame: Mask

    @classmethod
    def at(cls, profile: ResolvedProfile, options: ReportOptions, locations: I32, *, lines: bool = False) -> "Places":
        """For addresses that are on no stack, such as the ends of a branch."""
        function = profile.symbols.function_of(locations)
        file, line = np.full(len(locations), NO_ID, np.int32), np.zeros(len(locations), np.int32)
        if lines:
            _, _, file, line = profile.symbols.frames_of(locations, inline=False, lines=True)
        cpu_mode = profile.locations.cpu_mode[locations]
        return cls(profile, options, locations, function, function, file, line, cpu_mode, np.zeros(len(line), bool))

    @classmethod
    def of_frames(cls, profile: ResolvedProfile, options: ReportOptions, frames: Frames) -> "Places":
        columns = (frames.location, frames.function, frames.function, frames.file, frames.line)
        return cls(profile, options, *columns, profile.locations.cpu_mode[frames.location], np.ones(len(frames), bool))

    @property
    def size(self) -> int:
        return len(self.location)

    @property
    def binary(self) -> I32:
        return self.profile.symbols.binary_of(self.location)

    @property
    def runtime_addr(self) -> U64:
        return self.profile.locations.runtime_addr[self.location]

    @property
    def shown_addr(self) -> U64:
        """perf names a sample by its offset in the file, but a frame by its runtime address (fill_callchain_info)."""
        return np.where(self.is_frame, self.runtime_addr, self.profile.symbols.file_offset_of(self.location))

    @property
    def symbol_offset(self) -> U64:
        """From the start of the enclosing symbol."""
        return self.profile.symbols.symbol_offset_of(self.location)

    def named(self, accept: Callable[[str], bool]) -> Mask:
        """Where the function has a name that `accept` likes."""
        return self.profile.symbols.functions_named(accept)[self.function]

    def with_symbols(self) -> "Places":
        """With the enclosing symbol in place of an inlined function."""
        return self._replace(function=self.profile.symbols.function_of(self.location))

    def with_innermost(self) -> "Places":
        return self._replace(function=self.innermost)

    def take(self, rows: Integers) -> "Places":
        columns: list[Any] = [column[rows] for column in self[2:]]
        return Places(self.profile, self.options, *columns)

    def followed_by(self, other: "Places") -> "Places":
        columns: list[Any] = [np.append(getattr(self, name), getattr(other, name)) for name in self._fields[2:]]
        return Places(self.profile, self.options, *columns)
