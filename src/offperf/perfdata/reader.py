"""Opens a recording: reads what describes it, and none of its samples."""

from functools import partial

import numpy as np

from offperf import _native
from offperf.model.batch import RecordBuffer
from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import Progress, no_progress
from offperf.perfdata.chunks import RecordStream
from offperf.perfdata.container import read_container
from offperf.perfdata.events import describe_events
from offperf.perfdata.features import Features
from offperf.perfdata.findings import note_header_findings, note_record_findings
from offperf.perfdata.inputs import RecordingFiles, open_recording_files
from offperf.perfdata.recording import Recording
from offperf.perfdata.simpleperf import leading_features


def read_header(path: str, progress: Progress = no_progress) -> Recording:
    """For the views that need no samples. Of a stream, only the start is read."""
    diagnostics = Diagnostics()
    files = open_recording_files(path, diagnostics, progress, read_once=True)
    return open_recording(files, diagnostics, progress, header_only=True)


def open_recording(
    files: RecordingFiles,
    diagnostics: Diagnostics,
    progress: Progress,
    *,
    by_time: bool = True,
    header_only: bool = False,
) -> Recording:
    """`by_time=False` keeps the records in file order."""
    container = read_container(files.main, files.path, diagnostics, header_only=header_only)
    ids = np.array([event_id for _, ids in container.attrs for event_id in ids], np.uint64)
    events = np.repeat(np.arange(len(container.attrs), dtype=np.int32), [len(ids) for _, ids in container.attrs])
    parser = _native.Records(container.big_endian, [attr for attr, _ in container.attrs], ids, events)
    empty = RecordBuffer(np.empty(0, np.uint8), container.big_endian, parser)
    leading = {} if container.is_pipe else leading_features(container, files.main.data, files.path)
    features = Features(leading | container.features, container.big_endian)
    recording = Recording(
        path=files.path,
        big_endian=container.big_endian,
        is_pipe=container.is_pipe,
        data_section=container.data_section,
        events=describe_events(container, features),
        features=features,
        kcore_dir=files.kcore_dir,
        diagnostics=diagnostics,
        stream=RecordStream(files, container.records, empty, diagnostics, progress, by_time=by_time),
    )
    note_header_findings(recording)
    recording.stream.side_band.when_complete = partial(note_record_findings, recording)
    return recording
