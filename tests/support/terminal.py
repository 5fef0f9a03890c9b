"""Drives the terminal browser by its keys, and reads the screen."""

import asyncio
import re

from offperf.analysis.report.build import build_report
from offperf.analysis.report.options import ReportOptions
from offperf.perfdata.attr import SampleField
from offperf.tui.app import report_browser
from offperf.tui.widgets import Bar
from support.builder import MARK_USER, RecordingBuilder
from support.naming import load
from support.paths import KALLSYMS, SYMFS

CODE = 0x10000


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


def forged(directory, names, stacks, rec=None):
    """`stacks` has the period, thread name and function numbers, innermost first, of each sample."""
    rec = rec or RecordingBuilder(fields=SampleField.CALLCHAIN)
    rec.mmap(CODE, 1 << 24, "//anon")
    (directory / "tmp").mkdir()
    lines = (f"{CODE + 16 * number:x} 10 {name}\n" for number, name in enumerate(names))
    (directory / "tmp/perf-7.map").write_bytes("".join(lines).encode("utf-8", "surrogateescape"))
    tids = {comm: 7 + number for number, comm in enumerate(dict.fromkeys(comm for _, comm, _ in stacks))}
    for comm, tid in tids.items():
        rec.comm(comm, tid=tid)
    for period, comm, functions in stacks:
        chain = [CODE + 16 * number + 4 for number in functions]
        rec.sample(chain[0], period=period, tid=tids[comm], chain=[MARK_USER, *chain])
    return rec.write(directory)
