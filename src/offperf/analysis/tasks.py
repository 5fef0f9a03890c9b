"""The recorded threads as a family tree, with what each process had mapped at the end."""

from bisect import bisect_left, bisect_right
from contextlib import suppress
from typing import NamedTuple

from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import MISC_FORK_SYNTHESIZED, Mmap, RecordType, parse_comm, parse_mmap, parse_task


class TaskEntry(NamedTuple):
    pid: int
    tid: int
    name: str | None = None
    parent_tid: int = -1
    depth: int = 0
    mappings: tuple[Mmap, ...] = ()


def task_tree(recording: Recording, *, with_mappings: bool) -> list[TaskEntry]:
    """Each thread comes before those that it started."""
    tasks = {0: TaskEntry(0, 0, "swapper")}
    spaces: dict[int, list[Mmap]] = {}
    kinds = (RecordType.COMM, RecordType.FORK, *((RecordType.MMAP, RecordType.MMAP2) if with_mappings else ()))
    for _, record in recording.side_records(*kinds):
        with suppress(ShortData):
            if record.type == RecordType.COMM:
                pid, tid, name = parse_comm(record)
                tasks[tid] = tasks.get(tid, TaskEntry(pid, tid))._replace(name=name)
            elif record.type == RecordType.FORK:
                fork = parse_task(record)
                parent = tasks.setdefault(fork.parent_tid, TaskEntry(fork.parent_pid, fork.parent_tid))
                tasks[fork.tid] = TaskEntry(fork.pid, fork.tid, parent.name, fork.parent_tid)
                if fork.pid != fork.parent_pid and not record.misc & MISC_FORK_SYNTHESIZED:
                    spaces[fork.pid] = list(spaces.get(fork.parent_pid, ()))
            elif (mapping := parse_mmap(record)).pid >= 0 and mapping.size:
                tasks.setdefault(mapping.tid, TaskEntry(mapping.pid, mapping.tid))
                _lay_over(spaces.setdefault(mapping.pid, []), mapping)

    started_by: dict[int, list[int]] = {}
    for tid in sorted(tasks, reverse=True):
        started_by.setdefault(max(tasks[tid].parent_tid, 0), []).append(tid)
    tree = []
    while tasks:
        # After the idle task's tree, only a reused tid can leave threads over, as their own ancestors.
        pending = [(0 if 0 in tasks else min(tasks), 0)]
        while pending:
            tid, depth = pending.pop()
            if task := tasks.pop(tid, None):
                tree.append(task._replace(depth=depth, mappings=tuple(spaces.get(task.pid, ()))))
                pending += [(child, depth + 1) for child in started_by.get(tid, ())]
    return tree


def _lay_over(space: list[Mmap], new: Mmap) -> None:
    end = new.start + new.size
    first = bisect_right(space, new.start, key=lambda old: old.start + old.size)
    last = bisect_left(space, end, key=lambda old: old.start)
    pieces = [new]
    if first < last:
        head, tail = space[first], space[last - 1]
        cut = end - tail.start
        pieces = [
            head._replace(size=new.start - head.start),
            new,
            tail._replace(start=end, size=tail.size - cut, file_offset=tail.file_offset + cut),
        ]
    space[first:last] = [piece for piece in pieces if piece.size > 0]
