"""Reads a recording's files into columns."""

from typing import Any

import numpy as np

from offperf import _native
from offperf.io.spool import Spool
from offperf.model.columns import U8
from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import Progress, no_progress
from offperf.perfdata.container import Container, read_container
from offperf.perfdata.events import describe_events
from offperf.perfdata.features import Features
from offperf.perfdata.findings import note_findings
from offperf.perfdata.inputs import RecordingFiles, open_recording_files
from offperf.perfdata.recording import RawSamples, Recording, SideRecords
from offperf.perfdata.records import RecordType


def read_recording(path: str, progress: Progress = no_progress) -> Recording:
    """For the views that need no samples."""
    diagnostics = Diagnostics()
    return scan_recording(open_recording_files(path, diagnostics, progress), diagnostics, progress)[0]


def scan_recording(
    files: RecordingFiles,
    diagnostics: Diagnostics,
    progress: Progress,
    *,
    by_time: bool = True,
    first_bytes: int | None = None,
) -> tuple[Recording, RawSamples]:
    container = read_container(files.main, files.path, diagnostics)
    if first_bytes is not None:
        start, end = container.records
        container, files = (
            container._replace(records=(start, min(start + first_bytes, end))),
            files._replace(thread_files=()),
        )
    data, ranges, compressed = files.main, [container.records], 0
    native, scan = _scan(data, [] if files.thread_files else ranges, container, by_time, progress)
    if files.thread_files or scan["met_compressed"]:
        data, ranges, compressed = _plain_copy(files, container, diagnostics, progress)
        native, scan = _scan(data, ranges, container, by_time, progress)
    if scan["met_compressed"]:
        message = "compressed records follow damaged ones and cannot be read; the samples from there on are lost"
        diagnostics.add("recording-damaged", message, path=files.path, remedy="Copy the file again.")

    side = SideRecords(**scan["side"])
    counts = dict(enumerate(np.bincount(side.type).tolist()))
    counts |= {RecordType.SAMPLE.value: scan["sample_records"], RecordType.COMPRESSED.value: compressed}
    recording = Recording(
        path=files.path,
        data=data,
        ranges=ranges,
        big_endian=container.big_endian,
        is_pipe=container.is_pipe,
        data_section=container.data_section,
        events=[],
        features=Features(container.features, container.big_endian),
        side=side,
        record_counts={kind: count for kind, count in sorted(counts.items()) if count},
        kcore_dir=files.kcore_dir,
        diagnostics=diagnostics,
        native=native,
    )
    updates = (record for _, record in recording.side_records(RecordType.EVENT_UPDATE))
    recording.events.extend(describe_events(container, recording.features, updates))
    note_findings(recording, scan)
    return recording, RawSamples(**scan["samples"], thread_pid=scan["thread_pid"], thread_tid=scan["thread_tid"])


def _scan(
    data: U8, ranges: list[tuple[int, int]], container: Container, by_time: bool, progress: Progress
) -> tuple[_native.Records, dict[str, Any]]:
    ids = np.array([event_id for _, ids in container.attrs for event_id in ids], np.uint64)
    events = np.repeat(np.arange(len(container.attrs), dtype=np.int32), [len(ids) for _, ids in container.attrs])
    native = _native.Records(data, container.big_endian, [attr for attr, _ in container.attrs], ids, events)
    return native, native.scan(ranges, by_time, lambda offset: progress("Reading records", offset, len(data)))


def _plain_copy(
    files: RecordingFiles, container: Container, diagnostics: Diagnostics, progress: Progress
) -> tuple[U8, list[tuple[int, int]], int]:
    """All records in one buffer, so that an offset is enough to find any of them again."""
    from offperf.perfdata.compression import copy_expanded

    start, end = container.records
    spool = Spool(files.path)
    spool.write(files.main[:start].data)
    ranges = []
    compressed = 0
    for records in (files.main[start:end], *files.thread_files):
        first = spool.size
        compressed += copy_expanded(records, container.big_endian, spool, files.path, diagnostics, progress)
        ranges.append((first, spool.size))
    return spool.finish(), ranges, compressed
