"""For one query, every view gives the stacks that a plain model gives, whatever the batch size and thread count."""

import asyncio
import json
import re
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

import offperf
from offperf.analysis.report.build import build_report
from offperf.analysis.report.options import ReportOptions
from offperf.api.keywords import query_of
from offperf.tui.app import report_browser
from support import firefox_profiles
from support.browser import chromium
from support.command import run_offperf
from support.named_stacks import NamedStacks
from support.naming import load
from support.paths import SYMBOL_FLAGS, recording
from support.perfetto_traces import Trace
from support.programs import run_tool

FUNCTIONS = ["Fa", "Fb", "Fc", "Fd", "Fe"]
TIDS = [7, 8]

patterns = st.lists(st.sampled_from(FUNCTIONS), min_size=1, max_size=2).map(lambda names: f"^({'|'.join(names)})$")
queries = st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(["focus", "without", "hide_frames", "only_frames", "root_at"], patterns),
        "fold_recursion": st.just(True),
        "max_stack": st.integers(1, 4),
    },
)
stacks = st.lists(st.sampled_from(FUNCTIONS), min_size=1, max_size=6) | st.just(FUNCTIONS[:2] * 100 + FUNCTIONS[3:])


class Case(NamedTuple):
    samples: list
    query: dict
    batch_size: int
    threads: int

    @property
    def flags(self):
        words = [(f"--{name.replace('_', '-')}", value) for name, value in self.query.items()]
        return [word for pair in words for word in pair if word is not True]


cases = st.builds(
    Case,
    st.lists(st.tuples(stacks, st.integers(1, 1000), st.sampled_from(TIDS)), min_size=1, max_size=30),
    queries,
    st.sampled_from([1, 2, 7, 65536]),
    st.sampled_from([1, 2, 5]),
)


def modelled(stack, query):
    """Outermost first; None if the sample is dropped."""

    def matches(option):
        return [bool(re.search(query[option], name)) for name in stack]

    if ("focus" in query and not any(matches("focus"))) or ("without" in query and any(matches("without"))):
        return None
    for option, keeps in (("hide_frames", False), ("only_frames", True)):
        if option in query:
            stack = [name for name, match in zip(stack, matches(option), strict=True) if match == keeps]
    if "root_at" in query and any(matches("root_at")):
        stack = stack[matches("root_at").index(True) :]
    if "fold_recursion" in query:
        folded = []
        for name in stack:
            folded = [*folded[: folded.index(name) if name in folded else None], name]
        stack = folded
    return tuple(stack[-query.get("max_stack", 0) :]) or ("[hidden]",)


def summed(pairs):
    sums = Counter()
    for key, period in pairs:
        sums[tuple(key)] += period
    return sums


def true_stacks(case):
    return summed((kept, period) for stack, period, _ in case.samples if (kept := modelled(stack, case.query)))


def own_and_total(weights):
    """Of each function."""
    return {
        name: (
            sum(period for stack, period in weights.items() if stack[-1] == name),
            sum(period for stack, period in weights.items() if name in stack),
        )
        for name in set().union(*weights)
    }


def as_percentages(weights):
    whole = weights.total()
    return {
        name: pytest.approx((100 * own / whole, 100 * total / whole), abs=0.0051)
        for name, (own, total) in own_and_total(weights).items()
    }


@contextmanager
def recorded(case):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("offperf.model.batch.BATCH_SAMPLES", case.batch_size)
        patch.setenv("OFFPERF_THREADS", str(case.threads))
        app = NamedStacks(folder=Path(folder))
        for time_ns, (stack, period, tid) in enumerate(case.samples, 1):
            app.add(*stack, period=period, time_ns=time_ns * 1000, tid=tid)
        yield app.save()


def folded_stacks(text):
    return summed((path.split(";")[1:], int(period)) for path, period in map(str.split, text.splitlines()))


def speedscope_stacks(document):
    names = [frame["name"] for frame in document["shared"]["frames"]]
    return summed(
        (map(names.__getitem__, stack), weight)
        for track in document["profiles"]
        for stack, weight in zip(track["samples"], track["weights"], strict=True)
    )


def firefox_stacks(document):
    return summed(
        ([name for name, _ in stack[::-1]], round(milliseconds * 1e6))
        for thread in document["threads"]
        for milliseconds, stack in firefox_profiles.stacks(thread)
    )


def svg_boxes(text):
    """How many boxes have each name and period, the threads' aside."""
    titles = (title.text for title in ElementTree.fromstring(text).findall("{*}g/{*}title"))
    boxes = (re.match(r"(\S+) \((.*)\)\n.*%: ([\d,]+) ns", title).groups() for title in titles)
    return Counter((name, int(period.replace(",", ""))) for name, place, period in boxes if place != "thread")


def true_boxes(case):
    """The two threads differ in name, so each has boxes of its own. Those under a quarter of a pixel are not drawn."""
    kept = [(tid, stack, period) for whole, period, tid in case.samples if (stack := modelled(whole, case.query))]
    starts = summed(((tid, *stack[: end + 1]), period) for tid, stack, period in kept for end in range(len(stack)))
    narrowest = true_stacks(case).total() * 0.25 / 1176
    return Counter((start[-1], period) for start, period in starts.items() if period >= narrowest)


