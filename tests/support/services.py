"""Recordings of a made-up program whose functions have the costs that a test asks for."""

from offperf.perfdata.attr import SampleField
from offperf.perfdata.features import Feature
from support.builder import MARK_USER, RecordingBuilder
from support.elf_writer import ElfWriter

FUNCTIONS = ("main", "parse", "render", "store", "walk")

_BASE = 0x400000


def install(symfs, *, build=1):
    """Each build has its functions in another order."""
    elf = ElfWriter(bytes([build]) * 20).text()
    for name in FUNCTIONS:
        elf.symbol(name, _offset(name, build), 0x100)
    elf.write(symfs / f"srv/{build}/app")
    return symfs


def _offset(name, build):
    return 0x1000 + (FUNCTIONS.index(name) + build) % len(FUNCTIONS) * 0x100


def record(path, costs, *, period=1000, build=1, host="box", kernel="6.1", stacks=False, events=None):
    """`costs` gives the samples of each stack, written as in `main;parse`, or a list of their periods."""
    rec = RecordingBuilder(fields=SampleField.CALLCHAIN if stacks else 0, events=events)
    rec.features[Feature.HOSTNAME], rec.features[Feature.OS_RELEASE] = rec.string(host), rec.string(kernel)
    rec.comm("app")
    rec.mmap(_BASE, 0x2000, f"/srv/{build}/app", build_id=bytes([build]) * 20)
    for stack, samples in costs.items():
        chain = [_BASE + _offset(name, build) + 8 for name in reversed(stack.split(";"))]
        for each in [period] * samples if isinstance(samples, int) else samples:
            rec.sample(chain[0], period=each, chain=[MARK_USER, *chain])
    path.parent.mkdir(parents=True, exist_ok=True)
    return rec.write(path.parent, path.name)
