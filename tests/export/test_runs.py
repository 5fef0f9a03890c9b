import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from offperf.model.columns import starts_of
from offperf.model.runs import Runs

LISTS = st.lists(st.lists(st.integers(0, 2), max_size=4), max_size=8)


def runs_of(lists):
    return Runs(starts_of([len(items) for items in lists]), np.array([x for items in lists for x in items], np.int32))


def lists_of(runs):
    return [runs.items[start:end].tolist() for start, end in zip(runs.starts[:-1], runs.starts[1:], strict=True)]


@given(LISTS)
def test_runs_join_and_reverse_as_lists_do(lists):
    joined = runs_of(lists).reversed().followed_by(runs_of(lists[::-1]))

    assert lists_of(joined) == [first[::-1] + second for first, second in zip(lists, lists[::-1], strict=True)]


@given(LISTS)
def test_distinct_runs_restore_the_originals(lists):
    distinct, ids = runs_of(lists).distinct()

    assert distinct.size == len(set(map(tuple, lists)))
    assert lists_of(distinct.take(ids)) == lists


@given(LISTS)
def test_tree_has_one_node_for_each_distinct_ending(lists):
    tree = runs_of(lists).tree()

    def path(node):
        return [] if node < 0 else [tree.label[node], *path(tree.parent[node])]

    assert [path(node) for node in tree.node_of_run] == lists
    assert len(tree.parent) == len({tuple(items[start:]) for items in lists for start in range(len(items))})
