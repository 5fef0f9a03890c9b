"""Which lines of a function each sample is credited to: the one that was running, and those that were calling."""

from typing import NamedTuple

import numpy as np

from offperf.model.aggregate import Aggregate
from offperf.model.call_tree import CallTree
from offperf.model.columns import I32, I64, NO_ID, Mask, group_rows, look_up, starts_of, take_runs


class Credits(NamedTuple):
    """An entry for each row of an aggregate and line that it passes through. Recursion adds no second entry."""

    row: I64
    frame: I32
    """A frame of the function that has the line."""
    is_own: Mask
    """Whether the sample fell on the line or in what is inlined at it, and not in something that it calls."""


def line_credits(shaped: Aggregate, is_chosen: Mask) -> Credits:
    """Credits each sample to a function's lines. `is_chosen` marks the function's frames in the catalog."""
    frames, tree = shaped.catalog.frames, shaped.tree
    line_of_frame = group_rows(frames.file, frames.line).of_row
    # The frames of a location lie together, the innermost first.
    ends_location = np.append(frames.location[1:] != frames.location[:-1], True)
    chosen = np.flatnonzero(is_chosen).astype(np.int32)
    own = np.append(chosen, np.int32(NO_ID))[np.searchsorted(chosen, shaped.own_frame)]
    own_rows = np.flatnonzero(look_up(frames.location, own) == frames.location[shaped.own_frame])
    callers = look_up(tree.parent, look_up(tree.nearest(ends_location[tree.frame]), shaped.rows.stack))
    calling_rows, nodes = marked_on_stacks(tree, callers, is_chosen[tree.frame], line_of_frame[tree.frame])
    row, frame = np.append(own_rows, calling_rows), np.append(own[own_rows], tree.frame[nodes])
    kept = group_rows(row, line_of_frame[frame]).first_row
    return Credits(row[kept], frame[kept], kept < len(own_rows))


def marked_on_stacks(tree: CallTree, stacks: I32, is_marked: Mask, key_of_node: I32) -> tuple[I64, I32]:
    """Pairs of a row of `stacks` and a marked node on it: for each key, the innermost node that has it."""
    nearest = tree.nearest(is_marked)
    next_outer = look_up(nearest, tree.parent)
    first = look_up(nearest, stacks)
    distinct = group_rows(first)
    walker, node = np.arange(distinct.size, dtype=np.int32), first[distinct.first_row]
    steps = [(walker[:0], node[:0])]
    while (goes_on := node >= 0).any():
        walker, node = walker[goes_on], node[goes_on]
        steps.append((walker, node))
        node = next_outer[node]
    walker, node = (np.concatenate(column) for column in zip(*steps, strict=True))
    kept = group_rows(walker, key_of_node[node]).first_row
    kept = kept[np.argsort(walker[kept], kind="stable")]
    items, starts = take_runs(starts_of(np.bincount(walker[kept], minlength=distinct.size)), distinct.of_row)
    return np.repeat(np.arange(len(stacks)), np.diff(starts)), node[kept[items]]
