"""A recording with an Intel PT trace: its description, buffers, snapshots and switches, and the lines of `script`."""

from collections import deque
from pathlib import Path

import numpy as np

from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import no_progress
from offperf.perfdata.inputs import RecordingFiles
from offperf.query.query import Query
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.choice import SourceOptions
from offperf.sources.load import resolve_files
from offperf.sources.traces import itrace
from offperf.sources.traces.intel_pt import segments
from offperf.text.script.fields import FieldChoice
from offperf.text.script.options import ScriptOptions
from offperf.text.script.stream import Script

_OPTIONS = SymbolOptions(symfs=str(Path(__file__).parent), debuginfod_urls=())
_LETTERS = ("bxwpIei1usgl4GL2", "qbi0nswpe")
segments.SEGMENT_BYTES = 64


def read(data: bytes) -> None:
    profile = resolve_files(
        RecordingFiles("input", np.frombuffer(data, np.uint8)), Diagnostics(), _OPTIONS, no_progress
    )
    wanted = itrace.parse_itrace(_LETTERS[len(data) // 8 % 2])._replace(is_for_listing=True)
    query, fields = Query(source=SourceOptions(itrace=wanted)), FieldChoice(["+flags,+callindent,+ipc,+brstack"])
    deque(Script(query.samples_of(profile), query, ScriptOptions(fields)).blocks(), maxlen=0)
