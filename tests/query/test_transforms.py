"""The stack transforms, on the worked examples of docs/transforms.md and on real inlined code."""

import pytest

import offperf
from offperf.query.short_names import short_name
from support.command import run_offperf
from support.named_stacks import NamedStacks
from support.paths import KALLSYMS, SYMFS, recording


@pytest.fixture
def program(tmp_path):
    app = NamedStacks(folder=tmp_path)
    app.add("start", "main", "parse", "alloc")
    app.add("start", "main", "walk", "visit", "walk", "alloc", period=2).add("start", "init", period=4)
    return "-i", app.save(), "--symfs", tmp_path


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--focus parse", {"start;main;parse;alloc 1"}),
        ("--focus main --focus visit", {"start;main;walk;visit;walk;alloc 2"}),
        ("--without alloc", {"start;init 4"}),
        ("--hide-frames alloc|start", {"main;parse 1", "main;walk;visit;walk 2", "init 4"}),
        ("--only-frames main|alloc", {"main;alloc 3", "[hidden] 4"}),
        ("--root-at walk", {"start;main;parse;alloc 1", "walk;visit;walk;alloc 2", "start;init 4"}),
        ("--fold-recursion", {"start;main;parse;alloc 1", "start;main;walk;alloc 2", "start;init 4"}),
        ("--focus alloc --hide-frames alloc --root-at main --fold-recursion", {"main;parse 1", "main;walk 2"}),
    ],
)
def test_worked_examples(program, options, expected):
    lines = run_offperf("export", "--format", "folded", *program, *options.split()).lines

    assert {line.removeprefix("app;") for line in lines} == expected


def test_a_bad_pattern_names_its_option(program):
    assert "--hide-frames" in run_offperf("report", "--stdio", *program, "--hide-frames", "f(", status=2).stderr


@pytest.fixture(scope="module")
def ledger():
    return offperf.open(recording("before"), symfs=SYMFS, kallsyms=KALLSYMS)


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("^mix$", lambda frame: frame.symbol == "mix" and frame.inlined),
        (r"libcodec\.so", lambda frame: frame.dso == "libcodec.so"),
        (r"demo\.h$", lambda frame: (frame.file or "").endswith("demo.h")),
    ],
)
def test_patterns_see_inlined_functions_binaries_and_source_files(ledger, pattern, matches):
    every = list(ledger.script(inline=True, lines=True))
    expected = sum(any(map(matches, sample.stack)) for sample in every)

    assert 0 < expected < len(every)
    assert sum(row.samples for row in ledger.report("symbol", focus=pattern)) == expected
    assert sum(row.samples for row in ledger.report("symbol", without=pattern)) == len(every) - expected


def test_diff_applies_them_to_both_sides(ledger):
    after = offperf.open(recording("after"), symfs=SYMFS, kallsyms=KALLSYMS)

    rows = offperf.diff(ledger, after, sort="symbol", hide_frames="^find_account$")

    assert "find_account" not in {row.symbol for row in rows}
    assert "validate_journal" in {row.symbol for row in rows.regressions()}


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("std::vector<int, std::allocator<int> >::at(unsigned long) const", "std::vector::at"),
        ("std::ostream::operator<<(int)", "std::ostream::operator<<"),
        ("Less<int>::operator()(int, int) const", "Less::operator()"),
        ("(anonymous namespace)::scan<char>(char const*)", "(anonymous namespace)::scan"),
        ("core::ptr::drop_in_place<alloc::vec::Vec<u8>>", "core::ptr::drop_in_place"),
        ("<alloc::vec::Vec<T> as core::ops::Drop>::drop", "<alloc::vec::Vec as core::ops::Drop>::drop"),
        ("main.(*Tree[go.shape.int]).Insert", "main.(*Tree).Insert"),
        ("Shop.<init>(int)", "Shop.<init>"),
        ("cut<short", "cut<short"),
    ],
)
def test_short_names_keep_the_method(name, short):
    assert short_name(name) == short


def test_functions_that_shorten_to_one_name_are_one_row(tmp_path):
    app = NamedStacks(folder=tmp_path).add("sort<int>(int*)", period=1).add("sort<char>(char*)", period=3)

    assert app.rows("--short-names", "--no-children", "-g", "none", "-s", "sym") == ["100.00% [.] sort"]
