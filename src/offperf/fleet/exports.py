"""Stack tables summed by name for an export, and a Parquet file for each recording."""

import os
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from offperf.analysis.report.keys.origin import ORIGINS, UNKNOWN_ORIGIN
from offperf.analysis.stack_table import NamedBinary, NamedFrames, NamedThread, StackTable, Weights
from offperf.analysis.tabulate import TableOptions, events_named, stack_table
from offperf.io.atomic_file import atomic_file
from offperf.model.columns import NO_ID, group_rows, pooled_values
from offperf.model.errors import OffperfError, UsageError
from offperf.model.runs import Runs
from offperf.model.strings import valid_text
from offperf.resolve.profile import ResolvedProfile

ROOT_KEYS = ("comm", *ORIGINS)

_PARTITIONS = ("host", "kernel")
_MAX_PARTITION_LENGTH = 200
_SEVERAL = "several"


def _origin(profile: ResolvedProfile, key: str) -> str:
    return valid_text(ORIGINS[key](profile.recording)) or UNKNOWN_ORIGIN


def _table(profile: ResolvedProfile, options: TableOptions) -> StackTable | None:
    """None if nothing passes the filters. A recording without the event is not a bad one."""
    try:
        if options.event is not None:
            events_named(profile, options.event)
    except UsageError:
        profile.diagnostics.add("event-missing", f"it lacks the event '{options.event}'", path=profile.recording.path)
        return None
    table = stack_table(profile, options)
    return table if table.weights.size else None


class StackWork(NamedTuple):
    options: TableOptions
    roots: tuple[str, ...] = ("comm",)
    """Of `ROOT_KEYS`: what names the roots of the stacks. Process ids mean nothing across hosts, and become 0."""

    def summarise(self, profile: ResolvedProfile, number: int) -> StackTable | None:
        table = _table(profile, self.options)
        if table is None:
            return None
        threads = [
            NamedThread(" ".join(thread.comm if key == "comm" else _origin(profile, key) for key in self.roots), 0, 0)
            for thread in table.threads
        ]
        return table._replace(threads=threads, weights=table.weights.summed())

    def combine(self, parts: Sequence[StackTable | None]) -> StackTable | None:
        tables = [part for part in parts if part is not None]
        return _sum_tables(tables) if tables else None


def _sum_tables(tables: list[StackTable]) -> StackTable:
    events, event_ids = pooled_values([table.events for table in tables])
    threads, thread_ids = pooled_values([table.threads for table in tables])
    files, file_ids = pooled_values([table.files for table in tables])
    names, binary_ids = pooled_values([[binary.name for binary in table.binaries] for table in tables])
    functions, function_ids = pooled_values(
        [
            [function._replace(binary=ids.item(function.binary)) for function in table.functions]
            for table, ids in zip(tables, binary_ids, strict=True)
        ]
    )
    own_frames = [
        table.frames._replace(
            function=function[table.frames.function], file=np.append(file, np.int32(NO_ID))[table.frames.file]
        )
        for table, function, file in zip(tables, function_ids, file_ids, strict=True)
    ]
    columns = [np.concatenate(column) for column in zip(*own_frames, strict=True)]
    alike = group_rows(*columns)
    frame_ids = np.split(alike.of_row, np.cumsum([len(frames.function) for frames in own_frames])[:-1])
    stacks, stack = Runs.pooled(
        [(table.stacks.mapped(ids), table.weights.stack) for table, ids in zip(tables, frame_ids, strict=True)]
    )
    own_weights = [
        table.weights._replace(event=event[table.weights.event], thread=thread[table.weights.thread])
        for table, event, thread in zip(tables, event_ids, thread_ids, strict=True)
    ]
    weights = Weights(*map(np.concatenate, zip(*own_weights, strict=True)))._replace(stack=stack).summed()
    frames = NamedFrames(*(column[alike.first_row] for column in columns))
    binaries = _binaries(names, tables)
    return StackTable(
        tables[0].title, _facts(tables), events, binaries, functions, files, threads, frames, stacks, weights
    )


def _binaries(names: list[str], tables: list[StackTable]) -> list[NamedBinary]:
    """Several builds under one name have no build id."""
    merged: dict[str, NamedBinary] = {}
    for binary in (binary for table in tables for binary in table.binaries):
        if merged.setdefault(binary.name, binary).build_id != binary.build_id:
            merged[binary.name] = merged[binary.name]._replace(build_id="")
    return [merged[name] for name in names]


def _facts(tables: list[StackTable]) -> dict[str, str]:
    facts: dict[str, str] = {}
    for name, fact in (item for table in tables for item in table.facts.items()):
        facts[name] = fact if facts.get(name, fact) == fact else _SEVERAL
    return facts


class DatasetWork(NamedTuple):
    """Writes each recording's samples where they are read, so only their number travels."""

    options: TableOptions
    folder: str

    def summarise(self, profile: ResolvedProfile, number: int) -> int:
        from offperf.export import parquet

        table = _table(profile, self.options)
        if table is None:
            return 0
        partitions = (f"{key}={quote(_origin(profile, key), safe='')[:_MAX_PARTITION_LENGTH]}" for key in _PARTITIONS)
        folder = os.path.join(self.folder, *partitions)
        if not os.path.isdir(self.folder):
            raise OffperfError(
                f"the worker cannot see {self.folder}", remedy="Write to a folder that all workers share."
            )
        os.makedirs(folder, exist_ok=True)
        # A task that is run again, after its worker died, replaces its own file.
        with atomic_file(os.path.join(folder, f"part-{number:06}.parquet")) as file:
            parquet.write(table, file, {"recording": _origin(profile, "recording")})
        return table.weights.size

    def combine(self, parts: Sequence[int]) -> int:
        return sum(parts)
