"""The one form that stacks have: a tree in which stacks share their callers.

A stack is the id of its innermost node, and -1 is the empty stack. Work on stacks is work on nodes, of which there are
far fewer than the stacks have frames. Only a writer lays stacks out frame by frame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offperf import _native
from offperf.model.columns import I32, I64, NO_ID, U64, Integers, Mask, look_up, starts_of, sum_by_id

_NO_IDS: I32 = np.empty(0, np.int32)
_NO_FLAGS: Mask = np.empty(0, bool)


class CallTree(NamedTuple):
    """Many stacks as one tree, in two columns.

    A node's parent is its caller and has a smaller id; roots have the parent -1.

    The methods that make another tree take some stacks, and also say what those became.
    """

    parent: I32 = _NO_IDS
    frame: I32 = _NO_IDS
    """What the ids stand for is up to the owner: locations, a catalog's frames, or just names."""

    @property
    def size(self) -> int:
        return len(self.parent)

    def only(self, stacks: I32) -> tuple["CallTree", I32]:
        """Without the nodes that these stacks do not pass through."""
        return self.under(stacks, _NO_IDS)

    def under(self, stacks: I32, roots: Integers) -> tuple["CallTree", I32]:
        """Each stack below a new root with the given frame, such as the name of its thread."""
        parent, frame, nodes = _native.copy_stacks(self, stacks, roots.astype(np.int32))
        return CallTree(parent, frame), nodes

    def transform(
        self, stacks: I32, first: I32, count: I32, *, is_root: Mask = _NO_FLAGS, repeat_key: I32 = _NO_IDS
    ) -> tuple["CallTree", I32]:
        """Replaces each frame F by the `count[F]` frames from `first[F]` on, the innermost first, in one pass.

        A stack starts at its outermost new frame that `is_root`. A new frame whose `repeat_key` is also a caller's
        takes the place of that caller, and of all between them.
        """
        parent, frame, nodes = _native.replace_frames(self, first, count, is_root.view(np.uint8), repeat_key)
        return CallTree(parent, frame), look_up(nodes, stacks)

    def relabelled(self, stacks: I32, new_frame: Integers) -> tuple["CallTree", I32]:
        """Paths that now read alike become one. The frames that map to -1 are taken out."""
        return self.transform(stacks, new_frame.astype(np.int32), (new_frame >= 0).astype(np.int32))

    def with_leaves(self, stacks: I32, frames: I32) -> tuple["CallTree", I32]:
        """Each stack with one more frame at its inner end. Equal paths stay apart until the next transform."""
        tree = CallTree(np.append(self.parent, stacks), np.append(self.frame, frames))
        return tree, np.arange(self.size, tree.size, dtype=np.int32)

    def innermost_part(self, stacks: I32, limit: int, apart: Mask, is_free: Mask) -> tuple["CallTree", I32]:
        """Keeps `limit` frames of each stack, and as many again of those `apart`. Those that are free do not count."""
        kinds = (apart + 2 * is_free).astype(np.uint8)
        parent, frame, nodes = _native.limit_depth(self, stacks, kinds, min(limit, 1 << 31))
        return CallTree(parent, frame), nodes

    def nearest(self, is_marked: Mask) -> I32:
        """For each node, the innermost marked node of its stack; -1 if there is none."""
        return _native.nearest_marked(self, is_marked.view(np.uint8))

    def outermost(self, is_marked: Mask) -> I32:
        """For each node, the outermost marked node of its stack; -1 if there is none."""
        return self.nearest(is_marked & (look_up(self.nearest(is_marked), self.parent) < 0))

    def sums_from_roots(self, of_node: Integers | Mask) -> U64:
        """For each node, the sum along its stack."""
        return _native.sum_from_roots(self, of_node.astype(np.uint64))

    def depths(self) -> I64:
        """For each node, how many frames its stack has."""
        return self.sums_from_roots(np.ones(self.size, bool)).view(np.int64)

    def inclusive(self, stacks: I32, amounts: U64) -> U64:
        """For each node, the amounts of the stacks that pass through it."""
        return _native.sum_from_leaves(self, sum_by_id(stacks + 1, amounts, self.size + 1)[1:])

    def flatten(self, stacks: I32, *, outermost_first: bool = False) -> tuple[I64, I32]:
        """Where each stack starts, and the frames of all, end to end."""
        return _native.flatten(self, stacks, outermost_first)

    @staticmethod
    def side_by_side(parts: Sequence[tuple["CallTree", I32]]) -> tuple["CallTree", I32]:
        """Several trees with their stacks, as one. Equal paths stay apart until the next transform."""
        firsts = starts_of([tree.size for tree, _ in parts]).tolist()

        def moved(nodes: I32, first: int) -> I32:
            return np.where(nodes < 0, np.int32(NO_ID), nodes + np.int32(first))

        parent = np.concatenate([moved(tree.parent, first) for (tree, _), first in zip(parts, firsts, strict=False)])
        stacks = np.concatenate([moved(own, first) for (_, own), first in zip(parts, firsts, strict=False)])
        return CallTree(parent, np.concatenate([tree.frame for tree, _ in parts])), stacks
