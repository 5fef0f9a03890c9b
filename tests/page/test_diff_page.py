"""The page of a comparison."""

import pytest
from playwright.sync_api import expect

import offperf
from support.builder import RecordingBuilder
from support.command import run_offperf
from support.line_samples import Program
from support.named_stacks import MARKUP, NamedStacks
from support.page import at, choose, command_of, press, rows_of, totals
from support.paths import KALLSYMS, SYMBOL_FLAGS, SYMFS, recording

SOURCE = """
volatile long sink;
__attribute__((noinline)) void work(long n)
{
    for (long i = 0; i < n; i++) sink += i;
    sink = sink * 3 + n;
}
int main(int argc, char **argv) { work(argc); return 0; }
"""


@pytest.fixture(scope="module")
def diff_page(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "diff.html"
    run_offperf("diff", *SYMBOL_FLAGS, "--html", recording("before"), recording("after"), path)
    return path


@pytest.fixture(scope="module")
def changes():
    return offperf.diff(recording("before"), recording("after"), symfs=SYMFS, kallsyms=KALLSYMS)


def number(text):
    return float(text.rstrip("%ms ").replace("\N{MINUS SIGN}", "-"))


def test_it_has_the_verdicts_of_diff_and_both_sides_stacks(show, diff_page, changes):
    tab = show(diff_page)

    assert [(name, number(share)) for _, share, verdict, name, *_ in rows_of(tab) if verdict != "noise"] == [
        (row.symbol, round(row.change_percent, 2)) for row in changes if row.significant
    ]
    for _ in range(4):
        tab.locator("#flame").press("ArrowDown")
    expect(tab.locator("#status")).to_contain_text("find_account")
    expect(tab.locator("#status")).to_contain_text(f"Change +{changes[0].change / 1e6:g} ms")


def test_a_function_shows_its_lines_before_and_after(show, diff_page, changes):
    tab = show(diff_page)

    choose(tab, "find_account")

    lines = [row for row in rows_of(tab, "#code tbody tr") if len(row) > 1]
    assert sum(number(row[0]) for row in lines if row[0]) == pytest.approx(changes[0].change / 1e6, abs=0.2)
    assert any("find_account(" in row[-1] for row in lines)


def test_lines_are_matched_across_an_edit(show, tmp_path):
    edited = "// A new comment.\n" + SOURCE.replace("sink * 3 + n", "sink * 7 + n")
    before = Program(tmp_path / "a", SOURCE).record({"work:sink += i": 10, "work:sink * 3": 10})
    after = Program(tmp_path / "b", edited).record({"work:sink += i": 60, "work:sink * 7": 10})
    run_offperf("diff", "--html", before, after, tmp_path / "diff.html")

    rows = [[cell.strip() for cell in row] for row in rows_of(show(tmp_path / "diff.html"), "#code tbody tr")]

    assert ["+50 ms", "10 ms", "60 ms", "5", "6", "for (long i = 0; i < n; i++) sink += i;"] in rows
    assert ["", "", "", "6", "", "sink = sink * 3 + n;"] in rows
    assert ["", "10 ms", "10 ms", "", "7", "sink = sink * 7 + n;"] in rows


def test_in_a_narrow_window_an_edited_line_stays_above_its_new_text(show, tmp_path):
    before = Program(tmp_path / "a", SOURCE).record({"work:sink * 3": 10})
    after = Program(tmp_path / "b", SOURCE.replace("sink * 3", "sink * 7")).record({"work:sink * 7": 60})
    run_offperf("diff", "--html", before, after, tmp_path / "diff.html")

    tab = show(tmp_path / "diff.html", width=400)

    old, new = (tab.locator(f"#code .{tone} .text").bounding_box() for tone in ("removed", "added"))
    assert old["x"] == new["x"]


def test_it_opens_on_the_largest_change_that_has_source(show, tmp_path):
    source = SOURCE + '#line 1 "/gone/library.c"\nvoid helper(void) { sink++; }\n'
    sides = []
    for name, own, others in (("a", 10, 10), ("b", 60, 200)):
        program = Program(tmp_path / name, source)
        sides.append(program.record({"work:sink += i": own, "helper": others}))
    run_offperf("diff", "--html", *sides, tmp_path / "diff.html")

    tab = show(tmp_path / "diff.html")

    assert rows_of(tab)[0][3] == "helper"
    expect(tab.locator("#code-name")).to_have_text("work")


@pytest.mark.parametrize("ask", [lambda tab: tab.fill("#search", "legacy_a"), lambda tab: choose(tab, "legacy_audit")])
def test_a_function_that_is_gone_can_be_found(show, diff_page, ask):
    tab = show(diff_page)

    ask(tab)

    expect(tab.locator("#side [aria-pressed=true]")).to_have_text("Before")
    expect(tab.locator("#status")).to_contain_text("legacy_audit")
    expect(tab.locator("#status")).to_contain_text("(gone)")


def test_header_has_the_mean_of_several_runs_and_says_so(show, tmp_path):
    runs = [NamedStacks().add(MARKUP, period=10, count=count).write(tmp_path, f"{count}.data") for count in (1, 3, 5)]
    first, second, new = (options[1] for options in runs)
    result = run_offperf("diff", *runs[0][2:], "--base", first, second, "--new", new, "--html")
    (tmp_path / "diff.html").write_text(result.stdout)

    tab = show(tmp_path / "diff.html")

    assert list(totals(tab).items())[:3] == [
        ("Runs", "2 → 1"),
        ("Samples per run", "2 → 5"),
        ("cpu-clock per run", "20 ns → 50 ns"),
    ]
    assert (rows_of(tab)[0][3], tab.locator("img").count()) == (MARKUP, 0)
    assert "+30" in run_offperf(*command_of(tab)[1:]).stdout


def test_header_agrees_with_the_table_under_a_filter(show, tmp_path):
    sides = recording("before"), recording("after")
    run_offperf("diff", *SYMBOL_FLAGS, "--symbols", "find_account", "--html", *sides, tmp_path / "diff.html")

    tab = show(tmp_path / "diff.html")

    ((change, share, verdict, *_),) = rows_of(tab)
    assert (totals(tab)[f"Change: {verdict}"], totals(tab)["Of unfiltered total"]) == (change, share)


def test_transforms_give_the_changes_of_the_command_but_no_verdicts(show, diff_page):
    tab = show(diff_page)

    press(tab, "My code")
    tab.locator("#flame canvas").click(button="right", **at(tab, 2, 0.3))
    tab.get_by_role("menuitem", name="Focus on its samples").click()

    printed = (line.split(";") for line in run_offperf(*command_of(tab)[1:], "-q", "-t", ";").stdout.splitlines())
    expected = {row[-1].strip()[4:]: int(row[1]) / 1e6 for row in printed if len(row) > 1 and abs(int(row[1])) > 1e6}
    assert expected
    assert {row[2]: number(row[0]) for row in rows_of(tab) if row[2] in expected} == pytest.approx(expected, abs=0.06)
    expect(tab.locator("#notes")).to_contain_text("no verdicts")


def test_jit_code_of_two_processes_is_one_box(show, tmp_path):
    paths = []
    for pid, count in ((7, 20), (8, 80)):
        builder = RecordingBuilder(pid=pid)
        builder.mmap(0x10000, 0x1000, "//anon")
        for _ in range(count):
            builder.sample(0x10004, period=10**6)
        (tmp_path / "tmp").mkdir(exist_ok=True)
        (tmp_path / f"tmp/perf-{pid}.map").write_text("10000 10 JS:*render /app/a.js:1:1\n")
        paths.append(builder.write(tmp_path, f"{pid}.data"))
    run_offperf("diff", "--symfs", tmp_path, "--html", *paths, tmp_path / "diff.html")
    tab = show(tmp_path / "diff.html")

    choose(tab, "JS:*render /app/a.js:1:1")

    expect(tab.locator("#status")).to_contain_text("Before 20 ms, 20 samples · After 80 ms")
