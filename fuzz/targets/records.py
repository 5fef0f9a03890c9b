"""A recording: its container, features, records, mappings and stacks."""

from pathlib import Path

import numpy as np

import offperf.perfdata.compression
import offperf.resolve.unwind.methods
import offperf.resolve.unwind.user_chains  # noqa: F401 (modules that are imported on demand would get no coverage)
from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import no_progress
from offperf.perfdata.inputs import RecordingFiles
from offperf.perfdata.reader import scan_recording
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.profile import ResolvedProfile
from offperf.text.header import header_text
from offperf.text.stats import stats_text

_OPTIONS = SymbolOptions(symfs=str(Path(__file__).resolve().parents[2] / "examples/symfs"), debuginfod_urls=())
_CACHE = SymbolCache()
_FIELDS = ("addr", "data_src", "weight", "raw", "user_regs", "intr_regs", "branches")


def read(data: bytes) -> None:
    files = RecordingFiles("input", np.frombuffer(data, np.uint8))
    recording, samples = scan_recording(files, Diagnostics(), no_progress)
    header_text(recording, full=True)
    stats_text(recording, samples.event)
    profile = ResolvedProfile(recording, samples, _OPTIONS, no_progress, _CACHE)
    for name in ("stacks", "cgroups", "text_pokes"):
        getattr(profile, name)
    fields = profile.fields(slice(None))
    for name in _FIELDS:
        getattr(fields, name)
