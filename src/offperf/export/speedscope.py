"""speedscope's own format: a sampled profile for each thread and event, in time order."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from offperf.export.json_columns import array, arrays, track_name, write_json
from offperf.model.aggregate import Aggregate
from offperf.model.columns import group_rows, rows_by_id
from offperf.model.strings import Text, decimal


def write(table: Aggregate, file: IO[bytes]) -> None:
    catalog = table.catalog
    frames = [{"name": function.name, "file": catalog.binaries[function.binary].name} for function in catalog.functions]
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "offperf",
        "name": catalog.title,
        "activeProfileIndex": 0,
        "shared": {"frames": frames},
        "profiles": _profiles(table),
    }
    write_json(document, file)


def _profiles(table: Aggregate) -> Iterator[dict[str, object]]:
    """Event by event, the heaviest thread first."""
    catalog, threads, (tree, nodes) = table.catalog, table.catalog.thread_names(), table.function_tree()
    distinct = group_rows(nodes)
    starts, functions = tree.flatten(nodes[distinct.first_row], outermost_first=True)
    stacks, weights = arrays([decimal(functions)], starts), table.rows._replace(stack=distinct.of_row)
    tracks = [weights.take(rows) for _, rows in rows_by_id(weights.event.astype(np.int64) << 32 | weights.thread)]
    for track in sorted(tracks, key=lambda track: (track.event[0], -int(track.period.sum()))):
        event, thread = track.event.item(0), track.thread.item(0)
        changes = np.flatnonzero(np.diff(track.stack, prepend=-1))
        yield {
            "type": "sampled",
            "name": f"{track_name(catalog, threads[thread].comm, event)} (tid {threads[thread].tid})",
            "unit": "nanoseconds" if catalog.events[event].is_clock else "none",
            "startValue": 0,
            "endValue": int(track.period.sum()),
            "samples": array([Text(stacks, track.stack[changes])], len(changes)),
            "weights": np.add.reduceat(track.period, changes),
        }
