"""From a path to a resolved profile."""

from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import Progress, no_progress
from offperf.perfdata.inputs import RecordingFiles, open_recording_files
from offperf.perfdata.reader import open_recording
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.supplier import Supplier
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.records import recorded_samples


def load_profile(
    path: str,
    options: SymbolOptions,
    progress: Progress = no_progress,
    *,
    by_time: bool = True,
    read_once: bool = False,
    cache: SymbolCache | None = None,
) -> ResolvedProfile:
    """No sample is read yet. `by_time=False` keeps the records in file order, and `read_once` promises a single pass.

    Profiles that are given one `cache` share the files parsed.
    """
    diagnostics = Diagnostics()
    files = open_recording_files(path, diagnostics, progress, read_once=read_once)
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
    recording = open_recording(files, diagnostics, progress, by_time=by_time)
    return ResolvedProfile(recording, recorded_samples, options, progress, cache or SymbolCache(), supplier)
