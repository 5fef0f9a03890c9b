"""Call graphs in each style, and the trees behind them."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.named_stacks import NamedStacks


@pytest.fixture
def tree(tmp_path):
    app = NamedStacks(folder=tmp_path)
    app.add("start", "main", "parse", "read", period=50).add("start", "main", "parse", period=10)
    app.add("start", "main", "draw", period=36)
    return app.add("start", "main", "log", "read", period=4)


def drawn(app, *flags):
    return [line.rstrip() for line in app.report("-q", "-s", "comm", *flags).stdout.strip("\n").splitlines()[1:]]


def test_a_graph_joins_frames_that_do_not_fork_and_drops_small_branches(tree):
    assert drawn(tree, "-g", "graph,5") == [
        "            |",
        "            ---start",
        "               main",
        "               |",
        "               |--60.00%--parse",
        "               |          |",
        "               |           --50.00%--read",
        "               |",
        "                --36.00%--draw",
    ]


def test_a_fractal_graph_is_relative_to_each_parent_and_sums_what_it_drops(tree):
    assert drawn(tree, "-g", "fractal,5")[4:] == [
        "               |--60.00%--parse",
        "               |          |",
        "               |           --100.00%--read",
        "               |",
        "               |--36.00%--draw",
        "                --4.00%--[...]",
    ]


def test_folded_chains_take_a_limit_a_value_and_the_separator(tree):
    assert drawn(tree, "-g", "folded,0,2,callee,period", "--no-children", "-t", "<") == [
        "50 read<parse<main<start",
        "36 draw<main<start",
    ]


def test_flat_chains_list_their_frames(tree):
    assert [line.strip() for line in drawn(tree, "-g", "flat,40,count")] == ["1", "start", "main", "parse", "read"]


def test_the_later_of_two_thresholds_wins(tree):
    assert len(drawn(tree, "-g", "folded,1", "--percent-limit", "20")) == 2
    assert len(drawn(tree, "--percent-limit", "20", "-g", "folded,1")) == 4


def test_a_cut_stack_keeps_its_inner_frames_in_either_order(tree):
    assert drawn(tree, "--max-stack", "2", "-g", "folded,40") == ["50.00% parse;read"]
    assert drawn(tree, "--max-stack", "2", "-g", "folded,40", "--no-children") == ["50.00% read;parse"]


def test_a_graph_may_be_deeper_than_the_interpreters_stack(tmp_path):
    app = NamedStacks(folder=tmp_path)
    for depth in range(1, 1101):
        app.add(*(["again"] * depth))

    assert drawn(app, "--max-stack", "2000", "-g", "graph,0,count")[-1].endswith("--1--again")


def test_a_row_gives_its_callers_and_callees(tree):
    rows = {row.symbol: row for row in tree.open().report()}

    assert [(call.name, call.period) for call in rows["read"].callers()] == [("parse", 50), ("log", 4)]
    assert [(call.name, call.period) for call in rows["main"].callees(5)] == [("parse", 60), ("draw", 36)]
    assert rows["main"].callees()[0].calls[0].name == "read"
    assert rows["read"].callees() == []


_STACKS = st.lists(st.tuples(st.lists(st.sampled_from("abcd"), min_size=1, max_size=6), st.integers(1, 9)), min_size=1)


@given(stacks=_STACKS, order=st.sampled_from(["caller", "callee"]))
def test_a_row_holds_its_own_stacks_whole_and_the_others_from_its_first_frame(tmp_path_factory, stacks, order):
    app, expected = NamedStacks(folder=tmp_path_factory.mktemp("app")), Counter()
    for functions, period in stacks:
        app.add(*functions, period=period)
        chain = functions if order == "caller" else functions[::-1]
        for row in set(functions):
            expected[row, ";".join(chain[0 if row == functions[-1] else chain.index(row) :])] += period

    found, row = Counter(), None
    for line in app.rows("-s", "sym", "-g", f"folded,0,{order},period"):
        if "%" in line:
            row = line.split()[-1]
        else:
            found[row, line.split()[1]] += int(line.split()[0])

    assert found == expected
