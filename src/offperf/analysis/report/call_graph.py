"""The call trees of a report's rows, grown when they are asked for."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from offperf import _native
from offperf.analysis.report.options import GraphOptions, GraphOrder, GraphStyle
from offperf.model.call_tree import CallTree
from offperf.model.columns import I32, U64, U64_MASK, Integers, group_rows


class KeyedStacks(NamedTuple):
    """Weighted stacks, with what decides the rows that each is credited to.

    A row is a pair of ids. The context stands for the sort keys that describe the whole sample, such as its command,
    and the key for those that describe a frame, such as its symbol.
    """

    tree: CallTree
    key_of_frame: I32
    """-1 where the frame has no row."""
    stack: I32
    """This and the rest have an entry for each item."""
    context: I32
    own_key: I32
    period: U64
    samples: U64


class FrameNames(Protocol):
    """What a call graph needs to know of frames, whether they are a recording's or merged ones."""

    @property
    def node_of_frame(self) -> I32:
        """Equal for frames that are one node in a call graph, and in the order of equally heavy branches."""

    @property
    def function_of_frame(self) -> I32: ...

    @property
    def end_markers(self) -> set[int]:
        """The frames that an unwinder leaves when it runs off the stack."""

    def labels(self, frames: list[int]) -> list[str]: ...


class RowTree:
    """Finds the rows that stacks are credited to. native/calltree/row_tree.hpp describes its columns."""

    def __init__(self, stacks: KeyedStacks, names: FrameNames | None) -> None:
        kinds = keys = stacks.key_of_frame
        if names:
            kinds = group_rows(names.node_of_frame, names.function_of_frame, keys).of_row
        self.native = _native.RowTree(stacks.tree, stacks.stack, stacks.context, stacks.own_key, keys, kinds)
        self.row_of_item, self.first_item, self.first_node, self.height, self.depth = self.native.take_facts()

    def credit(self, amount_of_item: U64) -> U64:
        """For each row, the sum of the items that have it on their stack or as their own."""
        return self.native.credit(amount_of_item)


class CallNode(NamedTuple):
    """A run of frames that neither forks nor ends. A row's root has none."""

    frames: list[int]
    """Ids for `CallGraphs.names`."""
    period: int
    """With everything below, also what the threshold hides."""
    samples: int
    own_period: int
    """Of the stacks that end here."""
    own_samples: int
    children: list["CallNode"]
    """The heaviest first."""


class CallGraphs:
    """The call graphs of one table's rows."""

    begins_with_row = True
    """Whether the first frame of a rooted tree only repeats its row."""

    def __init__(
        self, tree: RowTree, stacks: KeyedStacks, names: FrameNames, rows: I32, total_period: int, outermost_first: bool
    ) -> None:
        """`rows` are those of `tree`, by `Table.origin`."""
        self.tree = tree
        self.stacks = stacks
        self.names = names
        self._rows = rows
        self._total_period = total_period
        self._outermost_first = outermost_first
        self._labels: dict[int, str] = {}

    def with_total(self, total_period: int) -> "CallGraphs":
        """The same graphs, for rows whose threshold is a share of another total."""
        _ = self._weighed
        other = copy.copy(self)
        other._total_period = total_period
        return other

    @cached_property
    def _weighed(self) -> _native.RowTree:
        self.tree.native.weigh(self.stacks.period, self.stacks.samples, self.names.node_of_frame)
        return self.tree.native

    def trees(self, rows: Integers, options: GraphOptions, *, rooted: bool = False) -> list[CallNode]:
        """The root of each row's tree; `rows` come from `Table.origin`.

        As in perf, a row's own samples bring their whole stacks. With `rooted`, every stack starts at the row.
        """
        relative = options.style is GraphStyle.FRACTAL
        grown = self._weighed.grow(
            self._rows[rows],
            self._outermost_first if options.order is None else options.order is GraphOrder.CALLER,
            0 if relative else self.min_period(options),
            options.threshold / 100 if relative else 0.0,
            rooted,
        )
        columns, starts, frames = grown[:5], grown[5], grown[6]
        frame_list, bounds = frames.tolist(), starts.tolist()
        if unnamed := list(set(frame_list).difference(self._labels)):
            self._labels.update(zip(unnamed, self.names.labels(unnamed), strict=True))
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
        """Sorts branches as those of equal weight are printed."""
        return sorted(siblings, key=lambda node: int(self.names.node_of_frame[node.frames[0]]))

    def labels(self, frames: Sequence[int]) -> list[str]:
        """How perf prints the frames of a node."""
        return [self._labels[frame] for frame in frames]
