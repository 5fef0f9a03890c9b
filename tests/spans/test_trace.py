"""`offperf trace -s`."""

from collections import Counter

import pytest

import offperf
from support.command import run_offperf
from support.paths import recording
from support.spans import SYSTEM_CALLS, Traced

READ, WRITE, SIGRETURN, CLONE = 0, 1, 15, 56
MS = 10**6


def rows(rec, directory, *options):
    lines = run_offperf("trace", "-s", *rec.options(directory), *options).lines
    return [line for line in lines if not line.startswith(("Summary", "syscall calls", "(msec)", "---"))]


@pytest.fixture
def two_threads():
    rec = Traced(SYSTEM_CALLS)
    rec.call(READ, 1 * MS, 2 * MS, -11)
    rec.call(READ, 3 * MS, 6 * MS, 512)
    rec.comm("helper", tid=8)
    rec.call(WRITE, 7 * MS, 12 * MS, -32, tid=8)
    return rec


def test_text_is_perfs(two_threads, tmp_path):
    assert run_offperf("trace", "-s", *two_threads.options(tmp_path), "-t", 7, "--errno-summary").stdout == (
        "\n Summary of events:\n\n prog (7), 4 events, 100.0%\n\n"
        "   syscall            calls  errors  total       min       avg       max       stddev\n"
        "                                     (msec)    (msec)    (msec)    (msec)        (%)\n"
        "   --------------- --------  ------ -------- --------- --------- ---------     ------\n"
        "   read                   2      1     4.000     1.000     2.000     3.000     50.00%\n"
        "\t\t\t\tEAGAIN: 1\n\n\n"
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ["helper (8), 2", "write 1 1", "prog (7), 4", "read 2 1"]),
        (["--summary-mode", "total"], ["total, 6 events", "write 1 1", "read 2 1"]),
        (["--summary-mode", "total", "--max-summary", 1], ["total, 6 events", "write 1 1"]),
        (["-e", "w*"], ["helper (8), 2", "write 1 1"]),
        (["-e", "!write", "--failure"], ["prog (7), 2", "read 1 1"]),
        (["--duration", "3.5"], ["helper (8), 2", "write 1 1"]),
    ],
)
def test_options_choose_and_group_calls(two_threads, tmp_path, options, expected):
    assert [" ".join(row.split()[:3]) for row in rows(two_threads, tmp_path, *options)] == expected


def test_output_file_gets_the_table(two_threads, tmp_path):
    arguments = ("trace", "-s", *two_threads.options(tmp_path))

    assert not run_offperf(*arguments, "-o", tmp_path / "calls.txt").stdout
    assert (tmp_path / "calls.txt").read_text() == run_offperf(*arguments).stdout
    assert run_offperf(*arguments, "-o", tmp_path / "perf.data", status=None).status


@pytest.mark.parametrize(
    ("arch", "number", "name"),
    [
        ("x86_64", 63, "uname"),
        ("aarch64", 63, "read"),
        ("riscv64", 98, "futex"),
        ("i686", 3, "read"),
        ("armv7l", 240, "futex"),
        ("ppc64le", 221, "futex"),
        ("s390x", 238, "futex"),
        ("x86_64", 9999, "syscall_9999"),
    ],
)
def test_calls_are_named_for_the_recorded_architecture(tmp_path, arch, number, name):
    rec = Traced(SYSTEM_CALLS, arch=arch)
    rec.call(number, 1, 2)

    assert rows(rec, tmp_path)[1].split()[0] == name


def test_32_bit_process_has_its_own_numbers(tmp_path):
    rec = Traced(SYSTEM_CALLS)
    rec.mmap(0xF7F00000, 0x2000, "[vdso]", pid=9)
    rec.mmap(0x7FFFF7F00000, 0x2000, "[vdso]")
    rec.call(3, 10, 20, pid=9)
    rec.call(3, 30, 35)

    assert rec.totals(tmp_path) == {"read": (1, 10, 0), "close": (1, 5, 0)}


def test_return_without_an_entry_is_a_call_but_has_no_length(tmp_path):
    rec = Traced(SYSTEM_CALLS)
    rec.hit("sys_exit", 1 * MS, CLONE, 0)
    rec.call(CLONE, 2 * MS, 4 * MS)
    rec.hit("sys_enter", 5 * MS, SIGRETURN)
    rec.hit("sys_exit", 6 * MS, -1, 0)

    assert rows(rec, tmp_path)[1:] == [
        "clone 2 0 2.000 2.000 2.000 2.000 0.00%",
        "rt_sigreturn 1 0 1.000 1.000 1.000 1.000 0.00%",
    ]


def test_tracepoints_of_single_calls_serve_too(tmp_path):
    rec = Traced({"syscalls:sys_enter_fsync": {}, "syscalls:sys_exit_fsync": {"long ret": "q"}})
    rec.hit("sys_enter_fsync", MS)
    rec.hit("sys_exit_fsync", 3 * MS, -5)

    assert rows(rec, tmp_path, "--errno-summary")[1:] == ["fsync 1 1 2.000 2.000 2.000 2.000 0.00%", "EIO: 1"]


def test_real_recording_has_as_many_calls_as_exits():
    exits = Counter(offperf.open(recording("tracepoints")).trace_fields("raw_syscalls:sys_exit")["id"].tolist())
    lines = run_offperf("trace", "-s", "--summary-mode", "total", "-i", recording("tracepoints")).lines
    calls = {words[0]: int(words[1]) for words in map(str.split, lines) if words[-1].endswith("%")}

    assert (calls["read"], sum(calls.values())) == (exits[READ], exits.total())
