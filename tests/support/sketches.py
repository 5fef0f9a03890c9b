"""Recordings drawn as stacks of function names, and the reports on them."""

import offperf
from offperf.perfdata.attr import SampleField
from support.builder import MARK_USER, RecordingBuilder
from support.command import run_offperf
from support.paths import SYMBOL_FLAGS, recording

_BASE = 0x10000
_FUNCTION_SIZE = 0x100


class Sketch(RecordingBuilder):
    """The functions are JIT code of process 7, named by a map in `directory`."""

    def __init__(self, directory, *, fields=SampleField.CALLCHAIN, **options):
        super().__init__(fields=fields, **options)
        self.directory = directory
        self._functions = {}
        self.comm("app")
        self.mmap(_BASE, 1 << 24, "//anon")

    def address(self, function):
        """A number is an address already."""
        if isinstance(function, int):
            return function
        return self._functions.setdefault(function, _BASE + _FUNCTION_SIZE * len(self._functions)) + 8

    def stack(self, functions, period=1, time_ns=1, **values):
        """`functions` go from the outermost to the sampled one, as a list or separated by blanks."""
        chain = [self.address(name) for name in (functions.split() if isinstance(functions, str) else functions)][::-1]
        self.sample(chain[0], time_ns, period=period, chain=[MARK_USER, *chain], **values)
        return self

    def save(self):
        (self.directory / "tmp").mkdir(exist_ok=True)
        lines = (f"{start:x} {_FUNCTION_SIZE:x} {name}\n" for name, start in self._functions.items())
        (self.directory / "tmp" / f"perf-{self.pid}.map").write_text("".join(lines), encoding="utf-8")
        return self.write(self.directory)

    def open(self):
        return offperf.open(self.save(), symfs=self.directory)

    def report(self, *flags, status=0):
        return run_offperf("report", "--stdio", "-i", self.save(), "--symfs", self.directory, *flags, status=status)

    def rows(self, *flags):
        return self.report("-q", *flags).lines


def report_on(name, *flags, status=0):
    """For one of the real recordings."""
    return run_offperf("report", "--stdio", "-i", recording(name), *SYMBOL_FLAGS, *flags, status=status)
