"""One function before and after an edit."""

import shutil

import pytest

import offperf
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.source_view import FunctionKey, SourceViews
from offperf.analysis.diff.function_lines import Run, function_change
from support.line_samples import Program

BEFORE = """\
volatile long sky, trees, road;
__attribute__((noinline)) void render(long n) {
    for (long i = 0; i < n; i++) sky += i;
    for (long i = 0; i < n; i++) trees *= 3;
    for (long i = 0; i < n; i++) road ^= 5;
}
int main(int count, char** words) {
    render(count);
    return 0;
}
"""
AFTER = BEFORE.replace(
    "    for (long i = 0; i < n; i++) trees", "    // More.\n    for (long i = 0; i < 2 * n; i++) trees"
)


def stacks(trees):
    return {
        f"main:render(count) > render:{word}": count
        for word, count in (("sky +", 5), ("trees *", trees), ("road ^", 5))
    }


def change_of(*recordings):
    sides = [[Run(SourceViews(offperf.open(path)._resolved, AnnotateOptions()), 0)] for path in recordings]
    return function_change(*sides, FunctionKey("app", "render"))


@pytest.mark.parametrize("sources", ["both", "one checkout", "none"])
def test_lines_are_matched_across_an_edit(tmp_path, sources):
    old = Program(tmp_path / "src", BEFORE)
    old.path = shutil.copytree(old.folder, tmp_path / "kept") / "app"
    before = old.record(stacks(5), "before.data")
    new = Program(tmp_path / ("new" if sources == "both" else "src"), AFTER)
    after = new.record(stacks(10), "after.data")
    if sources == "none":
        (new.folder / "app.c").unlink()

    change = change_of(before, after)

    sampled = [line for line in change.lines if line.before.total or line.after.total]
    grown = [(line.before_line, line.after_line, (line.after.own - line.before.own) // 10**6) for line in sampled]
    assert grown == [(3, 3, 0), (4, 5, 5), (5, 6, 0)]
    assert sampled[1].before_text == (BEFORE.splitlines()[3] if sources == "both" else None)
    assert [(caller.function.name, caller.after - caller.before) for caller in change.callers] == [("main", 5 * 10**6)]
