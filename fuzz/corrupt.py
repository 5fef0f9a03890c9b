"""Runs offperf on seeded corruptions and truncations of recordings and of their binaries. See docs/fuzzing.md."""

import argparse
import contextlib
import gc
import importlib
import os
import pkgutil
import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple, NoReturn

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.pop("DEBUGINFOD_URLS", None)

import numpy as np

from offperf.cli.main import EXIT_FAILED, EXIT_USAGE, main
from offperf.cli.merge import EXIT_INCOMPLETE
from offperf.export.formats import FORMATS
from offperf.model.errors import OffperfError
from offperf.objfile.elf import ELF_MAGIC, ElfFile
from offperf.objfile.files import map_file, uncompressed
from offperf.query.query import Query
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.load import load_profile

MEMORY_CAP = 4 << 30
SECONDS_CAP = 20
RUNS = (
    "report --stdio --inline",
    "report --stdio --header -I -g none -s comm,dso,sym,srcline",
    "report --stdio --my-code --hierarchy",
    "report --stdio --branch-history",
    "report --stdio --total-cycles",
    "report --stdio --latency",
    "report --stdio --event wall -s sym,state,waker",
    "report --stdio --event critical-path",
    "report --stdio --itrace=i10usg --event instructions",
    "script --show-mmap-events --show-task-events --show-switch-events --show-text-poke-events",
    "script --inline -F +srcline,+symoff",
    "script -F ip,brstackdisasm",
    "script --itrace=bepwx -F +flags,+addr",
    "script --itrace=M -F +addr,+weight,+data_src",
    "annotate --stdio --percent-limit 5",
    "diff",
    "doctor",
    "sched latency",
    "sched timehist -wMnS",
    "spans --histogram --slowest 3",
    "trace -s --errno-summary",
    "lock contention -v",
    "mem report --stdio",
    "c2c report --stdio --show-all",
    "pack -o {output}",
    "merge --stdio -j 1",
    "merge --format pprof -j 1 -o {output}",
    *(f"export --format {name} -o {{output}}" for name in FORMATS),
    "evlist -v",
    "buildid-list -H",
)
"""Seeds take these in turn."""
_WITHOUT_SYMBOLS = ("sched latency", "trace", "evlist", "buildid-list")
_EXIT_TRACEBACK = 99
_AWKWARD_NUMBERS = (0, 1, 7, 0x80, 0xFFFF, 1 << 31, (1 << 32) - 1, 1 << 40, 1 << 63, (1 << 64) - 1)


class Box(NamedTuple):
    """The symbol files of a recording. `kallsyms` need not exist."""

    symfs: Path
    kallsyms: Path

    @classmethod
    def beside(cls, recording: Path, otherwise: Path) -> "Box":
        """`otherwise` is a folder that holds no binaries."""
        symfs = recording.parent / "symfs"
        return cls(symfs if symfs.is_dir() else otherwise, recording.parent / "kallsyms")

    @property
    def options(self) -> SymbolOptions:
        return SymbolOptions(symfs=str(self.symfs), kallsyms=str(self.kallsyms) if self.kallsyms.exists() else None)

    @property
    def flags(self) -> list[str]:
        return ["--symfs", str(self.symfs), *(["--kallsyms", str(self.kallsyms)] if self.kallsyms.exists() else [])]


def damaged(original: bytes, parts: list[range], chance: random.Random) -> bytes:
    """Cut short, or changed in a few places within one of `parts`."""
    if chance.random() < 0.2:
        return original[: chance.randrange(len(original))]
    data, part = bytearray(original), chance.choice([part for part in parts if part])
    for _ in range(chance.choice((1, 2, 8, 50))):
        at, size = chance.choice(part), chance.choice((1, 2, 4, 8))
        if chance.random() < 0.5:
            patch = chance.randbytes(chance.choice((1, 1, 1, 64)))
        else:
            at -= at % size
            patch = chance.choice(_AWKWARD_NUMBERS).to_bytes(8, "little")[:size]
        data[at : at + len(patch)] = patch
    return bytes(data[: len(original)])


def damage_file(path: Path, chance: random.Random) -> None:
    """Headers and tables are small, so each part of a file is as likely to be hit as any other."""
    data = bytes(uncompressed(map_file(str(path)), str(path)))
    whole = range(len(data))
    parts = [whole, whole, whole[:512], whole[:4096], whole[-4096:]]
    if data.startswith(ELF_MAGIC):
        parts += [whole[section.offset :][: section.size] for section in ElfFile(data, str(path)).sections]
    path.unlink()
    path.write_bytes(damaged(data, parts, chance))


