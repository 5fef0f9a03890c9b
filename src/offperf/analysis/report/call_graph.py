"""The call trees of a report's rows, grown when they are asked for."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offperf import _native
from offperf.analysis.report.frame_names import frame_labels, frame_nodes
from offperf.analysis.report.options import GraphOptions, GraphOrder, GraphStyle
from offperf.analysis.report.places import Places
from offperf.model.columns import I32, I64, U64, U64_MASK, Integers, group_rows

_FIRST_CONTEXT_MARKER = 2**64 - 4095


class ChainItems(NamedTuple):
    """Samples that a report cannot tell apart, each with its stack. native/calltree/chains.hpp has the details."""

    starts: I64
    frames: I32
    key_of_frame: I32
    stack: I32
    context: I32
    own_key: I32
    period: U64
    samples: U64


class CallNode(NamedTuple):
    """A run of frames that neither forks nor ends. A row's root has none."""

    frames: list[int]
    """Indexes into `CallGraphs.frames`."""
    period: int
    """With everything below, also what the threshold hides."""
    samples: int
    own_period: int
    """Of the stacks that end here."""
    own_samples: int
    children: list["CallNode"]
    """The heaviest first."""


class CallGraphs:
    def __init__(self, items: ChainItems, frames: Places, row_context: I32, row_key: I32, total_period: int) -> None:
        self.frames = frames
        self._outermost_first = frames.options.outermost_first
        self._begin(items, row_context, row_key, total_period)

    def _begin(self, items: ChainItems, row_context: I32, row_key: I32, total_period: int) -> None:
        self.items = items
        self.row_context = row_context
        self.row_key = row_key
        self._total_period = total_period
        self._labels: dict[int, str] = {}

    @cached_property
    def _node_of_frame(self) -> I32:
        return frame_nodes(self.frames)

    @cached_property
    def end_markers(self) -> set[int]:
        """The frames that an unwinder leaves when it runs off the stack."""
        return set(np.flatnonzero(self.frames.runtime_addr >= _FIRST_CONTEXT_MARKER).tolist())

    def _function_of_frame(self) -> I32:
        return self.frames.function

    def _labels_of(self, frames: list[int]) -> list[str]:
        return frame_labels(self.frames.take(np.array(frames)))

    @cached_property
    def _trie(self) -> _native.StackTrie:
        keys = [self.items.key_of_frame] if len(self.items.key_of_frame) else []
        kinds = group_rows(self._node_of_frame, self._function_of_frame(), *keys).of_row
        return _native.StackTrie(self.items, kinds, self._node_of_frame)

    def trees(self, rows: Integers, options: GraphOptions, *, rooted: bool = False) -> list[CallNode]:
        """The root of each row's tree; `rows` come from `Table.origin`.

        As in perf, a row's own samples bring their whole stacks. With `rooted`, every stack starts at the row.
        """
        relative = options.style is GraphStyle.FRACTAL
        grown = self._trie.grow(
            self.row_context[rows],
            self.row_key[rows],
            self._outermost_first if options.order is None else options.order is GraphOrder.CALLER,
            0 if relative else self.min_period(options),
            options.threshold / 100 if relative else 0.0,
            rooted,
        )
        columns, starts, frames = grown[:5], grown[5], grown[6]
        frame_list, bounds = frames.tolist(), starts.tolist()
        if unnamed := list(set(frame_list).difference(self._labels)):
            self._labels.update(zip(unnamed, self._labels_of(unnamed), strict=True))
        nodes: list[CallNode] = []
        roots: list[CallNode] = []
        for index, (parent, period, samples, own_period, own_samples) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        ):
            node = CallNode(frame_list[bounds[index] : bounds[index + 1]], period, samples, own_period, own_samples, [])
            nodes.append(node)
            (roots if parent < 0 else nodes[parent].children).append(node)
        return roots

    def min_period(self, options: GraphOptions) -> int:
        return int(min(self._total_period * (options.threshold / 100), U64_MASK))

    def in_address_order(self, siblings: list[CallNode]) -> list[CallNode]:
        """As equally heavy branches are ordered."""
        return sorted(siblings, key=lambda node: int(self._node_of_frame[node.frames[0]]))

    def labels(self, frames: Sequence[int]) -> list[str]:
        """How perf prints the frames of a node."""
        return [self._labels[frame] for frame in frames]
