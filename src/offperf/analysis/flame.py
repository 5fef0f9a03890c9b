"""The boxes of a flame graph."""

from typing import NamedTuple

import numpy as np

from offperf.model.aggregate import Aggregate
from offperf.model.call_tree import CallTree
from offperf.model.columns import I32, I64, U64
from offperf.model.tables import Function

FRAME_KINDS = ("user", "inlined", "kernel", "unresolved", "thread")


class Boxes(NamedTuple):
    label: I32
    depth: I64
    left: U64
    period: U64
    samples: U64


def frame_kind(function: Function) -> str:
    if function.inlined:
        return "inlined"
    return "kernel" if function.in_kernel else "user" if function.resolved else "unresolved"


def under_threads(table: Aggregate) -> tuple[list[str], CallTree, I32]:
    """The tree of functions with each row's stack, below the names of threads. Those follow the functions' names."""
    catalog = table.catalog
    tree, stacks = table.function_tree()
    tree, stacks = tree.under(stacks, len(catalog.functions) + catalog.threads.comm[table.rows.thread])
    return [function.name for function in catalog.functions] + catalog.comms, tree, stacks


def flame_boxes(table: Aggregate) -> tuple[list[str], Boxes]:
    """Callees lie within their caller, in the order of their names."""
    names, tree, stacks = under_threads(table)
    period, samples = (tree.inclusive(stacks, own) for own in (table.rows.period, table.rows.count))
    rank = np.argsort(sorted(range(len(names)), key=names.__getitem__))
    nodes = np.lexsort((rank[tree.frame], tree.parent))
    parents, before = tree.parent[nodes], np.cumsum(period[nodes]) - period[nodes]
    within_caller = np.empty(tree.size, np.uint64)
    within_caller[nodes] = before - before[np.searchsorted(parents, parents)]
    return names, Boxes(tree.frame, tree.depths() - 1, tree.sums_from_roots(within_caller), period, samples)
