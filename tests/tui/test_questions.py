"""Transforms and derived events in the terminal browser, and keys while it works."""

import asyncio
import threading

import pytest

from offperf.analysis.report.build import build_report
from offperf.analysis.report.options import GraphOptions, GraphStyle, ReportOptions
from offperf.tui import report_screen
from offperf.tui.app import report_browser
from offperf.tui.outline import Outline
from support.command import run_offperf
from support.naming import load
from support.paths import SYMBOL_FLAGS, recording
from support.schedules import mutex_wait
from support.terminal import View, browser, drive, web_and_db


@pytest.fixture
def small(tmp_path):
    return web_and_db(tmp_path, "hash<int>", "hash<long>")


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ("M", ["--my-code"]),
        ("R S", ["--fold-recursion", "--short-names"]),
        ("/ c l o s e _ d enter f escape", ["--focus", "^close_day$"]),
        ("/ c l o s e _ d enter w escape", ["--without", "^close_day$"]),
        ("/ c l o s e _ d enter r escape", ["--root-at", "^close_day$"]),
        ("/ f i n d _ a enter x escape M", ["--hide-frames", "^find_account$", "--my-code"]),
        (": o n l y space l e d g e r enter", ["--only-frames", "ledger"]),
    ],
)
def test_transforms_give_the_rows_of_the_text_report(keys, options):
    text = run_offperf("report", "-i", recording("fp"), *SYMBOL_FLAGS, "-g", "none", "-q", *options).lines

    _, view = drive(browser(recording("fp"), graph=GraphOptions(GraphStyle.NONE)), f"{keys} home", size=(600, 24))

    assert view.lines[:15] == text[:15]
    assert options[0][2:6] in view.title.replace(" ", "-")


def test_a_short_name_stands_for_all_its_functions_and_escape_takes_a_pattern_back(small):
    _, short, hidden, back = drive(browser(small, sort="sym", children=False), "S", "x", "escape")

    assert hidden.lines == ["80.00% ▸ [.] serve", "20.00% ▸ [.] main"]
    assert back.lines == short.lines


@pytest.mark.parametrize(
    ("typed", "cause"), [("z space a", "Type one of focus"), ("f space (", "no regular expression")]
)
def test_a_wrong_transform_is_explained(small, typed, cause):
    start, refused = drive(browser(small), f": {typed} enter")

    assert cause in refused.status and refused.lines == start.lines


@pytest.mark.parametrize(("key", "owner", "work"), [("t", report_screen, "build_report"), ("enter", Outline, "unfold")])
def test_keys_work_while_the_profile_is_analysed(small, monkeypatch, key, owner, work):
    may_go_on, real = threading.Event(), getattr(owner, work)
    monkeypatch.setattr(owner, work, lambda *args, **options: may_go_on.wait(60) and real(*args, **options))
    app = browser(small)

    async def run():
        async with app.run_test(size=(130, 24)) as pilot:
            await pilot.pause()
            start = View(app)
            await pilot.press(key, "down", "?", "q")
            await pilot.pause()
            meanwhile = View(app)
            may_go_on.set()
            await app.workers.wait_for_complete()
            await pilot.pause()
            return start, meanwhile, View(app)

    start, meanwhile, done = asyncio.run(run())

    assert (meanwhile.status, meanwhile.lines, meanwhile.selected) == ("Working…", start.lines, start.lines[1])
    assert done.lines != start.lines and done.selected == meanwhile.selected


def test_tab_goes_on_to_the_derived_events_and_round_again(tmp_path):
    profile = load(mutex_wait(tmp_path).save(), symfs=tmp_path)
    app = report_browser(profile, build_report(profile, ReportOptions(sort="sym", children=False)))

    first, path, wall, waits, again = drive(app, "shift+tab", "shift+tab", "shift+tab", "tab tab tab")

    assert path.title.endswith("critical-path · 40.0 ms") and "wall" in wall.title and "off-cpu" in waits.title
    assert path.selected.endswith("nanosleep") and "15.0 ms of its own" in path.status
    assert (again.title, again.lines) == (first.title, first.lines)
