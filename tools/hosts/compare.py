"""Checks that the offperf named on the command line gives the same bytes as this one, on the examples."""

import difflib
import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
_SYMBOLS = "--symfs symfs --kallsyms kallsyms"
COMMANDS = (
    f"report --stdio -i before.data {_SYMBOLS} --inline",
    f"report --stdio -i before.data {_SYMBOLS} --no-children -s srcline,sym -g none",
    f"report --stdio -i - {_SYMBOLS} -g folded < before.data",
    "report --stdio -i before.data --symbols-dir symfs --kallsyms kallsyms -s dso,sym -g none",
    "report -i before.data --header-only -I",
    f"script -i before.data {_SYMBOLS} -F comm,tid,time,ip,sym,symoff,dso --show-text-poke-events --show-mmap-events",
    f"script -i before.data {_SYMBOLS} --json",
    f"annotate --stdio -i before.data {_SYMBOLS} -s find_account",
    f"diff {_SYMBOLS} before.data after.data",
    f"diff {_SYMBOLS} -c change before.data after.data",
    f"export -i before.data {_SYMBOLS} --format folded",
    f"export -i before.data {_SYMBOLS} --format pprof -o result",
    f"export -i before.data {_SYMBOLS} --format svg -o result",
    f"export -i before.data {_SYMBOLS} --format speedscope -o result",
    f"merge {_SYMBOLS} -j 1 before.data after.data",  # Any ProcessPoolExecutor hangs under Wine 8.
    f"pack -i before.data {_SYMBOLS} -o - > packed.tar ; report --stdio -i packed.tar --inline",
    f"pack -i before.data {_SYMBOLS} -o packed.tar.zst > summary ; annotate --stdio -i packed.tar.zst -s find_account",
    "evlist -v -i before.data",
    "buildid-list -i before.data",
)
"""`;` joins commands, `< FILE` pipes a file in and `> FILE` keeps the output aside. A file `result` is compared too."""


def outcome(program: list[str], commands: str) -> bytes:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(shutil.copytree(EXAMPLES, Path(temporary) / "café examples", symlinks=True))
        output = b"".join(_run(program, command, folder) for command in commands.split(";"))
        written = (folder / "result").read_bytes() if (folder / "result").exists() else b""
        return output + (gzip.decompress(written) if written.startswith(b"\x1f\x8b") else written)


def _run(program: list[str], command: str, folder: Path) -> bytes:
    command, _, target = command.partition(" > ")
    command, _, source = command.partition(" < ")
    done = subprocess.run(
        [*program, *command.split()],
        cwd=folder,
        env=os.environ | {"TZ": "UTC", "HOME": str(folder), "DEBUGINFOD_URLS": ""},
        input=(folder / source.strip()).read_bytes() if source else b"",
        capture_output=True,
        check=True,
        timeout=120,
    )
    if not target:
        return done.stdout
    (folder / target.strip()).write_bytes(done.stdout)
    return b""


def differences(reference: list[str], candidate: list[str], commands: str) -> list[str]:
    try:
        want, got = (outcome(program, commands).split(b"\n") for program in (reference, candidate))
    except subprocess.CalledProcessError as failure:
        return [str(failure), *failure.stderr.decode(errors="replace").splitlines()[-6:]]
    return [repr(line)[:200] for line in difflib.diff_bytes(difflib.unified_diff, want, got, n=0)][2:10]


def main() -> int:
    reference, candidate = [sys.executable, "-m", "offperf"], [os.path.abspath(sys.argv[1])]
    failed = 0
    for commands in COMMANDS:
        if found := differences(reference, candidate, commands):
            failed += 1
            print(f"FAIL offperf {commands}", *found, sep="\n    ", flush=True)
    print(f"examples: {len(COMMANDS) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
