"""A recording: its container, features, records, mappings and stacks."""

from pathlib import Path

import numpy as np

import offperf.perfdata.compression
import offperf.resolve.unwind.dumps
import offperf.resolve.unwind.user_chains  # noqa: F401 (modules that are imported on demand would get no coverage)
from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import no_progress
from offperf.perfdata.inputs import RecordingFiles
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.sources.load import resolve_files
from offperf.text.header import header_text
from offperf.text.stats import stats_text

_OPTIONS = SymbolOptions(symfs=str(Path(__file__).resolve().parents[2] / "examples/symfs"), debuginfod_urls=())
_CACHE = SymbolCache()
_FIELDS = ("addr", "data_src", "weight", "raw", "user_regs", "intr_regs", "branches")


def read(data: bytes) -> None:
    files = RecordingFiles("input", np.frombuffer(data, np.uint8))
    profile = resolve_files(files, Diagnostics(), _OPTIONS, no_progress, cache=_CACHE)
    header_text(profile.recording, full=True)
    for batch in profile.batches(stacks=True):
        fields = profile.fields(batch)
        for name in _FIELDS:
            getattr(fields, name)
    stats_text(profile.recording, profile.tally.samples_of_event)
    profile.cgroups()
    len(profile.text_pokes)
