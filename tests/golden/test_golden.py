"""The whole text of the five core features, on real recordings.

After a change that is meant to alter it, run `pytest tests/golden --update-golden` and read the difference in git.
"""

import shlex
from pathlib import Path

import pytest

from support.command import run_offperf
from support.paths import ROOT

EXPECTED = Path(__file__).parent / "expected"
SYMFS = "--symfs examples/symfs"
NAMES = f"{SYMFS} --kallsyms examples/kallsyms"
BOOT2 = "--kallsyms tests/fixtures/kallsyms.boot2"
BOOTS = "tests/fixtures/boot1.data tests/fixtures/boot2.data"
POKES = f"script -i tests/fixtures/textpoke.data {SYMFS} {BOOT2} --show-text-poke-events"
REPORT = f"report --stdio {NAMES} --inline"

COMMANDS = {
    "diff-versions": f"diff {NAMES} examples/before.data examples/after.data",
    "diff-two-boots": f"diff {NAMES} {BOOT2} {BOOTS}",
    "diff-two-boots-change": f"diff {NAMES} {BOOT2} -c change {BOOTS}",
    "annotate-source": f"annotate --stdio -i examples/after.data {SYMFS} -s find_account",
    "annotate-inlined-lines": f"annotate --stdio -i examples/before.data {SYMFS} -l -s hash_entries",
    "symoff-flat": f"script -i tests/fixtures/flat.data {NAMES} -F comm,tid,time,ip,sym,symoff,dso --time 0%-4%",
    "symoff-frame-pointers": f"script -i tests/fixtures/fp.data {NAMES} -F comm,ip,sym,symoff,dso --time 0%-3%",
    "symoff-dwarf": f"script -i examples/ledger-dwarf.data {NAMES} -F comm,ip,sym,symoff,srcline --time 0%-2%",
    "inline-children": f"{REPORT} -i examples/before.data -g none --percent-limit 1",
    "inline-graph": f"{REPORT} -i examples/before.data --no-children -g graph,2,callee --percent-limit 3",
    "inline-dwarf-lines": f"{REPORT} -i examples/ledger-dwarf.data --no-children -g folded,1,caller,address -s sym",
    "text-pokes": f"{POKES} -F comm,time,ip,sym,symoff -S wp512_update",
    "text-pokes-disasm": f"{POKES} -F time,ip,sym,symoff,disasm -S none",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_output_is_the_stored_one(name, request, monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("HOME", str(tmp_path))
    text = f"$ offperf {COMMANDS[name]}\n{run_offperf(*shlex.split(COMMANDS[name])).stdout}"
    stored = EXPECTED / f"{name}.txt"
    if request.config.getoption("--update-golden"):
        stored.write_text(text, encoding="utf-8")

    assert text == stored.read_text(encoding="utf-8")
