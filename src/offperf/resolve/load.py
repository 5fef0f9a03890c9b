"""From a path to a resolved profile."""

from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import Progress, no_progress
from offperf.perfdata.inputs import RecordingFiles, open_recording_files
from offperf.perfdata.reader import scan_recording
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.supplier import Supplier
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.preload import preloading_symbols
from offperf.resolve.profile import ResolvedProfile


def load_profile(
    path: str,
    options: SymbolOptions,
    progress: Progress = no_progress,
    *,
    by_time: bool = True,
    cache: SymbolCache | None = None,
) -> ResolvedProfile:
    """`by_time=False` keeps the records in file order. Profiles that are given one `cache` share the files parsed."""
    diagnostics = Diagnostics()
    files = open_recording_files(path, diagnostics, progress)
    return resolve_files(files, diagnostics, options, progress, by_time=by_time, cache=cache)


def resolve_files(
    files: RecordingFiles,
    diagnostics: Diagnostics,
    options: SymbolOptions,
    progress: Progress,
    *,
    by_time: bool = True,
    cache: SymbolCache | None = None,
    supplier: Supplier | None = None,
) -> ResolvedProfile:
    if files.pack:
        from offperf.resolve.packed_files import PackedFiles

        supplier = PackedFiles(files.pack)
    cache = cache or SymbolCache()
    with preloading_symbols(files, options, cache):
        recording, samples = scan_recording(files, diagnostics, progress, by_time=by_time)
        return ResolvedProfile(recording, samples, options, progress, cache, supplier)
