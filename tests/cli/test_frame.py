"""What every command shares: help, mistakes, pipes and terminals."""

import os
import signal
import subprocess

import pytest

from offperf.cli.commands import chosen_command
from offperf.cli.main import COMMANDS
from support.builder import RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.paths import SYMBOL_FLAGS, recording
from support.programs import require, unavailable

LONG_SCRIPT = (*PROGRAM, "script", "-i", recording("fp"), *SYMBOL_FLAGS)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command):
    assert f"offperf {command}" in run_offperf(*command.split(), "--help").stdout.partition("examples:")[2]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["scirpt"], "Did you mean 'script'?"),
        (["record"], "Use perf record"),
        (["archive"], "offperf pack"),
        (["sched", "-i", "perf.data", "rec"], "Use perf sched record"),
        (["script", "--symsf", "x"], "Did you mean '--symfs'?"),
        (["script", "--dlfilter", "x.so"], "does not have perf's --dlfilter option"),
        (["script", "--max-stack", "deep"], "'deep' is not a whole number"),
        (["script", "-C", "3-1"], "not a list of CPUs"),
        (["script", "my.data"], "-i my.data"),
    ],
)
def test_mistakes_get_advice(arguments, says):
    result = run_offperf(*arguments, status=2)

    assert says in result.stderr
    assert not result.stdout


@pytest.mark.parametrize("words", [["contention", "-i", "con"], ["-i", "con", "con"]])
def test_second_word_of_a_command_may_be_short_and_follow_options(words):
    assert chosen_command("lock", words, ["lock contention"]) == ("lock contention", ["-i", "con"])


def test_missing_recording_names_file_cause_and_remedy(tmp_path):
    stderr = run_offperf("script", "-i", tmp_path / "gone.data", status=1).stderr

    assert all(part in stderr for part in ("gone.data", "No such file", "Check the path"))


def test_reader_that_stops_early_ends_it_quietly():
    with subprocess.Popen(LONG_SCRIPT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_ctrl_c_leaves_no_traceback():
    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        LONG_SCRIPT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed_interrupts
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_full_disk_is_an_error_without_a_traceback():
    if not os.path.exists("/dev/full"):
        unavailable("this system has no /dev/full")
    with open("/dev/full", "wb") as full:
        done = subprocess.run(LONG_SCRIPT, stdout=full, stderr=subprocess.PIPE, text=True)

    assert done.returncode == 1
    assert done.stderr.splitlines()[-1] == "offperf: error: cannot write the output: No space left on device"


def test_closed_stdout_is_an_error_without_a_traceback():
    done = subprocess.run(LONG_SCRIPT, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: os.close(1))

    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("offperf: error: cannot write the output")


def test_messages_stay_out_of_the_results_when_stderr_is_closed():
    done = subprocess.run([*PROGRAM, "report", "-i", "absent"], stdout=subprocess.PIPE, preexec_fn=lambda: os.close(2))

    assert (done.returncode, done.stdout) == (1, b"")


def test_missing_recording_of_a_diff_gets_advice_that_fits_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert "offperf diff BASELINE" in run_offperf("diff", recording("flat"), status=2).stderr
    assert "-i FILE" not in run_offperf("diff", "absent", recording("flat"), status=1).stderr


def test_terminal_gets_the_pager_and_no_control_characters(tmp_path):
    rec = RecordingBuilder()
    rec.comm("a\x1b[2J\x9bb")
    rec.sample(1)
    ours, theirs = os.openpty()
    environment = {**os.environ, "PERF_PAGER": f"{require('sed')} s/^/paged:/"}

    subprocess.run(
        [*PROGRAM, "script", "-i", rec.write(tmp_path), "-F", "comm"], stdout=theirs, env=environment, check=True
    )

    assert os.read(ours, 200).split() == [b"paged:", rb"a\x1b[2J\x9bb"]
    os.close(ours)
    os.close(theirs)
