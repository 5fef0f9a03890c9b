"""From a path to a resolved profile."""

from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import Progress, no_progress
from offperf.perfdata.inputs import open_recording_files
from offperf.perfdata.reader import scan_recording
from offperf.resolve.options import SymbolOptions
from offperf.resolve.profile import ResolvedProfile


def load_profile(
    path: str, options: SymbolOptions, progress: Progress = no_progress, *, by_time: bool = True
) -> ResolvedProfile:
    """`by_time=False` keeps the records in file order."""
    diagnostics = Diagnostics()
    files = open_recording_files(path, diagnostics, progress)
    recording, samples = scan_recording(files, diagnostics, progress, by_time=by_time)
    return ResolvedProfile(recording, samples, options, progress)
