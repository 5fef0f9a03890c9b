"""No name from a recording or a binary can forge a line, a column or a formula."""

import csv
import re
import shlex
import subprocess

import pytest

import offperf
from offperf.model.escaping import one_line_command
from offperf.perfdata.attr import SampleField
from offperf.perfdata.features import Feature
from support.builder import BASIC, EventSpec, RecordingBuilder
from support.command import run_offperf
from support.elf_writer import one_function
from support.naming import BASE, ID_A, ID_B
from support.programs import require
from support.tracepoints import payload, tracepoint_recording

NAME = "a\nFORGED\r\x1b[2J\x85\u2028z"
KERNEL = 0xFFFFFFFFC0000000


def named_everywhere(directory, name):
    one_function(name, ID_A).write(directory / f"lib/{name}.so")
    rec = RecordingBuilder(events=[EventSpec(name, BASIC | SampleField.CALLCHAIN)])
    rec.features[Feature.HOSTNAME] = rec.string(name)
    rec.comm(name)
    rec.mmap(BASE, 1 << 20, f"/lib/{name}.so", build_id=ID_A)
    rec.mmap(BASE << 1, 1 << 20, f"/gone/{name}.so", build_id=ID_B)
    rec.ksymbol(KERNEL, 16, name)
    rec.poke(KERNEL, b"\xeb\x02", b"\x66\x90")
    for address in (BASE + 0x1004, (BASE << 1) + 0x1004, KERNEL):
        rec.sample(address, chain=[address, BASE + 0x1008])
    return rec.write(directory)


def assert_only_text(result):
    text = result.stdout + result.stderr
    assert "FORGED" in text
    assert not re.search(r"^[\s#]*FORGED|[\r\x1b\x85\u2028]", text, re.MULTILINE), text


@pytest.mark.parametrize(
    "command",
    [
        "report --stdio",
        "report --stdio -v --header -s pid,dso,sym,srcline -g flat",
        "report --stdio --hierarchy -g folded",
        "report --stdio -t ,",
        "report --mmaps",
        "report --stats",
        "report -D",
        "script --header --show-mmap-events --show-task-events --show-bpf-events",
        "script -F +symoff,+dsoff,+srcline",
        "script -G -F +disasm --show-text-poke-events",
        "annotate --stdio -l",
        "annotate --stdio2",
        "annotate --stdio -s nothing",
        "doctor",
        "doctor -v",
        "pack --dry-run",
        "export --format folded -e nothing",
        "evlist",
        "buildid-list",
        "diff",
        "diff -c change",
        "diff --markdown",
        "merge -s host,comm,dso,sym",
    ],
)
def test_control_characters_are_spelled_out(tmp_path, command):
    path, words = named_everywhere(tmp_path, NAME), command.split()
    inputs = {"diff": [path, path], "merge": [path]}.get(words[0], ["-i", path])
    symbols = [] if words[0] in ("evlist", "buildid-list") else ["--symfs", tmp_path]

    assert_only_text(run_offperf(*words, *inputs, *symbols, status=None))


def test_programs_get_the_name_itself(tmp_path):
    profile = offperf.open(named_everywhere(tmp_path, NAME), symfs=tmp_path)
    assert NAME in [row.symbol for row in profile.report("symbol")]


@pytest.mark.parametrize("command", [("script",), ("report", "--stdio")])
@pytest.mark.parametrize("print_fmt", ['"file=%s", REC->file', r'"opened\n file=%s", REC->file'])
def test_string_in_a_tracepoint_is_a_name_too(tmp_path, command, print_fmt):
    fields = {"char file[32]": "32s"}
    rec = tracepoint_recording(fields, print_fmt, payload(fields, b"plain"), payload(fields, NAME.encode()))
    result = run_offperf(*command, "-i", rec.write(tmp_path))

    assert_only_text(result)
    assert ("opened\n file=plain" in result.stdout) == (command == ("script",) and "opened" in print_fmt)


@pytest.mark.parametrize("name", ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =1", '"open', "a,b", "\t=1"])
@pytest.mark.parametrize("command", ["report --stdio -g none -i", "report --stdio -g folded -i", "diff"])
def test_separated_table_has_no_formula_and_no_extra_column(tmp_path, name, command):
    def rows(directory, name):
        path = named_everywhere(directory, name)
        arguments = (*command.split(), path, *([path] if command == "diff" else []), "--symfs", directory)
        text = run_offperf(*arguments, "-q", "-t", ",", "-s", "comm,dso,sym").stdout
        return list(csv.reader(text.splitlines(keepends=True)))

    found = rows(tmp_path / "odd", name)

    assert sorted(map(len, found)) == sorted(map(len, rows(tmp_path / "plain", "plain")))
    assert not [cell for row in found for cell in row if re.match(r"\s*[-=+@](?![0-9.]+%?\s*$)", cell)]


def test_escaped_command_does_the_same():
    command = one_line_command(shlex.join(["printf", "%s", f"it's {NAME}"]))

    assert command.isprintable()
    assert subprocess.check_output([require("bash"), "-c", command]).decode() == f"it's {NAME}"


def test_remedy_that_lists_events_stays_one_line(tmp_path):
    events = [EventSpec(f"probe:{name}\nRemedy: forged", BASIC | SampleField.RAW, type=2) for name in ("a1", "a2")]
    profile = offperf.open(RecordingBuilder(events=events).write(tmp_path))

    with pytest.raises(offperf.OffperfError) as raised:
        profile.trace_fields("probe")

    assert len(str(raised.value).splitlines()) == 2
    assert r"probe:a1\x0aRemedy: forged" in raised.value.remedy
