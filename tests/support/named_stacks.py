"""Recordings of a made-up program, written as stacks of names."""

from offperf.perfdata.attr import SampleField
from support.builder import BASIC, MARK_USER, EventSpec, RecordingBuilder
from support.elf_writer import ElfWriter
from support.naming import BASE, ID_A

MARKUP = '</script><img src=x onerror="document.title=`broken`">'
CLOCK = EventSpec("cpu-clock", BASIC | SampleField.CALLCHAIN)
FAULTS = EventSpec("page-faults", BASIC | SampleField.CALLCHAIN, config=2)


class NamedStacks:
    def __init__(self, events=(CLOCK,)):
        self.builder = RecordingBuilder(events=list(events))
        self.builder.comm("app")
        self.builder.mmap(BASE, 1 << 20, "/bin/app", build_id=ID_A)
        self._starts = {}
        self._time_ns = 0

    def add(self, *names, count=1, **fields):
        """The outermost name comes first."""
        chain = [BASE + self._starts.setdefault(name, 0x1000 + 0x10 * len(self._starts)) + 4 for name in names[::-1]]
        for _ in range(count):
            self._time_ns += 1_000_000
            self.builder.sample(chain[0], self._time_ns, **{"chain": [MARK_USER, *chain]} | fields)
        return self

    def write(self, directory, name="perf.data"):
        """Gives the options that read it."""
        elf = ElfWriter(ID_A)
        elf.text()
        for symbol, start in self._starts.items():
            elf.symbol(symbol, start)
        elf.write(directory / f"{name}.symfs/bin/app")
        return "-i", self.builder.write(directory, name), "--symfs", directory / f"{name}.symfs"


def unequal_periods(events=(CLOCK,)):
    """`often` has 9 samples of period 1, and `once` has one of 91."""
    return NamedStacks(events).add("main", "often", count=9).add("main", "once", period=91)
