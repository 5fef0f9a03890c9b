"""What release 0.1.0 promised still holds.

The files beside this one were written by that release (commit 6420928), from the recordings in examples/. They are
never regenerated.
"""

import inspect
import json
import re
from operator import attrgetter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import offperf
from offperf.cli.main import COMMANDS
from offperf.cli.parser import command_parser
from support.command import run_offperf
from support.paths import ROOT, SYMBOL_FLAGS, recording

HERE = Path(__file__).parent
BEFORE = ("-i", recording("before"), *SYMBOL_FLAGS)


def listed(name):
    """The lines of a file, as the words that follow each first word."""
    lines = {}
    for first, *rest in map(str.split, (HERE / name).read_text().splitlines()):
        lines.setdefault(first, []).append(rest)
    return lines.items()


@pytest.mark.parametrize(("command", "uses"), listed("options.txt"))
def test_options_are_accepted(command, uses):
    parser = command_parser(command, COMMANDS[command])
    for arguments in uses:
        parser.parse(arguments)
        assert {word for word in arguments if word.startswith("-")} <= set(parser.options)


@pytest.mark.parametrize(("name", "uses"), listed("api.txt"))
def test_functions_take_their_arguments(name, uses):
    (words,) = uses
    positional = [word for word in words if not word.endswith("=")]
    keywords = {word.removesuffix("="): None for word in words if word.endswith("=")}
    signature = inspect.signature(attrgetter(name)(offperf))

    signature.bind(*positional, **keywords)
    assert list(signature.parameters)[: len(positional)] == positional


def test_examples_of_the_manual_print_the_same(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", (HERE / "examples.md").read_text(), re.DOTALL)
    assert len(examples) == 12
    names = {}
    for code, printed in examples:
        exec(code, names)
        assert capsys.readouterr().out == printed, code


@pytest.mark.parametrize("command", ["script -F +symoff,+srcline --inline", "report --stdio", "annotate --stdio"])
def test_pack_opens_whole(command):
    packed = run_offperf(*command.split(), "-i", HERE / "before.pack.tar.xz").stdout
    loose = run_offperf(*command.split(), *BEFORE).stdout

    assert "hash_entries" in packed
    assert packed == loose.replace(f"{ROOT}/", "")


def test_parquet_file_reads_as_one_with_a_new_one(tmp_path):
    run_offperf("export", *BEFORE, "-o", tmp_path / "new.parquet")
    old, new = pq.ParquetFile(HERE / "before.parquet"), pq.ParquetFile(tmp_path / "new.parquet")
    table = new.read(old.schema_arrow.names)
    changed = [was["symbol"] for was, now in zip(old.read().to_pylist(), table.to_pylist(), strict=True) if was != now]

    assert table.schema.equals(old.schema_arrow)
    assert changed == ["__softirqentry_text_end"]  # A corrected result: that is a marker, at a function's address.
    assert old.metadata.metadata.items() <= new.metadata.metadata.items()


def fields_of(value, path=""):
    """Such as `.findings[].kind:str`."""
    if isinstance(value, dict):
        return {field for name, item in value.items() for field in fields_of(item, f"{path}.{name}")}
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, f"{path}[]")}
    return set() if value is None else {f"{path}:{type(value).__name__}"}


@pytest.mark.parametrize(("command", "fields"), listed("json_fields.txt"))
def test_json_keeps_its_fields(command, fields):
    inputs = BEFORE if command == "doctor" else (recording("before"), recording("after"), *SYMBOL_FLAGS)
    document = json.loads(run_offperf(command, *inputs, "--json").stdout)

    assert document["version"] == 1
    assert {field for (field,) in fields} <= fields_of(document)
