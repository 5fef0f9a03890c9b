"""Parses symbol tables on a second core while the first scans a large recording."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import OffperfError
from offperf.model.progress import no_progress
from offperf.model.tables import BinaryKind
from offperf.perfdata.inputs import RecordingFiles
from offperf.perfdata.reader import scan_recording
from offperf.resolve.options import SymbolOptions
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.symbol_cache import SymbolCache

LARGE_RECORDING_BYTES = 8 << 20
_PREVIEW_BYTES = 1 << 19


@contextmanager
def preloading_symbols(files: RecordingFiles, options: SymbolOptions, cache: SymbolCache) -> Iterator[None]:
    """Fills the cache with what the first samples need. Whatever goes wrong is met again, and reported, later."""
    if len(files.main) < LARGE_RECORDING_BYTES or files.pack:
        yield
        return
    thread = threading.Thread(target=_preload, args=(files, options._replace(debuginfod_urls=()), cache))
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _preload(files: RecordingFiles, options: SymbolOptions, cache: SymbolCache) -> None:
    with suppress(OffperfError, MemoryError):
        recording, samples = scan_recording(files, Diagnostics(), no_progress, first_bytes=_PREVIEW_BYTES)
        preview = ResolvedProfile(recording, samples, options, no_progress, cache)
        for binary in np.unique(preview.symbols.binary_of(np.arange(len(preview.locations)))).tolist():
            if binary >= 0 and preview.binaries[binary].kind is BinaryKind.USER:
                preview.symbols.image(binary).symbols.row_at(0)
