"""Opens the recordings of a comparison side by side."""

import os
import threading
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from offperf.analysis.diff.options import for_each_recording
from offperf.model.errors import UsageError
from offperf.model.progress import Progress, no_progress
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.load import load_profile
from offperf.resolve.profile import ResolvedProfile

_Paths: TypeAlias = Sequence[str | None] | None

_MAX_THREADS = 4


def options_of_each(
    shared: SymbolOptions, runs: Sequence[int], *, symfs: _Paths, kallsyms: _Paths, vmlinux: _Paths
) -> list[SymbolOptions]:
    """`runs` counts the recordings of each side. An empty path stands for none."""
    given = {"--symfs": symfs, "--kallsyms": kallsyms, "--vmlinux": vmlinux}
    own = (for_each_recording(name, [path or None for path in paths or [None]], runs) for name, paths in given.items())
    return [shared._replace(symfs=a, kallsyms=b, vmlinux=c) for a, b, c in zip(*own, strict=True)]


def load_profiles(
    requests: Sequence[tuple[str, SymbolOptions]], progress: Progress = no_progress
) -> list[ResolvedProfile]:
    """The profiles share the symbol files that they parse, so one thread at a time may use them afterwards."""
    if sum(path == "-" for path, _ in requests) > 1:
        raise UsageError("only one recording can come from stdin", remedy="Save the others to files.")
    cache = SymbolCache()
    waiting = list(enumerate(requests))[::-1]
    loaded: dict[int, ResolvedProfile] = {}
    failures: dict[int, Exception] = {}
    lock, cache_lock = threading.Lock(), threading.Lock()

    def report(activity: str, done: int, total: int) -> None:
        with lock:
            progress(activity, done, total)

    def work() -> None:
        while True:
            with lock:
                if failures or not waiting:
                    return
                index, (path, options) = waiting.pop()
            try:
                loaded[index] = profile = load_profile(path, options, report, cache=cache)
                # The first to finish reads the symbol files while the others are still scanning.
                with cache_lock:
                    profile.symbols.function_of(np.arange(len(profile.locations)))
            except Exception as error:
                failures[index] = error

    # Daemons, so that Ctrl-C does not wait for them. Importing concurrent.futures takes as long as a small recording.
    count = min(len(requests), os.cpu_count() or 1, _MAX_THREADS)
    threads = [threading.Thread(target=work, daemon=True) for _ in range(count - 1)]
    for thread in threads:
        thread.start()
    work()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[min(failures)]
    return [loaded[index] for index in range(len(requests))]
