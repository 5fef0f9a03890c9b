"""Opens the recordings of a comparison."""

from collections.abc import Sequence
from typing import TypeAlias

from offperf.analysis.diff.options import for_each_recording
from offperf.model.errors import UsageError
from offperf.model.progress import Progress, no_progress
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.load import load_profile

_Paths: TypeAlias = Sequence[str | None] | None


def options_of_each(
    shared: SymbolOptions, runs: Sequence[int], *, symfs: _Paths, kallsyms: _Paths, vmlinux: _Paths
) -> list[SymbolOptions]:
    """The symbol options of each recording. `runs` counts those of each side, and an empty path means none."""
    given = {"--symfs": symfs, "--kallsyms": kallsyms, "--vmlinux": vmlinux}
    own = (for_each_recording(name, [path or None for path in paths or [None]], runs) for name, paths in given.items())
    return [shared._replace(symfs=a, kallsyms=b, vmlinux=c) for a, b, c in zip(*own, strict=True)]


def load_profiles(
    requests: Sequence[tuple[str, SymbolOptions]], progress: Progress = no_progress, *, read_once: bool = False
) -> list[ResolvedProfile]:
    """Opens recordings so that they share the symbol files that they parse. One thread at a time may use them."""
    if sum(path == "-" for path, _ in requests) > 1:
        raise UsageError("only one recording can come from stdin", remedy="Save the others to files.")
    cache = SymbolCache()
    return [load_profile(path, options, progress, read_once=read_once, cache=cache) for path, options in requests]
