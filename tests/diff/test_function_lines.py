"""One function before and after an edit."""

import json
import shutil

import pytest

import offperf
from support.command import run_offperf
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
        for word, count in (("sky +", 100), ("trees *", trees), ("road ^", 100))
    }


@pytest.fixture(params=["both", "one checkout", "none"])
def sources(request):
    return request.param


@pytest.fixture
def recordings(tmp_path, sources):
    old = Program(tmp_path / "src", BEFORE)
    old.path = shutil.copytree(old.folder, tmp_path / "kept") / "app"
    before = old.record(stacks(100), "before.data")
    new = Program(tmp_path / ("new" if sources == "both" else "src"), AFTER)
    after = new.record(stacks(300), "after.data")
    if sources == "none":
        (new.folder / "app.c").unlink()
    return before, after


def test_lines_are_matched_across_an_edit(recordings, sources):
    change = offperf.diff(*recordings).annotate("render")

    sampled = [line for line in change.lines if line.before.total or line.after.total]
    grown = [(line.before_line, line.after_line, (line.after.own - line.before.own) // 10**6) for line in sampled]
    assert grown == [(3, 3, 0), (4, 5, 200), (5, 6, 0)]
    assert sampled[1].before_text == (BEFORE.splitlines()[3] if sources == "both" else None)
    assert [(caller.function.name, caller.after - caller.before) for caller in change.callers] == [
        ("main", 200 * 10**6)
    ]


def test_rows_by_line_have_the_later_numbers(recordings):
    diff = offperf.diff(*recordings, sort="srcline")

    assert {row.srcline: row.change / 10**6 for row in diff} == {"app.c:3": 0, "app.c:5": 200, "app.c:6": 0}
    assert diff.matches == [("lines", ("app.c:4", "app.c:5"), ("app.c:5", "app.c:6"))]


def test_a_regression_comes_with_its_line_and_caller(recordings):
    gate = ("diff", *recordings, "--fail-above", 5)
    lines = run_offperf(*gate, status=3).lines
    row = next(number for number, line in enumerate(lines) if line.endswith("grew app [.] render"))
    growth = json.loads(run_offperf(*gate, "--json", status=3).stdout)["comparisons"][0]["rows"][0]["growth"]

    assert lines[row + 1].startswith("# +200000000 at app.c:5")
    assert lines[row + 2] == "# +200000000 called from main"
    assert [(line["base_line"], line["line"]) for line in growth["lines"]] == [(4, 5)]
    assert "\n  - +200 ms at `app.c:5`" in run_offperf(*gate, "--markdown", status=3).stdout


@pytest.mark.parametrize("sources", ["both"])
@pytest.mark.parametrize("name", [("render",), ()])
def test_annotate_shows_an_edited_line_as_a_patch(recordings, name):
    lines = run_offperf("annotate", "--diff", recordings[0], "-i", recordings[1], *name).lines

    edited = lines.index("4 - for (long i = 0; i < n; i++) trees *= 3;")
    assert lines[edited - 1] == "4 + // More."
    assert lines[edited + 1] == "100000000 300000000 +200000000 5 + for (long i = 0; i < 2 * n; i++) trees *= 3;"
