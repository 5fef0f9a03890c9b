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
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.profile import ResolvedProfile

LARGE_RECORDING_BYTES = 8 << 20
_PREVIEW_BYTES = 1 << 20


@contextmanager
def preloading_symbols(files: RecordingFiles, options: SymbolOptions, cache: SymbolCache) -> Iterator[None]:
    """Fills the cache with what the first samples need. Whatever goes wrong is met again, and reported, later."""
    if len(files.main) < LARGE_RECORDING_BYTES or files.pack:
        yield
        return
    scanned = threading.Event()
    thread = threading.Thread(target=_preload, args=(files, options._replace(debuginfod_urls=()), cache, scanned))
    thread.start()
    try:
        yield
    finally:
        scanned.set()
        thread.join()


def _preload(files: RecordingFiles, options: SymbolOptions, cache: SymbolCache, scanned: threading.Event) -> None:
    with suppress(OffperfError, MemoryError):
        recording, samples = scan_recording(files, Diagnostics(), no_progress, first_bytes=_PREVIEW_BYTES)
        preview = ResolvedProfile(recording, samples, options, no_progress, cache)
        hit = set(preview.symbols.binary_of(np.arange(len(preview.locations))).tolist())
        # The recorder lists the build ids of the binaries that were hit, unless it was told to list all.
        listed = {entry.path for entry in recording.features.build_ids}
        for number, binary in enumerate(preview.binaries):
            if scanned.is_set():
                return
            if binary.kind is BinaryKind.USER and (number in hit or binary.path in listed):
                preview.symbols.image(number).symbols.row_at(0)
