"""Keeps docs/perf-options.md true."""

import re
import subprocess

import pytest

from offperf.analysis.report.figures import FIGURES
from offperf.analysis.report.keys import SORT_KEYS
from offperf.cli.main import COMMANDS
from offperf.cli.parser import command_parser
from offperf.text.script.fields import ABSENT_FIELDS, FIELDS, WAIT_FIELDS
from support.command import run_offperf
from support.paths import ROOT, recording
from support.programs import require

SECTIONS = dict(re.findall(r"^## (.*)\n([^#]*)", (ROOT / "docs" / "perf-options.md").read_text(), re.MULTILINE))
OWN_KEYS = {"state", "waker", "waker_pid", "waker_symbol", "duration", "duration_children"}
OWN_KEYS |= {"comm_nodigit", "function", "host", "kernel", "recording", "inline", "samples", "tgid"}
BOTH_COMMANDS = pytest.mark.parametrize("command", ["report", "script"])


def listed(*titles):
    """The names that offperf has, and those that it lacks."""
    present, absent = set(), set()
    for title in titles:
        for names, status, note in re.findall(r"^\| (`.*?) \| (\w+) \|(.*)\|$", SECTIONS[title], re.MULTILINE):
            assert status in ("supported", "absent") or (status == "different" and note.strip())
            (absent if status == "absent" else present).update(re.findall(r"`(.*?)`", names))
    return present, absent


def options_of(command):
    return listed("Options of both commands", f"Options of {command}")


@BOTH_COMMANDS
def test_the_options_agree_with_the_parser(command):
    present, absent = options_of(command)
    parser = command_parser(command, COMMANDS[command])

    assert present - set(parser.options) == set()
    assert absent == set(parser.absent) - set(parser.options)


@BOTH_COMMANDS
def test_each_absent_option_is_refused_by_name(command):
    for option in options_of(command)[1]:
        assert f"does not have perf's {option} option" in run_offperf(command, option, status=2).stderr


@BOTH_COMMANDS
def test_each_option_of_the_installed_perf_is_listed(command):
    def perf(*arguments):
        return subprocess.run([require("perf"), *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    version = re.search(rb"perf version (\d+)\.(\d+)", perf("--version"))
    offered = re.findall(r"^ {4}(?:(-\w), | {4})(--[\w-]+)", perf(command, "-h").decode(), re.MULTILINE)
    unlisted = {name for names in offered for name in names if name}.difference(*options_of(command))

    # The page is about 6.12, and a later perf has more.
    assert not version or (int(version[1]), int(version[2])) > (6, 12) or (len(offered) > 40 and not unlisted)


def test_the_fields_agree_with_the_table_of_fields():
    assert listed("Fields of script") == (set(FIELDS) - set(WAIT_FIELDS), set(ABSENT_FIELDS))


def test_the_sort_keys_agree_with_the_tables_of_keys():
    assert listed("Sort keys of report")[0] == {*SORT_KEYS, *FIGURES} - OWN_KEYS


@pytest.mark.parametrize(
    ("title", "arguments"),
    [("Fields of script", ["script", "-F"]), ("Sort keys of report", ["report", "--stdio", "-s"])],
)
def test_each_absent_field_and_key_is_refused_by_name(title, arguments):
    for name in listed(title)[1]:
        message = run_offperf(*arguments, name, "-i", recording("flat"), status=2).stderr
        assert "does not have perf's" in message
        assert f"'{name}'" in message
