"""The boxes of a flame graph."""

from typing import NamedTuple

import numpy as np

from offperf.analysis.stack_table import NamedFunction, StackTable
from offperf.model.columns import I32, U64, distinct_values, group_rows, sum_by_id
from offperf.model.runs import Runs

FRAME_KINDS = ("user", "inlined", "kernel", "unresolved", "thread")


class RootedStacks(NamedTuple):
    """Stacks of functions whose outermost entry is a thread's name. Those come after the functions in `names`."""

    names: list[str]
    stacks: Runs
    period: U64
    samples: U64


class Boxes(NamedTuple):
    label: I32
    depth: I32
    left: U64
    period: U64
    samples: U64


def frame_kind(function: NamedFunction) -> str:
    if function.inlined:
        return "inlined"
    return "kernel" if function.in_kernel else "user" if function.resolved else "unresolved"


def thread_rooted_stacks(table: StackTable) -> RootedStacks:
    weights = table.weights
    comms, comm_of_thread = distinct_values(thread.comm for thread in table.threads)
    comm = comm_of_thread[weights.thread]
    groups = group_rows(comm, weights.stack)
    stacks = table.function_stacks().take(weights.stack[groups.first_row])
    return RootedStacks(
        [function.name for function in table.functions] + comms,
        stacks.ending_in(comm[groups.first_row] + len(table.functions)),
        groups.sum(weights.period),
        groups.sum(weights.samples),
    )


def flame_boxes(rooted: RootedStacks) -> Boxes:
    """Callees lie within their caller, in the order of their names."""
    tree = rooted.stacks.tree()
    count = len(tree.parent)
    period, samples = (sum_by_id(tree.node_of_run, own, count) for own in (rooted.period, rooted.samples))
    levels = [np.arange(*ends) for ends in zip(tree.level_starts[:-1], tree.level_starts[1:], strict=True)]
    for nodes in reversed(levels[1:]):
        np.add.at(period, tree.parent[nodes], period[nodes])
        np.add.at(samples, tree.parent[nodes], samples[nodes])
    rank = np.argsort(sorted(range(len(rooted.names)), key=rooted.names.__getitem__))
    left = np.zeros(count + 1, np.uint64)
    for level in levels:
        nodes = level[np.lexsort((rank[tree.label[level]], tree.parent[level]))]
        parents, before = tree.parent[nodes], np.cumsum(period[nodes]) - period[nodes]
        left[nodes] = left[parents] + before - before[np.searchsorted(parents, parents)]
    depth = np.repeat(np.arange(len(levels), dtype=np.int32), np.diff(tree.level_starts))
    return Boxes(tree.label, depth, left[:-1], period, samples)
