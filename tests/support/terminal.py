"""Drives the terminal browser by its keys, and reads the screen."""

import asyncio
import re

from offperf.analysis.report.build import build_report
from offperf.analysis.report.options import ReportOptions
from offperf.tui.app import report_browser
from offperf.tui.widgets import Bar
from support.named_stacks import NamedStacks
from support.naming import load
from support.paths import KALLSYMS, SYMFS


class View:
    def __init__(self, app):
        screen = app.screen
        self.is_open = not app._exit
        if not hasattr(screen, "lines"):
            return
        self.raw = [screen.lines.render_line(y).text for y in range(screen.lines.size.height)]
        self.lines = [plain(text) for text in self.raw if text.strip()]
        self.selected = plain(screen.lines.render_line(screen.lines.cursor - screen.lines.scroll_offset.y).text)
        self.title, self.header, self.status, self.keys = (plain(bar.render_line(0).text) for bar in screen.query(Bar))


def plain(text):
    return " ".join(re.sub("[━╸]", "", text).split())


def drive(app, *steps, size=(130, 24)):
    """A step is keys separated by spaces, or a click. Returns the screen at the start and after each."""

    async def run():
        async with app.run_test(size=size) as pilot:
            await pilot.pause()
            views = [View(app)]
            for step in steps:
                for key in step.split() if isinstance(step, str) else [step]:
                    await (pilot.press(key) if isinstance(key, str) else pilot.click(*key))
                    await app.workers.wait_for_complete()
                await pilot.pause()
                views.append(View(app))
            return views

    return asyncio.run(run())


def browser(path, **options):
    profile = load(path, symfs=path.parent) if path.name == "perf.data" else load(path, symfs=SYMFS, kallsyms=KALLSYMS)
    return report_browser(profile, build_report(profile, ReportOptions(**options)))


def web_and_db(folder, first="hash", second="parse"):
    """A recording of two threads, in which `first` has 65% and `second` 30%."""
    app = NamedStacks(folder=folder, jit=True)
    app.builder.comm("web", tid=7)
    app.builder.comm("db", tid=8)
    app.add("main", "serve", first, period=50).add("main", "serve", second, period=30)
    return app.add("main", first, period=15, tid=8).add("main", period=5, tid=8).save()
