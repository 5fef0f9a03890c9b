"""Recordings of a made-up program, written as stacks of names."""

import offperf
from offperf.perfdata.attr import SampleField
from support.builder import BASIC, MARK_USER, EventSpec, RecordingBuilder
from support.command import run_offperf
from support.elf_writer import ElfWriter
from support.naming import BASE, ID_A

MARKUP = '</script><img src=x onerror="document.title=`broken`">'
CLOCK = EventSpec("cpu-clock", BASIC | SampleField.CALLCHAIN)
FAULTS = EventSpec("page-faults", BASIC | SampleField.CALLCHAIN, config=2)

_JIT_BASE = 0x10000
_FUNCTION_SIZE = 0x10


class NamedStacks:
    """The functions are those of /bin/app in process 7 or, with `jit`, that process's JIT code.

    `folder` is where `save`, `open` and `report` put the files. `builder` takes any other record.
    """

    def __init__(self, events=None, *, folder=None, jit=False, fields=SampleField.CALLCHAIN, **options):
        self.builder = RecordingBuilder(events=events and list(events), fields=fields, **options)
        self.builder.comm("app")
        if jit:
            self.builder.mmap(_JIT_BASE, 1 << 24, "//anon")
        else:
            self.builder.mmap(BASE, 1 << 20, "/bin/app", build_id=ID_A)
        self.folder, self._is_jit = folder, jit
        self._offsets = {}
        self._time_ns = 0

    def address(self, name):
        """One inside the function. A number is an address already."""
        if isinstance(name, int):
            return name
        offset = self._offsets.setdefault(name, 0x1000 + _FUNCTION_SIZE * len(self._offsets))
        return (_JIT_BASE if self._is_jit else BASE) + offset + 4

    def add(self, *names, count=1, **fields):
        """The outermost name comes first. Unless `time_ns` is given, the samples are a millisecond apart."""
        chain = [self.address(name) for name in names[::-1]]
        for _ in range(count):
            self._time_ns += 1_000_000
            self.builder.sample(chain[0], **{"time_ns": self._time_ns, "chain": [MARK_USER, *chain]} | fields)
        return self

    def write(self, directory, name="perf.data"):
        """Gives the options that read it."""
        symfs = directory / f"{name}.symfs"
        self._write_names(symfs)
        return "-i", self.builder.write(directory, name), "--symfs", symfs

    def save(self):
        """Gives the recording's path. `folder` is its symfs."""
        self._write_names(self.folder)
        return self.builder.write(self.folder)

    def open(self):
        return offperf.open(self.save(), symfs=self.folder)

    def report(self, *flags, status=0):
        return run_offperf("report", "--stdio", "-i", self.save(), "--symfs", self.folder, *flags, status=status)

    def rows(self, *flags):
        return self.report("-q", *flags).lines

    def _write_names(self, symfs):
        if self._is_jit:
            lines = (f"{_JIT_BASE + offset:x} {_FUNCTION_SIZE:x} {name}\n" for name, offset in self._offsets.items())
            (symfs / "tmp").mkdir(parents=True, exist_ok=True)
            (symfs / f"tmp/perf-{self.builder.pid}.map").write_bytes("".join(lines).encode("utf-8", "surrogateescape"))
        else:
            elf = ElfWriter(ID_A)
            elf.text()
            for name, offset in self._offsets.items():
                elf.symbol(name, offset)
            elf.write(symfs / "bin/app")


def unequal_periods(events=(CLOCK,)):
    """`often` has 9 samples of period 1, and `once` has one of 91."""
    return NamedStacks(events).add("main", "often", count=9).add("main", "once", period=91)
