"""Derived events, thread states and waits in the page."""

import pytest
from playwright.sync_api import expect

from offperf.analysis.explore import waiting
from support.page import assert_agrees_with_its_command, at, press, rows_of, totals
from support.schedules import mutex_wait


@pytest.fixture
def page(tmp_path):
    mutex_wait(tmp_path).run("export", "-o", tmp_path / "a.html")
    return tmp_path / "a.html"


def track(tab, name):
    return tab.locator(f"#tracks button[title^={name}] + canvas")


def click_at(tab, name, milliseconds):
    box = track(tab, name).bounding_box()
    tab.mouse.click(box["x"] + box["width"] * milliseconds / 40, box["y"] + box["height"] / 2)


def color_at(canvas, x, y):
    """The position is in fractions of the canvas."""
    read = "(it, [x, y]) => [...it.getContext('2d').getImageData(x * it.width, y * it.height, 1, 1).data].join()"
    return canvas.evaluate(read, [x, y])


def test_derived_events_are_offered_with_units(show, page):
    tab = show(page)
    assert tab.locator("#event option").all_text_contents()[-3:] == ["off-cpu", "wall", "critical-path"]

    tab.select_option("#event", "critical-path")

    assert totals(tab) == {"critical-path": "40 ms", "Running": "23 ms", "Waiting": "17 ms", "Duration": "40 ms"}
    assert ["37.50%", "37.50%", "15 ms", "nanosleep"] in [row[:4] for row in rows_of(tab)]


@pytest.mark.parametrize("event", ["off-cpu", "wall", "critical-path"])
def test_a_range_cuts_stretches_as_report_does(show, page, event):
    assert_agrees_with_its_command(show(page, f"#event={event}&time=0.0125,0.031&hide-frames=^lock$"))


def test_tracks_show_each_threads_state(show, page):
    tab = show(page)

    running, sleeping, runnable, again = (color_at(track(tab, "main"), time / 40, 0.9) for time in (5, 20, 31, 36))

    assert running == again and len({running, sleeping, runnable}) == 3
    assert color_at(track(tab, "holder"), 0.5, 0.9) == sleeping
    assert tab.locator("#state-legend li").all_text_contents() == ["running", "runnable", "sleeping", "disk wait"]


def test_choosing_a_wait_shows_its_stack_and_its_waker(show, page):
    tab = show(page)

    click_at(tab, "main", 20)
    tab.reload()

    expect(tab.locator("#wait-title")).to_have_text("Sleeping for 20 ms, from 0.010000 s")
    assert tab.locator("#sleeper .link").all_text_contents() == ["lock", "book", "main"]
    expect(tab.locator("#waker h3")).to_have_text("Woken by holder (8) in")
    assert tab.locator("#waker .link").all_text_contents() == ["unlock", "audit", "thread"]

    press(tab, "Shorter")
    expect(tab.locator("#waker h3")).to_contain_text("Woken by a timer or an interrupt")
    press(tab, "Select its time")
    assert totals(tab)["Selected"] == "19 ms"


def test_flame_graph_tells_waiting_from_running(show, page):
    tab = show(page, "#event=wall&tid=7")
    canvas = tab.locator("#flame canvas")

    waiting_box, *running_boxes = (color_at(canvas, x, 3.5 / 5) for x in (0.45, 0.7, 0.95))

    assert len(set(running_boxes)) == 1 and waiting_box not in running_boxes
    canvas.hover(**at(tab, 2, 0.5))
    expect(tab.locator("#tooltip")).to_contain_text("Running18 msRunnable2 msSleeping20 ms")


def test_very_many_stretches_keep_their_sums_and_the_longest_waits(show, tmp_path, monkeypatch):
    monkeypatch.setattr(waiting, "MOST_STRETCHES", 2)
    monkeypatch.setattr(waiting, "TIME_SLICES", 4)
    mutex_wait(tmp_path).run("export", "--event", "wall", "-o", tmp_path / "a.html")
    tab = show(tmp_path / "a.html")

    press(tab, "Show the longest wait")

    assert_agrees_with_its_command(tab)
    expect(tab.locator("#wait-title")).to_contain_text("20 ms")
    expect(tab.locator("#state-note")).to_have_text("Only the longest stretches are drawn")
