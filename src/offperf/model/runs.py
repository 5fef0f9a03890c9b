"""Many short lists of ids in two columns, as stacks are kept."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offperf.model.columns import I32, I64, NO_ID, Integers, group_rows, starts_of
from offperf.model.strings import Strings


class Tree(NamedTuple):
    """Nodes are in order of depth: those at depth D are `level_starts[D]:level_starts[D + 1]`."""

    parent: I32
    label: I32
    level_starts: I64
    node_of_run: I32


class Runs(NamedTuple):
    """The i-th run is `items[starts[i]:starts[i + 1]]`."""

    starts: I64
    items: I32

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def firsts(self) -> I32:
        """No run may be empty."""
        return self.items[self.starts[:-1]]

    def take(self, runs: Integers) -> "Runs":
        taken = self._as_bytes().take(runs)
        return Runs(taken.starts // self.items.itemsize, taken.data.view(np.int32))

    def mapped(self, new_id_of_item: Integers) -> "Runs":
        return Runs(self.starts, new_id_of_item.astype(np.int32)[self.items])

    def reversed(self) -> "Runs":
        """Each run from its other end."""
        mirrored = Runs(self.starts[-1] - self.starts[::-1], self.items[::-1])
        return mirrored.take(np.arange(self.size)[::-1])

    def followed_by(self, other: "Runs") -> "Runs":
        """Each run, and then the same run of `other`."""
        lengths = np.column_stack([np.diff(self.starts), np.diff(other.starts)]).ravel()
        is_own = np.repeat(np.tile([True, False], self.size), lengths)
        items = np.empty(len(is_own), np.int32)
        items[is_own], items[~is_own] = self.items, other.items
        return Runs(self.starts + other.starts, items)

    def ending_in(self, last_items: Integers) -> "Runs":
        return self.followed_by(Runs(np.arange(self.size + 1), last_items.astype(np.int32)))

    def distinct(self) -> tuple["Runs", I32]:
        """Each different run once, and which of those each run is."""
        groups = group_rows(self._as_bytes().ids())
        return self.take(groups.first_row), groups.of_row

    @staticmethod
    def pooled(parts: Sequence[tuple["Runs", I32]]) -> tuple["Runs", I32]:
        """Each part is some runs and references to them. Gives each different run once, and all the references."""
        lengths = np.concatenate([np.diff(runs.starts) for runs, _ in parts])
        pool, ids = Runs(starts_of(lengths), np.concatenate([runs.items for runs, _ in parts])).distinct()
        firsts = starts_of([runs.size for runs, _ in parts])[:-1]
        return pool, ids[np.concatenate([used + first for (_, used), first in zip(parts, firsts, strict=True)])]

    def tree(self) -> Tree:
        """Merges runs for as long as they end alike: the last items become the roots."""
        lengths = np.diff(self.starts)
        node_of_run = np.full(self.size, NO_ID, np.int32)
        parents, labels = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
        unfinished, node_count = np.arange(self.size), 0
        for depth in range(lengths.max(initial=0)):
            unfinished = unfinished[lengths[unfinished] > depth]
            parent, label = node_of_run[unfinished], self.items[self.starts[unfinished + 1] - 1 - depth]
            nodes = group_rows(parent, label)
            parents.append(parent[nodes.first_row])
            labels.append(label[nodes.first_row])
            node_of_run[unfinished] = nodes.of_row + node_count
            node_count += nodes.size
        level_starts = starts_of([len(level) for level in labels[1:]])
        return Tree(np.concatenate(parents), np.concatenate(labels), level_starts, node_of_run)

    def _as_bytes(self) -> Strings:
        """Whole runs are then copied and compared natively, with no index for each item."""
        return Strings(np.ascontiguousarray(self.items).view(np.uint8), self.starts * self.items.itemsize)
