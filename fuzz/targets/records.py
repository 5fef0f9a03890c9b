"""A recording: its container, features, records, mappings and stacks.

The first byte chooses a view. The rest is a whole file, or else the records of a stream with markers between them.
Those get their sizes here, so that a record can grow, shrink or move to another input and still be read.
"""

import struct
from collections import deque
from pathlib import Path
from random import Random

import numpy as np
from mutations import anywhere, in_place
from seeds import MARKER

import offperf.model.batch
from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import no_progress
from offperf.perfdata.container import MAGICS
from offperf.perfdata.inputs import RecordingFiles
from offperf.perfdata.reader import open_recording
from offperf.perfdata.topology import MemoryNodes, cpu_sockets, node_cpus
from offperf.query.query import Query
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.load import resolve_files
from offperf.text.dump.stream import Dump
from offperf.text.header import header_text
from offperf.text.stats import stats_text

_OPTIONS = SymbolOptions(symfs=str(Path(__file__).resolve().parents[2] / "examples/symfs"), debuginfod_urls=())
_CACHE = SymbolCache()
_FIELDS = ("addr", "data_src", "weight", "raw", "user_regs", "intr_regs", "branches")
_PIPE_HEADER = MAGICS[0] + struct.pack("<Q", 16)
_LONGEST_RECORD = 0xFFF8

# A few samples then fill several batches, and ASan has no large columns to prepare.
offperf.model.batch.BATCH_SAMPLES = 2


def read(data: bytes) -> None:
    view, contents = _VIEWS[sum(data[:1]) % len(_VIEWS)], data[1:]
    if contents[:8] not in MAGICS:
        contents = _PIPE_HEADER + b"".join(map(_with_its_size, contents.split(MARKER)))
    view(RecordingFiles("input", np.frombuffer(contents, np.uint8)))


def mutate(data: bytes, max_size: int, chance: Random) -> bytes:
    if data[1:9] in MAGICS:
        return in_place(data, max_size, chance)
    records = data[1:].split(MARKER)
    chosen = chance.randrange(len(records))
    if chance.random() < 0.1:
        records.insert(chance.randrange(len(records) + 1), records[chosen])
    else:
        records[chosen] = anywhere(records[chosen] or bytes(8), len(records[chosen]) + 16)
    return data[:1] + MARKER.join(records)


def _with_its_size(record: bytes) -> bytes:
    record = record[:_LONGEST_RECORD].ljust(8, b"\0")
    return record[:6] + struct.pack("<H", len(record)) + record[8:]


def _profile(files: RecordingFiles) -> ResolvedProfile:
    return resolve_files(files, Diagnostics(), _OPTIONS, no_progress, cache=_CACHE)


def _header(files: RecordingFiles) -> object:
    recording = open_recording(files, Diagnostics(), no_progress)
    features = recording.features
    return header_text(recording, full=True), cpu_sockets(features), node_cpus(features), MemoryNodes(features)


def _samples(files: RecordingFiles) -> None:
    profile = _profile(files)
    for batch in profile.batches(stacks=True):
        fields = profile.fields(batch)
        for name in _FIELDS:
            getattr(fields, name)
    stats_text(profile.recording, profile.tally.samples_of_event)
    profile.cgroups()
    len(profile.text_pokes)


def _dump(files: RecordingFiles) -> None:
    deque(Dump(_profile(files), Query()).blocks(), maxlen=0)


_VIEWS = (_header, _samples, _dump)
