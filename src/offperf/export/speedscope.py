"""speedscope's own format: a sampled profile for each thread and event, in time order."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from offperf.analysis.stack_table import StackTable
from offperf.export.json_columns import array, array_of_each, track_name, write_json
from offperf.model.columns import rows_by_id
from offperf.model.strings import Text


def write(table: StackTable, file: IO[bytes]) -> None:
    frames = [{"name": function.name, "file": table.binaries[function.binary].name} for function in table.functions]
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "offperf",
        "name": table.title,
        "activeProfileIndex": 0,
        "shared": {"frames": frames},
        "profiles": _profiles(table),
    }
    write_json(document, file)


def _profiles(table: StackTable) -> Iterator[dict[str, object]]:
    """Event by event, the heaviest thread first."""
    stacks = array_of_each(table.function_stacks().reversed())
    weights = table.weights
    tracks = [weights.take(rows) for _, rows in rows_by_id(weights.event.astype(np.int64) << 32 | weights.thread)]
    for track in sorted(tracks, key=lambda track: (track.event[0], -int(track.period.sum()))):
        event, thread = track.event.item(0), track.thread.item(0)
        changes = np.flatnonzero(np.diff(track.stack, prepend=-1))
        yield {
            "type": "sampled",
            "name": f"{track_name(table, thread, event)} (tid {table.threads[thread].tid})",
            "unit": "nanoseconds" if table.events[event].is_clock else "none",
            "startValue": 0,
            "endValue": int(track.period.sum()),
            "samples": array([Text(stacks, track.stack[changes])], len(changes)),
            "weights": np.add.reduceat(track.period, changes),
        }
