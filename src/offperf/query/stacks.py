"""Gives samples the stacks that a query asks for. Every view goes through here, which is why they agree."""

import numpy as np

from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.call_tree import CallTree
from offperf.model.columns import I32, NO_ID, Mask, group_rows, look_up
from offperf.model.tables import AddressKind
from offperf.query.frames import Detail, FrameMaker
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile


class StackShaper:
    """Turns stacks of locations into stacks of frames, with the query's inlining, transforms and depth."""

    def __init__(
        self, profile: ResolvedProfile, query: Query, detail: Detail = Detail.NAMES, *, as_recorded: bool = False
    ) -> None:
        """A chain may be missing, or start elsewhere than its sample. The sampled location is then put in front of it,
        unless perf's text is wanted `as_recorded` and no frame is to be matched.
        """
        self._profile = profile
        self._query = query
        self._frames = FrameMaker(profile, query, detail)
        self._completes = not as_recorded or query.transforms.has_patterns
        self.catalog = self._frames.catalog

    def shape(self, rows: SampleBatch) -> Aggregate:
        """The rows that the transforms keep. `location` becomes the place that gets a row's Self."""
        frames, transforms = self._frames, self._query.transforms
        tree, stacks = CallTree(), rows.stack
        if self._completes or stacks.max(initial=NO_ID) >= 0:
            tree, stacks = self._profile.stacks.only(stacks)
        frames.prepare(np.append(tree.frame, rows.location))
        if self._completes:
            tree, stacks = self._completed(tree, stacks, rows.location)
        if transforms.focus or transforms.without:
            kept = self._pass_the_patterns(tree)[stacks]
            rows, stacks = rows.take(kept), stacks[kept]
        runs = frames.of_location
        own = runs.first[rows.location]
        if transforms.has_patterns:
            tree, stacks, own = self._without_hidden_leaves(tree, stacks, rows.location)
            rows = rows._replace(location=self.catalog.frames.location[own])
        elif not tree.size:
            return Aggregate(self.catalog, tree, rows, own)
        else:
            tree, stacks = self._expanded(tree, stacks)
        if (limit := self._query.max_stack) is not None:
            tree, stacks = self.innermost_part(tree, stacks, max(limit, self._completes))
        return Aggregate(self.catalog, tree, rows._replace(stack=stacks), own)

    def innermost_part(self, tree: CallTree, stacks: I32, limit: int) -> tuple[CallTree, I32]:
        """Counts as `Query.max_stack` does."""
        frames = self.catalog.frames
        is_unwound = self._profile.locations.kind[frames.location] == AddressKind.UNWOUND
        return tree.innermost_part(stacks, limit, is_unwound, frames.inlined)

    def _completed(self, tree: CallTree, stacks: I32, sampled: I32) -> tuple[CallTree, I32]:
        symbols, sites = self._profile.symbols, group_rows(stacks, sampled)
        stacks, sampled = stacks[sites.first_row], sampled[sites.first_row]
        leaf = look_up(tree.frame, stacks)
        lacks_leaf = (stacks < 0) | (symbols.function_of(leaf) != symbols.function_of(sampled))
        lacks_leaf |= symbols.binary_of(leaf) != symbols.binary_of(sampled)
        tree, stacks[lacks_leaf] = tree.with_leaves(stacks[lacks_leaf], sampled[lacks_leaf])
        return tree, stacks[sites.of_row]

    def _pass_the_patterns(self, tree: CallTree) -> Mask:
        """For each node, whether `focus` and `without` keep the samples that have it as their stack."""
        marks = self._frames.of_location.marks[tree.frame]
        passes: Mask = tree.nearest(marks & 1 != 0) < 0
        for bit in range(1, 1 + len(self._query.transforms.focus)):
            passes &= tree.nearest(marks >> np.uint64(bit) & 1 != 0) >= 0
        return passes

    def _expanded(self, tree: CallTree, stacks: I32) -> tuple[CallTree, I32]:
        runs, of_frame, transforms = self._frames.of_location, self._frames.of_frame, self._query.transforms
        is_root, repeat_key = of_frame.is_root, of_frame.repeat_key
        tree, stacks = tree.transform(
            stacks,
            runs.first,
            runs.count,
            is_root=is_root if transforms.root_at else is_root[:0],
            repeat_key=repeat_key if transforms.fold_recursion else repeat_key[:0],
        )
        return tree.only(stacks) if any(transforms) else (tree, stacks)

    def _without_hidden_leaves(self, tree: CallTree, stacks: I32, sampled: I32) -> tuple[CallTree, I32, I32]:
        """Expands the stacks, and gives each one's own frame: the sample's or, if that is gone, its nearest caller."""
        runs = self._frames.of_location
        keeps_its_leaf = (runs.count[tree.frame[stacks]] > 0) & (runs.count[sampled] > 0)
        tree, stacks = self._expanded(tree, stacks)
        if (is_empty := stacks < 0).any():
            if self._query.transforms.my_code and not self.catalog.frames.function.size:
                self._profile.diagnostics.add(
                    "no-own-code",
                    "every frame is hidden",
                    path=self._profile.recording.path,
                    remedy="-v lists what --my-code hides. If that is your code, use --only-frames REGEX instead.",
                )
            tree, node = tree.with_leaves(
                np.full(1, NO_ID, np.int32), np.full(1, self._frames.no_frame_left(), np.int32)
            )
            stacks = np.where(is_empty, node, stacks)
        return tree, stacks, np.where(keeps_its_leaf, runs.first[sampled], tree.frame[stacks])
