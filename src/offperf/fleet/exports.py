"""Stacks summed by name for an export, and a Parquet file for each recording."""

import os
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple
from urllib.parse import quote

from offperf.analysis.named_stacks import named_batches, named_stacks
from offperf.analysis.report.keys.origin import ORIGINS, UNKNOWN_ORIGIN
from offperf.io.atomic_file import atomic_file
from offperf.model.aggregate import Aggregate
from offperf.model.catalog import ThreadName
from offperf.model.errors import OffperfError, UsageError
from offperf.model.strings import valid_text
from offperf.query.events import events_named
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile

ROOT_KEYS = ("comm", *ORIGINS)

_PARTITIONS = ("host", "kernel")
_MAX_PARTITION_LENGTH = 200


def _origin(profile: ResolvedProfile, key: str) -> str:
    return valid_text(ORIGINS[key](profile.recording)) or UNKNOWN_ORIGIN


def with_event(profile: ResolvedProfile, query: Query) -> ResolvedProfile | None:
    """The profile to put the query to. A recording without the event is not a bad one, and gives None."""
    try:
        profile = query.samples_of(profile)
        events_named(profile.recording.events, query.event)
    except UsageError:
        profile.diagnostics.add("event-missing", f"it lacks the event '{query.event}'", path=profile.recording.path)
        return None
    return profile


class StackWork(NamedTuple):
    query: Query
    detailed: bool
    roots: tuple[str, ...] = ("comm",)
    """Of `ROOT_KEYS`: what names the roots of the stacks. Process ids mean nothing across hosts, and become 0."""

    def summarise(self, recorded: ResolvedProfile, number: int) -> Aggregate | None:
        """None if nothing passes the filters."""
        if not (profile := with_event(recorded, self.query)):
            return None
        table = named_stacks(profile, self.query, detailed=self.detailed)
        threads = [
            ThreadName(" ".join(thread.comm if key == "comm" else _origin(profile, key) for key in self.roots), 0, 0)
            for thread in table.catalog.thread_names()
        ]
        table.catalog.set_threads(threads)
        return table.summed() if table.rows.size else None

    def combine(self, parts: Sequence[Aggregate | None]) -> Aggregate | None:
        tables = [part for part in parts if part is not None]
        return Aggregate.merge(tables) if tables else None


class DatasetWork(NamedTuple):
    """Writes each recording's samples where they are read, so only their number travels."""

    query: Query
    folder: str

    def summarise(self, recorded: ResolvedProfile, number: int) -> int:
        from offperf.export import parquet

        if not (profile := with_event(recorded, self.query)):
            return 0
        tables = (table for table, _ in named_batches(profile, self.query))
        if not (first := next(tables)).rows.size:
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
            return parquet.write(chain([first], tables), file, {"recording": _origin(profile, "recording")})

    def combine(self, parts: Sequence[int]) -> int:
        return sum(parts)
