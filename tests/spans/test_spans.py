"""`offperf spans`, on recordings whose answers are known."""

import random

import numpy as np
import pytest

import offperf
from offperf.model.batch import SampleBatch
from offperf.sources.spans.pairing import Pairer, Role, Seen, as_edges
from support.command import run_offperf
from support.paths import recording
from support.spans import LOCKS, SYSTEM_CALLS, Traced, probes

READ, WRITE, EXIT = 0, 1, 60


def test_figures_are_those_of_the_lengths(tmp_path):
    lengths = [int(2 ** random.Random(seed).uniform(4, 30)) for seed in range(500)]
    rec = Traced(SYSTEM_CALLS)
    for number, length in enumerate(lengths, 1):
        rec.call(READ, number << 31, (number << 31) + length)
    found, ordered = rec.spans(tmp_path, "--slowest", 3), sorted(lengths)
    (row,) = found["spans"]

    assert (row["count"], row["total_ns"], row["min_ns"], row["max_ns"]) == (500, sum(lengths), ordered[0], ordered[-1])
    assert ordered[249] <= row["median_ns"] <= ordered[249] * 1.001
    assert ordered[494] <= row["p99_ns"] <= ordered[494] * 1.001
    for bar in row["histogram"]:
        assert bar["count"] == sum(bar["below_ns"] // 2 <= length < bar["below_ns"] for length in lengths)
    assert [span["duration_ns"] for span in found["slowest"]] == ordered[:-4:-1]


def test_text_has_the_slowest_with_its_time_and_stack(tmp_path):
    rec = Traced(SYSTEM_CALLS)
    rec.call(READ, 10**9, 10**9 + 1500)
    rec.call(READ, 2 * 10**9, 2 * 10**9 + 3000, -11, stack=["entry", "serve"], cpu=3)

    assert run_offperf("spans", *rec.options(tmp_path), "--slowest", 1).lines == [
        "# Count Total Median 99% Max Partial Kind Name",
        "2 4.50 us 1.50 us 3.00 us 3.00 us 0 syscall read",
        "# Lengths of read (syscall)",
        f"1.02 us .. 2.05 us 1 {'#' * 40}",
        f"2.05 us .. 4.10 us 1 {'#' * 40}",
        "# Slowest",
        "3.00 us read at 2.000000, prog 7, CPU 3, result -11",
        "entry ([kernel.kallsyms])",
        "serve ([kernel.kallsyms])",
    ]


@pytest.mark.parametrize("big_endian", [False, True])
def test_threads_pair_apart_and_may_move_between_cpus(tmp_path, big_endian):
    rec = Traced(SYSTEM_CALLS, big_endian=big_endian)
    rec.hit("sys_enter", 10, READ, tid=8, cpu=0)
    rec.call(READ, 20, 25, tid=9)
    rec.hit("sys_exit", 110, READ, 0, tid=8, cpu=1)

    assert rec.totals(tmp_path) == {"read": (2, 105, 0)}
    assert rec.totals(tmp_path, "--tid", 9) == {"read": (1, 5, 0)}
    assert rec.totals(tmp_path, "--time", "0,0.000000015") == {"read": (1, 100, 0)}


def test_no_time_is_invented_for_half_a_span_or_across_lost_records(tmp_path):
    rec = Traced(SYSTEM_CALLS)
    rec.hit("sys_exit", 10, WRITE, 0)
    rec.hit("sys_enter", 20, READ)
    rec.lose_records(500)
    rec.hit("sys_exit", 1000, READ, 0)
    rec.call(READ, 1010, 1017)
    rec.hit("sys_enter", 2000, EXIT)

    assert rec.totals(tmp_path) == {"read": (1, 7, 2), "write": (0, 0, 1), "exit": (0, 0, 1)}


@pytest.mark.parametrize("group", ["probe", "probe_prog"])
def test_probes_nest_and_survive_a_return_that_never_comes(tmp_path, group):
    rec = Traced(probes("outer", "inner", group=group))
    for time_ns, name in enumerate(["outer", "outer", "inner"], 1):
        rec.hit(name, time_ns * 100, 0)
    rec.hit("outer__return", 450, 0, 5)
    rec.hit("outer__return", 1100, 0, 6)

    assert rec.totals(tmp_path) == {"outer": (2, 1250, 0), "inner": (0, 0, 1)}
    assert [span["result"] for span in rec.spans(tmp_path)["slowest"]] == [6, 5]


def test_block_requests_overlap_and_end_in_another_thread(tmp_path):
    fields = {"dev_t dev": "I", "sector_t sector": "Q", "char rwbs[8]": "8s"}
    rec, disk = Traced({"block:block_rq_issue": fields, "block:block_rq_complete": fields}), 8 << 20 | 16
    rec.hit("block_rq_issue", 10, disk, 64, b"RA")
    rec.hit("block_rq_issue", 20, disk, 128, b"FWS")
    rec.hit("block_rq_issue", 25, disk + 1, 64, b"R")
    rec.hit("block_rq_complete", 50, disk, 64, b"RA", pid=0)
    rec.hit("block_rq_complete", 90, disk, 128, b"WS", pid=0)
    rec.hit("block_rq_issue", 100, disk, 0, b"FF")
    rec.hit("block_rq_complete", 103, disk, 2**64 - 1, b"FF", pid=0)

    assert rec.totals(tmp_path) == {
        "read 8:16": (1, 40, 0),
        "write 8:16": (1, 70, 0),
        "flush 8:16": (1, 3, 0),
        "read 8:17": (0, 0, 1),
    }
    assert "perf record -a" in run_offperf("spans", *rec.options(tmp_path)).stderr


def test_write_that_is_completed_again_after_its_flush_is_one_request(tmp_path):
    fields = {"dev_t dev": "I", "sector_t sector": "Q", "unsigned int nr_sector": "I", "char rwbs[8]": "8s"}
    rec = Traced({"block:block_rq_issue": fields, "block:block_rq_complete": fields})
    rec.hit("block_rq_issue", 10, 1, 64, 8, b"WS")
    rec.hit("block_rq_complete", 20, 1, 64, 8, b"WS")
    rec.hit("block_rq_issue", 30, 1, 0, 0, b"FF")
    rec.hit("block_rq_complete", 35, 1, 0, 0, b"WS")
    rec.hit("block_rq_complete", 60, 1, 2**64 - 1, 0, b"FF")
    rec.hit("block_rq_complete", 61, 1, 64, 0, b"WS")

    assert rec.totals(tmp_path) == {"write 0:1": (1, 10, 0), "flush 0:1": (1, 30, 0)}


def test_interrupts_nest_on_each_cpu(tmp_path):
    softirq, line = {"unsigned int vec": "I"}, {"int irq": "i"}
    handlers = {"irq:irq_handler_entry": line | {"char name[8]": "8s"}, "irq:irq_handler_exit": line}
    rec = Traced({"irq:softirq_entry": softirq, "irq:softirq_exit": softirq, **handlers})
    rec.hit("softirq_entry", 10, 3, cpu=0, pid=0)
    rec.hit("softirq_entry", 15, 3, cpu=1, pid=0)
    rec.hit("irq_handler_entry", 20, 31, b"eth0", cpu=0, pid=0)
    rec.hit("irq_handler_exit", 24, 31, cpu=0, pid=0)
    rec.hit("softirq_exit", 40, 3, cpu=0, pid=0)
    rec.hit("softirq_exit", 115, 3, cpu=1, pid=0)

    assert rec.totals(tmp_path) == {"softirq NET_RX": (2, 130, 0), "irq 31 eth0": (1, 4, 0)}
    assert rec.spans(tmp_path)["slowest"][0]["duration_ns"] == 100


def test_any_two_tracepoints_pair_by_thread_or_by_a_field(tmp_path):
    rec = Traced({"work:queued": {"void * work": "Q"}, "work:begun": {"void * work": "Q"}})
    rec.hit("queued", 10, 0xA)
    rec.hit("queued", 20, 0xB)
    rec.hit("begun", 23, 0xA)
    rec.hit("begun", 120, 0xB, tid=8)

    assert rec.totals(tmp_path, "--pair", "queued,begun") == {"queued": (1, 3, 2)}
    assert rec.totals(tmp_path, "--pair", "queued,work:begun,work") == {"queued": (2, 113, 0)}
    table = offperf.open(rec.write(tmp_path)).to_arrow("spans", pairs="queued,begun,work")
    assert table["duration"].to_pylist() == [13, 100]


def test_kind_name_and_focus_choose_spans(tmp_path):
    rec = Traced(SYSTEM_CALLS | probes("handle"))
    rec.hit("handle", 5, 0)
    rec.call(READ, 10, 20, stack=["entry", "load"])
    rec.call(WRITE, 30, 50, stack=["entry", "save"])
    rec.hit("handle__return", 60, 0, 0)

    assert list(rec.totals(tmp_path)) == ["handle", "write", "read"]
    assert list(rec.totals(tmp_path, "--kind", "probe")) == ["handle"]
    assert list(rec.totals(tmp_path, "--name", "read")) == ["read"]
    assert list(rec.totals(tmp_path, "--focus", "save")) == ["write"]


@pytest.mark.parametrize("seed", range(5))
def test_pairs_do_not_depend_on_where_batches_are_cut(seed):
    chance, size = np.random.default_rng(seed), 400
    stacks, expected, roles, owners = [[], [], []], [], chance.integers(0, 2, size), chance.integers(0, 3, size)
    for time_ns, (role, owner) in enumerate(zip(roles, owners, strict=True)):
        if role == Role.START:
            stacks[owner].append(time_ns)
        elif stacks[owner]:
            expected.append((stacks[owner][-1], time_ns - stacks[owner].pop(), len(stacks[owner])))
    edges, pairer = as_edges(SampleBatch.of(size, time_ns=np.arange(size, dtype=np.uint64)), roles, owners, 0), Pairer()
    pieces = np.split(np.arange(size), np.sort(chance.integers(0, size, 20)))
    spans = SampleBatch.joined([pairer.add(edges.take(piece)) for piece in pieces])
    spans = spans.take(spans.extra["seen"] == Seen.WHOLE)

    assert list(zip(spans.time_ns, spans.period, spans.extra["depth"], strict=True)) == expected
    assert pairer.finish().size == sum(map(len, stacks))


def test_arrow_table_has_a_row_for_each_span(tmp_path):
    rec = Traced(SYSTEM_CALLS | LOCKS)
    rec.hit("sys_exit", 5, WRITE, 3)
    rec.hit("contention_begin", 10, 0xABC0, 32, stack=["__mutex_lock", "pipe_write"], cpu=2)
    rec.hit("contention_end", 40, 0xABC0, 0)
    _, path, _, kallsyms = rec.options(tmp_path)
    profile = offperf.open(path, kallsyms=kallsyms)
    table = profile.to_arrow("spans")

    call, wait = table.to_pylist()
    assert [call[name] for name in ("name", "start", "end", "duration", "result")] == ["write", None, 5, None, 3]
    assert wait == {
        "kind": "lock",
        "name": "mutex",
        "start": 10,
        "end": 40,
        "duration": 30,
        "comm": "prog",
        "pid": 7,
        "tid": 7,
        "cpu": 2,
        "depth": 0,
        "subject": 0xABC0,
        "result": 0,
        "caller": "pipe_write",
        "stack": ["__mutex_lock", "pipe_write"],
    }
    assert profile.to_arrow("spans", stream=True).read_all().to_pylist() == [call, wait]
    assert profile.to_arrow("spans", tids=99).schema == table.schema


@pytest.mark.parametrize(
    ("name", "arguments", "says"),
    [
        ("flat", ["spans"], "perf record -e raw_syscalls:sys_enter,raw_syscalls:sys_exit"),
        ("flat", ["trace", "-s"], "perf record -e raw_syscalls:sys_enter,raw_syscalls:sys_exit"),
        ("flat", ["lock", "contention"], "perf record -g -e lock:contention_begin,lock:contention_end"),
        ("tracepoints", ["trace"], "Add -s"),
        ("tracepoints", ["spans", "--kind", "syscal"], "Did you mean 'syscall'?"),
        ("tracepoints", ["spans", "--name", "raed"], "Did you mean 'read'?"),
        ("tracepoints", ["spans", "--pair", "sys_enter"], "START,END"),
        ("tracepoints", ["spans", "--pair", "sys_enter,sys_exti"], "sys_exit"),
        ("tracepoints", ["spans", "--pair", "sys_enter,sys_exit,nothing"], "nothing"),
    ],
)
def test_what_cannot_be_answered_gets_advice(name, arguments, says):
    assert says in run_offperf(*arguments, "-i", recording(name), status=2).stderr


def test_a_recording_without_spans_gets_a_line_for_each_kind():
    lines = run_offperf("spans", "-i", recording("switches"), status=2).stderr.splitlines()

    assert lines[1] == "Record one of these:"
    assert [line.split()[:3] for line in lines[2:4]] == [["syscall:", "perf", "record"], ["lock:", "perf", "record"]]
