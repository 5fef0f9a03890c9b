"""Sums of samples: what every view but a list of samples is made from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offperf.model.batch import SampleBatch
from offperf.model.call_tree import CallTree
from offperf.model.catalog import Catalog
from offperf.model.columns import (
    I32,
    GrowingTable,
    Integers,
    Mask,
    RowGrouper,
    add_by_id,
    group_rows,
    look_up,
    pooled_values,
)
from offperf.model.tables import Binary

SEVERAL = "several"
"""Stands for a fact on which merged recordings differ."""


class Fold:
    """Sums batches. Samples that agree in event, thread, location, stack and any given columns become one row."""

    def __init__(self, *, keep_records: bool = False) -> None:
        """With `keep_records`, each row can still read the fields of its first sample."""
        self._keep_records = keep_records
        self._grouper = RowGrouper()
        self._firsts: list[SampleBatch] = []
        self._sums = GrowingTable(period="u8", count="u8")
        self._extra: list[str] = []

    def add(
        self,
        batch: SampleBatch,
        apart: Sequence[NDArray[Any]] = (),
        amounts: Mapping[str, NDArray[Any]] = {},
        latest: Mapping[str, NDArray[Any]] = {},
    ) -> None:
        """Every batch brings the same kinds of column. The sums of `amounts`, and the last of each row's values in
        `latest`, become extra columns.
        """
        if not len(self._sums):
            self._extra, self._firsts = [*amounts, *latest], [batch.take(slice(0)).to_keep(records=False)]
            types = {name: column.dtype for name, column in {**amounts, **latest}.items()}
            self._sums = GrowingTable(period="u8", count="u8", **types)
        if not batch.size:
            return
        # An event is widened so that it and the thread fill one word, and the location and the stack another.
        groups = self._grouper.add(batch.thread, batch.event.astype(np.int32), batch.location, batch.stack, *apart)
        if groups.size:
            self._firsts.append(batch.take(groups.first_row).to_keep(records=self._keep_records))
            self._sums.extend(groups.size)
        for name, values in {"period": batch.period, "count": batch.count, **amounts}.items():
            add_by_id(getattr(self._sums, name), groups.of_row, values)
        for name, values in latest.items():
            getattr(self._sums, name)[groups.of_row] = values

    def rows(self) -> SampleBatch:
        sums = vars(self._sums)
        rows = SampleBatch.joined(self._firsts)._replace(period=sums["period"], count=sums["count"])
        return rows.with_extra(**{name: sums[name] for name in self._extra})


class Aggregate(NamedTuple):
    """Weighted stacks. `rows.stack` is in `tree`, whose frames are those of `catalog`."""

    catalog: Catalog
    tree: CallTree
    rows: SampleBatch
    own_frame: I32
    """For each row, the innermost frame at the place that gets its Self."""

    def take(self, rows: Integers | Mask | slice) -> "Aggregate":
        return self._replace(rows=self.rows.take(rows), own_frame=self.own_frame[rows])

    def function_tree(self) -> tuple[CallTree, I32]:
        """The tree with functions for frames, and each row's stack in it."""
        return self.tree.relabelled(self.rows.stack, self.catalog.frames.function)

    def summed(self) -> "Aggregate":
        """One row for each event, thread and stack, with no time or CPU."""
        rows = self.rows
        groups = group_rows(rows.event, rows.thread, rows.stack, self.own_frame)
        first = rows.take(groups.first_row)
        sums: dict[str, Any] = {"period": groups.sum(rows.period), "count": groups.sum(rows.count)}
        kept = SampleBatch.of(groups.size, event=first.event, thread=first.thread, stack=first.stack, **sums)
        return self._replace(rows=kept.take(np.arange(groups.size)), own_frame=self.own_frame[groups.first_row])

    @staticmethod
    def merge(parts: Sequence["Aggregate"]) -> "Aggregate":
        """The sum of aggregates that go by names alone, from any recordings."""
        catalog, event_ids, thread_ids, frame_ids = _pooled([part.catalog for part in parts])
        tree, stacks = CallTree.side_by_side(
            [
                (part.tree._replace(frame=frame[part.tree.frame]), part.rows.stack)
                for part, frame in zip(parts, frame_ids, strict=True)
            ]
        )
        tree, stacks = tree.relabelled(stacks, np.arange(len(catalog.frames)))
        rows = SampleBatch.joined(
            [
                part.rows._replace(event=event[part.rows.event].astype(np.uint16), thread=thread[part.rows.thread])
                for part, event, thread in zip(parts, event_ids, thread_ids, strict=True)
            ]
        )
        own = np.concatenate([frame[part.own_frame] for part, frame in zip(parts, frame_ids, strict=True)])
        return Aggregate(catalog, tree, rows._replace(stack=stacks), own).summed()


def _pooled(parts: Sequence[Catalog]) -> tuple[Catalog, list[I32], list[I32], list[I32]]:
    """One catalog for all, and the ids that each part's events, threads and frames have in it."""
    catalog = Catalog()
    catalog.title = parts[0].title
    for name, fact in (item for part in parts for item in part.facts.items()):
        catalog.facts[name] = fact if catalog.facts.get(name, fact) == fact else SEVERAL
    catalog.events, event_ids = pooled_values([part.events for part in parts])
    threads, thread_ids = pooled_values([part.thread_names() for part in parts])
    catalog.set_threads(threads)
    catalog.source_files, file_ids = pooled_values([part.source_files for part in parts])
    catalog.binaries, binary_ids = _pooled_binaries(parts)
    catalog.functions, function_ids = pooled_values(
        [
            [function._replace(binary=ids.item(function.binary)) for function in part.functions]
            for part, ids in zip(parts, binary_ids, strict=True)
        ]
    )
    own_frames = [
        (function[own.function], function[own.symbol], own.inlined, look_up(file, own.file), own.line, own.file_offset)
        for own, function, file in zip((part.frames for part in parts), function_ids, file_ids, strict=True)
    ]
    columns = [np.concatenate(column) for column in zip(*own_frames, strict=True)]
    alike = group_rows(*columns)
    catalog.frames.extend_by([np.full(alike.size, -1), *(column[alike.first_row] for column in columns)])
    frame_ids = np.split(alike.of_row, np.cumsum([len(part.frames) for part in parts])[:-1])
    return catalog, event_ids, thread_ids, frame_ids


def _pooled_binaries(parts: Sequence[Catalog]) -> tuple[list[Binary], list[I32]]:
    """Binaries go by their names. Several builds under one name have no build id."""
    names, ids = pooled_values([[binary.name for binary in part.binaries] for part in parts])
    merged: dict[str, Binary] = {}
    for binary in (binary for part in parts for binary in part.binaries):
        if merged.setdefault(binary.name, binary).build_id != binary.build_id:
            merged[binary.name] = merged[binary.name]._replace(build_id=b"")
    return [merged[name] for name in names], ids
