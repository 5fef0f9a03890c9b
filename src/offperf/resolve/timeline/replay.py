"""Replays the side-band records to learn each thread's name and each process's mappings over time."""

from typing import NamedTuple

from offperf.model.tables import CPU_MODE_MASK, CpuMode
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import (
    MISC_FORK_SYNTHESIZED,
    RecordType,
    parse_comm,
    parse_ksymbol,
    parse_mmap,
    parse_task,
)
from offperf.resolve.timeline.kernel_maps import add_kernel_mapping, add_ksymbol
from offperf.resolve.timeline.mapping_log import MappingLog
from offperf.resolve.timeline.thread_names import ThreadNames
from offperf.resolve.timeline.user_maps import add_user_mapping, share_build_ids


class Timeline(NamedTuple):
    names: ThreadNames
    mappings: MappingLog


def replay(recording: Recording) -> Timeline:
    names, mappings = ThreadNames(), MappingLog(recording)
    malformed = 0
    mapping_kinds, kernel_modes = (RecordType.MMAP, RecordType.MMAP2), (CpuMode.KERNEL, CpuMode.GUEST_KERNEL)
    for row, record in recording.side_records(*mapping_kinds, RecordType.COMM, RecordType.FORK, RecordType.KSYMBOL):
        try:
            if record.type in mapping_kinds:
                mode = record.misc & CPU_MODE_MASK
                if mode not in kernel_modes:
                    add_user_mapping(mappings, row, parse_mmap(record))
                elif mode == CpuMode.KERNEL:
                    add_kernel_mapping(mappings, row, parse_mmap(record))
            elif record.type == RecordType.COMM:
                comm = parse_comm(record)
                names.rename(row, comm.tid, comm.name)
            elif record.type == RecordType.FORK:
                task = parse_task(record)
                names.inherit(row, task.tid, task.parent_tid)
                # A fork made up for a task that was already running says nothing about its mappings.
                if task.pid != task.parent_pid and task.pid == task.tid and not record.misc & MISC_FORK_SYNTHESIZED:
                    mappings.fork(row, task.pid, task.parent_pid)
            else:
                add_ksymbol(mappings, row, parse_ksymbol(record))
        except ShortData:
            malformed += 1
    share_build_ids(mappings)
    if malformed:
        message = f"{malformed} thread or mapping records are too short and were skipped"
        recording.diagnostics.add("records-malformed", message, path=recording.path)
    return Timeline(names, mappings)