def pprof_stacks(path):
    traces = re.split(r"-+\+-+\n", run_tool("go", "tool", "pprof", "-traces", "-unit=ns", path))[1:-1]
    found = (re.search(r"(\d+)ns +(.*)", trace, re.DOTALL).groups() for trace in traces)
    return summed((names.split()[::-1], int(period)) for period, names in found)


def report_figures(rows):
    return {row.symbol: (row.period, row.children_period) for row in rows}


@given(cases.filter(true_stacks))
def test_commands_exports_python_and_merge_agree(case):
    truth = true_stacks(case)
    with recorded(case) as path:
        options = ["-i", path, "--symfs", path.parent, *case.flags]
        profile = offperf.open(path, symfs=path.parent)

        report = run_offperf("report", "--stdio", "-q", "-g", "none", "-s", "sym", *options).lines
        shown = {name: (float(own[:-1]), float(total[:-1])) for total, own, _, name in map(str.split, report)}
        assert shown == as_percentages(truth)
        assert report_figures(profile.report("symbol", **case.query)) == own_and_total(truth)

        printed = map(json.loads, run_offperf("script", "--json", "--max-stack", 1000, *options).lines)
        assert summed(([frame["symbol"] for frame in one["stack"][::-1]], one["period"]) for one in printed) == truth
        iterated = profile.script(**case.query)
        assert summed(([frame.symbol for frame in one.stack[::-1]], one.period) for one in iterated) == truth

        assert folded_stacks(run_offperf("export", "--format", "folded", *options).stdout) == truth
        assert speedscope_stacks(json.loads(run_offperf("export", "--format", "speedscope", *options).stdout)) == truth
        assert firefox_stacks(json.loads(run_offperf("export", "--format", "firefox", *options).stdout)) == truth
        assert summed((one.stack[::-1], one.period) for one in Trace(path.parent, *options).samples) == truth
        assert svg_boxes(run_offperf("export", "--format", "svg", *options).stdout) == true_boxes(case)
        run_offperf("export", "-o", path.parent / "a.parquet", *options)
        for table in (pyarrow.parquet.read_table(path.parent / "a.parquet"), profile.to_arrow(**case.query)):
            assert summed((row["stack"][::-1], row["period"]) for row in table.to_pylist()) == truth

        path.with_name("copy.data").write_bytes(path.read_bytes())
        merged = offperf.merge([path, path.with_name("copy.data")], symfs=path.parent)
        assert report_figures(merged.report("symbol", **case.query)) == own_and_total(truth + truth)
        merged.export(path.parent / "a.folded", **case.query)
        assert folded_stacks((path.parent / "a.folded").read_text()) == truth + truth


@settings(max_examples=15)
@given(cases.filter(true_stacks))
def test_pprof_agrees(case):
    with recorded(case) as path:
        run_offperf("export", "-i", path, "--symfs", path.parent, *case.flags, "-o", path.parent / "a.pb.gz")

        assert pprof_stacks(path.parent / "a.pb.gz") == true_stacks(case)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_reading_kernel_symbols_during_the_pass_changes_nothing(monkeypatch, threads):
    command = ("report", "--stdio", "-i", recording("before"), *SYMBOL_FLAGS)
    expected = run_offperf(*command)
    monkeypatch.setenv("OFFPERF_THREADS", threads)
    monkeypatch.setattr("offperf.query.samples._MANY_SAMPLES", 1)

    assert "[k] entry_SYSCALL_64" in expected.stdout
    assert run_offperf(*command) == expected


@settings(max_examples=8)
@given(cases.filter(true_stacks))
def test_the_terminal_browser_agrees(case):
    async def screen_of(app):
        async with app.run_test(size=(130, 24)) as pilot:
            await app.workers.wait_for_complete()
            await pilot.pause()
            return "\n".join(app.screen.lines.render_line(y).text for y in range(app.screen.lines.size.height))

    with recorded(case) as path:
        profile = load(path, symfs=path.parent)
        report = build_report(profile, ReportOptions(sort="symbol", query=query_of(case.query)))
        screen = asyncio.run(screen_of(report_browser(profile, report)))

    rows = re.findall(r"([\d.]+)%.*?([\d.]+)%.*\[\.\] (\S+)", screen)
    assert {name: (float(own), float(total)) for total, own, name in rows} == as_percentages(true_stacks(case))


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield browser.new_page()


@settings(max_examples=8)
@given(case=cases.filter(true_stacks))
def test_the_page_agrees(tab, case):
    with recorded(case) as path:
        run_offperf("export", "-i", path, "--symfs", path.parent, *case.flags, "-o", path.parent / "a.html")
        tab.goto((path.parent / "a.html").as_uri())
        rows = tab.locator("#functions tbody tr")
        expect(rows.first).to_be_visible()
        cells = rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")

    shown = {name: (float(own[:-1]), float(total[:-1])) for own, total, _, name, *_ in cells}
    assert shown == as_percentages(true_stacks(case))
