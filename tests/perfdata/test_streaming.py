"""Input is read as it comes, once, and only as far as a command needs it."""

import gzip
import os
import subprocess
import tempfile
import threading

import pytest

from offperf import _native
from offperf.perfdata import chunks
from support.builder import RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.named_stacks import NamedStacks
from support.programs import require, unavailable

PATIENCE_SECONDS = 60
SCRIPT = ("script", "-F", "time,period,ip")


def of_two_cpus(samples=600, *, rounds=True):
    """Each CPU's buffer is written in turn, so the file is not in time order."""
    rec = RecordingBuilder()
    rec.comm("app")
    for first in range(0, samples, 20):
        for number in (*range(first, first + 20, 2), *range(first + 1, first + 20, 2)):
            rec.sample(0x1000 + number % 7, 1000 * (number + 1), period=number + 1)
        if rounds:
            rec.end_round()
    return rec


def started(*arguments, **options):
    """A process that is ended if it waits for what never comes."""
    process = subprocess.Popen([*PROGRAM, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
    watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
    watchdog.daemon = True
    watchdog.start()
    return process


def test_script_prints_while_the_pipe_is_still_open():
    with started(*SCRIPT, "-i", "-", stdin=subprocess.PIPE) as script:
        script.stdin.write(of_two_cpus(100).pipe_bytes())
        script.stdin.flush()

        assert script.stdout.readline().split() == [b"0.000001:", b"1", b"1000"]
        script.stdin.close()
        assert len(script.stdout.readlines()) == 99


def test_script_follows_a_running_perf_record(tmp_path):
    spin = ["sh", "-c", "while [ ! -e stop ]; do :; done"]
    record = [require("perf"), "record", "-e", "cpu-clock:u", "-F", "1000", "-m", "1", "-N", "-o", "-", *spin]
    with subprocess.Popen(record, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as perf:
        with started("script", stdin=perf.stdout) as script:
            first = script.stdout.readline()
            was_running = perf.poll() is None
            (tmp_path / "stop").touch()
            script.communicate()
        if perf.wait():
            unavailable(f"perf cannot record here: {perf.stderr.read()[:200]}")

    assert b"cpu-clock:u" in first
    assert was_running
    assert script.returncode == 0


def test_what_is_no_recording_is_refused_before_its_end():
    with started("report", "--stdio", "-i", "-", stdin=subprocess.PIPE) as report:
        report.stdin.write(b"app 7 1.000000: 1 cpu-clock: 1000 main\n" * 40)
        report.stdin.flush()

        assert report.wait() == 1
        assert b"Traceback" not in report.stderr.read()


@pytest.mark.parametrize("command", [("report", "--header-only"), ("evlist",)])
def test_header_is_printed_before_the_end_of_a_pipe(command):
    with started(*command, "-i", "-", stdin=subprocess.PIPE) as program:
        program.stdin.write(of_two_cpus(100).pipe_bytes())
        program.stdin.flush()

        assert program.wait() == 0
        assert b"cpu-clock" in program.stdout.read()


@pytest.mark.parametrize("command", [("report", "--header-only"), ("evlist",), ("buildid-list",)])
def test_header_views_scan_no_record(tmp_path, monkeypatch, command):
    rec = of_two_cpus()
    rec.build_id("/bin/app", bytes(range(20)))
    monkeypatch.delattr(_native, "Scanner")

    assert run_offperf(*command, "-i", rec.write(tmp_path)).stdout


def as_fifo(rec, path):
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[rec.pipe_bytes()], daemon=True).start()


def as_gzip(rec, path):
    path.write_bytes(gzip.compress(rec.pipe_bytes()))


def with_compressed_records(rec, path):
    rec.compress(piece=999)
    path.write_bytes(rec.file_bytes())


@pytest.mark.parametrize("save", [as_fifo, as_gzip, with_compressed_records])
@pytest.mark.parametrize("command", [SCRIPT, ("report", "--stdio", "-q", "-s", "sym")])
def test_streams_give_the_files_result_without_a_temporary_file(tmp_path, monkeypatch, save, command):
    expected = run_offperf(*command, "-i", of_two_cpus().write(tmp_path)).stdout
    monkeypatch.setattr(chunks, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    save(of_two_cpus(), tmp_path / "stream")

    assert run_offperf(*command, "-i", tmp_path / "stream").stdout == expected


@pytest.mark.parametrize("rounds", [True, False])
@pytest.mark.parametrize("batch_size", [1, 13, 65536])
def test_samples_come_in_time_order_whatever_is_held_back(tmp_path, monkeypatch, rounds, batch_size):
    monkeypatch.setattr("offperf.model.batch.BATCH_SAMPLES", batch_size)
    monkeypatch.setattr(chunks, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(chunks, "_MOST_HELD_BYTES", 3000)
    as_gzip(of_two_cpus(rounds=rounds), tmp_path / "stream")

    lines = run_offperf("script", "-F", "period", "-i", tmp_path / "stream").lines

    assert lines == [str(period) for period in range(1, 601)]


@pytest.mark.parametrize("value", ["0", "two", "-1"])
def test_a_bad_thread_count_is_named(tmp_path, monkeypatch, value):
    monkeypatch.setenv("OFFPERF_THREADS", value)

    result = run_offperf("script", "-i", NamedStacks(folder=tmp_path).add("main").save(), status=2)

    assert f"OFFPERF_THREADS is '{value}'" in result.stderr