@cache
def binaries_used(recording: Path, box: Box) -> list[Path]:
    """Counted from the box's symfs."""
    try:
        profile = Query().samples_of(load_profile(str(recording), box.options))
        sampled = [batch.location for batch in profile.batches(stacks=True)]
        locations = np.concatenate([*sampled, profile.stacks.frame])
        profile.symbols.frames_of(locations, inline=True, lines=True)
    except OffperfError:
        return []
    paths = {Path(used.place.shown) for used in profile.symbols.locator.used_files()}
    return sorted(path.relative_to(box.symfs) for path in paths if path.is_relative_to(box.symfs))


def command_line(run: str, original: Path, recording: Path, box: Box, scratch: Path) -> list[str]:
    words = [word.format(output=scratch / "output") for word in run.split()]
    inputs = [str(original), str(recording)] if words[0] in ("diff", "merge") else ["-i", str(recording)]
    return [*words, *([] if run.startswith(_WITHOUT_SYMBOLS) else box.flags), *inputs]


@cache
def suits(run: str, recording: Path) -> bool:
    """Damage tests nothing if the command refuses the whole recording too, as c2c does one without memory samples."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        arguments = command_line(run, recording, recording, Box.beside(recording, scratch), scratch)
        return outcome_of(arguments, scratch / "stderr") != "refused"


def prepare(seed: int, recordings: list[Path], scratch: Path) -> list[str] | None:
    """Writes the damaged copy, and returns the command line that reads it. None if no recording suits the command."""
    chance, run = random.Random(seed), RUNS[seed % len(RUNS)]
    original = next((one for one in chance.sample(recordings, len(recordings)) if suits(run, one)), None)
    if original is None:
        return None
    recording, box = original, Box.beside(original, scratch)
    may_damage_a_binary = box.symfs != scratch and not run.startswith(_WITHOUT_SYMBOLS)
    if may_damage_a_binary and chance.random() < 0.4 and (binaries := binaries_used(recording, box)):
        for binary in binaries:
            (scratch / "symfs" / binary).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(box.symfs / binary, scratch / "symfs" / binary)
        box = box._replace(symfs=scratch / "symfs")
        damage_file(box.symfs / chance.choice(binaries), chance)
    if box.symfs != scratch / "symfs":
        recording = scratch / original.name
        (shutil.copytree if original.is_dir() else shutil.copyfile)(original, recording)
        files = sorted(path for path in [recording, *recording.rglob("*")] if path.is_file() and path.stat().st_size)
        damage_file(chance.choice(files), chance)
    return command_line(run, original, recording, box, scratch)


def run_capped(arguments: list[str], log: Path) -> NoReturn:
    """In a forked process, which has the imports done already."""
    status = _EXIT_TRACEBACK
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), sys.stderr.fileno())
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        signal.alarm(SECONDS_CAP)
        warnings.simplefilter("error", RuntimeWarning)
        status = main(arguments)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)


def outcome_of(arguments: list[str], log: Path) -> str:
    sys.stdout.flush()
    if not (pid := os.fork()):
        run_capped(arguments, log)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status in (EXIT_FAILED, EXIT_USAGE, EXIT_INCOMPLETE):
        return "out of memory" if b"out of memory" in log.read_bytes() else "refused"
    return {0: "analysed", _EXIT_TRACEBACK: "traceback", -signal.SIGALRM: "hang"}.get(status, "crash")


def import_ahead() -> None:
    """Once here, rather than in each forked process."""
    for layer in ("perfdata", "objfile", "arch", "resolve", "sources", "query", "analysis", "text", "cli"):
        for module in pkgutil.walk_packages(importlib.import_module(f"offperf.{layer}").__path__, f"offperf.{layer}."):
            with contextlib.suppress(ImportError):  # An extra that is not installed.
                importlib.import_module(module.name)
    gc.freeze()


def run() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="searched for *.data, with symfs and kallsyms beside it")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    recordings = sorted(path for folder in options.folders for path in folder.resolve().rglob("*.data"))
    if not recordings:
        parser.error("the folders hold no *.data")
    import_ahead()
    outcomes = Counter[str]()
    for seed in range(options.first_seed, options.first_seed + options.count):
        scratch = Path(tempfile.mkdtemp(prefix=f"offperf-corrupt-{seed}-"))
        if (arguments := prepare(seed, recordings, scratch)) is None:
            print(f"seed {seed}: no recording suits {RUNS[seed % len(RUNS)]}")
            outcomes["skipped"] += 1
            scratch.rmdir()
            continue
        outcome = outcome_of(arguments, scratch / "stderr")
        outcomes[outcome] += 1
        if outcome in ("analysed", "refused"):
            shutil.rmtree(scratch)
        else:
            print(f"seed {seed}: {outcome}: offperf {' '.join(arguments)}")
            print((scratch / "stderr").read_text(errors="replace")[-1500:])
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return int(bool(outcomes.keys() - {"analysed", "refused", "skipped"}))


if __name__ == "__main__":
    sys.exit(run())
