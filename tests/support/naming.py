"""What the samples of a recording resolve to."""

from offperf.model.diagnostics import Cause
from offperf.query.query import Query
from offperf.query.samples import every_sample
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.load import load_profile
from support.builder import RecordingBuilder
from support.command import run_offperf

BASE = 0x7F0000000000
ID_A, ID_B = b"\xaa" * 20, b"\xbb" * 20


def load(recording, cache=None, **options):
    texts = {name: str(value) for name, value in options.items() if hasattr(value, "parent")}
    if "symbols_dirs" in options:
        texts["symbols_dirs"] = tuple(map(str, options["symbols_dirs"]))
    profile = load_profile(str(recording), SymbolOptions(**options | texts), cache=cache)
    profile.read_to_end()
    return profile


def sampled_locations(profile):
    return every_sample(profile, Query(), stacks=False).location


def names_in(profile):
    """`name+0xOFFSET` for each sample, or the Cause for its having none."""
    symbols, ids = profile.symbols, sampled_locations(profile)
    rows = zip(
        *(column(ids).tolist() for column in (symbols.function_of, symbols.elf_vaddr_of, symbols.cause_of)), strict=True
    )
    return [
        Cause(cause)
        if cause
        else f"{symbols.functions[function].name}+{address - symbols.functions[function].start:#x}"
        for function, address, cause in rows
    ]


def names(recording, **options):
    return names_in(load(recording, **options))


def names_from_pack(recording, *flags):
    """A pack is read without any of this machine's files."""
    run_offperf("pack", "-i", recording, "-o", recording.with_name("pack.tar"), *flags)
    return names(recording.with_name("pack.tar"))


def warnings_in(profile):
    return {found.kind: str(found) for found in profile.diagnostics if found.warn}


def sampled(directory, offsets=(0x1004,), path="/lib/x.so", build_id=None, arch="x86_64"):
    """A recording with one sample at each file offset of one binary."""
    rec = RecordingBuilder(arch=arch)
    rec.mmap(BASE, 1 << 30, path, build_id=build_id)
    for offset in offsets:
        rec.sample(BASE + offset)
    return rec.write(directory)
