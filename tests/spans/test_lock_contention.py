"""`offperf lock contention`."""

import pytest

from support.command import run_offperf
from support.spans import LOCKS, Traced

SPIN, READ, WRITE, MUTEX = 1, 2, 4, 32
HEAP_LOCK = 0xFFFF888000001000


def wait(rec, start_ns, end_ns, lock, flags, stack, **where):
    rec.hit("contention_begin", start_ns, lock, flags, stack=[*stack.split(), "do_syscall_64"], **where)
    rec.hit("contention_end", end_ns, lock, 0, **where)


def contention(rec, directory, *options):
    return run_offperf("lock", "contention", *rec.options(directory), *options)


@pytest.fixture
def busy():
    rec = Traced(LOCKS)
    rec.comm("helper", tid=8)
    wait(rec, 1000, 3000, HEAP_LOCK, WRITE, "rwsem_down_write_slowpath down_write unmap")
    wait(rec, 4000, 8000, HEAP_LOCK, WRITE, "rwsem_down_write_slowpath down_write unmap", tid=8)
    wait(rec, 9000, 14000, HEAP_LOCK, READ, "rwsem_down_read_slowpath down_read fault")
    wait(rec, 15000, 15100, rec.address_of("jiffies_lock"), SPIN, "_raw_spin_lock tick")
    return rec


def test_text_is_perfs(busy, tmp_path):
    assert contention(busy, tmp_path).stdout == (
        " contended   total wait     max wait     avg wait         type   caller\n\n"
        "         2      6.00 us      4.00 us      3.00 us      rwsem:W   unmap+0x10\n"
        "         1      5.00 us      5.00 us      5.00 us      rwsem:R   fault+0x10\n"
        "         1       100 ns       100 ns       100 ns     spinlock   tick+0x10\n"
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-t"], ["3, 7100, 7, prog", "1, 4000, 8, helper"]),
        (["-l", "-E", 1], ["3, 11000, ffff888000001000, , rwsem"]),
        (["-k", "wait_max", "-E", 1], ["1, 5000, 5000, rwsem:R, fault+0x10"]),
        (["-Y", "rwsem:R,spinlock"], ["1, 5000, rwsem:R, fault+0x10", "1, 100, spinlock, tick+0x10"]),
        (["-L", "jiffies_lock"], ["1, 100, spinlock, tick+0x10"]),
        (["-L", hex(HEAP_LOCK), "-t", "--tid", 7], ["2, 7000, 7, prog"]),
        (["-S", "unma", "-t"], ["1, 4000, 8, helper", "1, 2000, 7, prog"]),
    ],
)
def test_options_choose_and_group_waits(busy, tmp_path, options, expected):
    assert contention(busy, tmp_path, "-q", "-x", ",", "-F", "contended,wait_total", *options).lines == expected


def test_verbose_adds_the_stack_from_the_caller_on(busy, tmp_path):
    lines = contention(busy, tmp_path, "-v", "-E", 1).lines

    assert [line.split()[-1] for line in lines[2:]] == ["unmap+0x10", "do_syscall_64+0x10"]


@pytest.mark.parametrize(
    ("flags", "own_frames", "caller"),
    [
        (MUTEX | SPIN, "__mutex_lock.constprop.0 __mutex_lock_slowpath mutex_lock", "pipe_write"),
        (READ, "rwsem_down_read_slowpath down_read_killable mmap_read_lock_killable", "lock_mm_and_find_vma"),
        (SPIN, "__traceiter_contention_begin __pv_queued_spin_lock_slowpath _raw_spin_lock_irqsave", "download"),
        (SPIN, "queued_spin_lock_slowpath _raw_spin_lock_irq", "rwsem_down_write_slowpath"),
        (SPIN | WRITE, "queued_write_lock_slowpath", "do_exit"),
        (0, "__down_common __down down", "console_lock"),
    ],
)
def test_caller_is_the_function_that_took_the_lock(tmp_path, flags, own_frames, caller):
    rec = Traced(LOCKS)
    wait(rec, 1, 2, HEAP_LOCK, flags, f"{own_frames} {caller}")

    assert contention(rec, tmp_path).lines[1].endswith(f" {caller}+0x10")


def test_without_the_kernels_symbols_the_caller_is_unknown(busy, tmp_path):
    lines = run_offperf("lock", "contention", "-i", busy.write(tmp_path)).lines

    assert {line.split()[-1] for line in lines[1:]} == {"Unknown"}


def test_mutex_that_spins_and_then_sleeps_is_one_wait(tmp_path):
    rec = Traced(LOCKS)
    rec.hit("contention_begin", 100, HEAP_LOCK, MUTEX | SPIN, stack=["mutex_lock", "save"])
    wait(rec, 120, 130, HEAP_LOCK + 8, SPIN, "_raw_spin_lock __mutex_lock save")
    wait(rec, 150, 400, HEAP_LOCK, MUTEX, "mutex_lock save")

    assert contention(rec, tmp_path, "-qx,", "-F", "contended,wait_total").lines == [
        "1, 300, mutex, save+0x10",
        "1, 10, spinlock, __mutex_lock+0x10",
    ]


def test_lock_is_not_named_after_a_section(tmp_path):
    rec = Traced(LOCKS)
    wait(rec, 1, 2, rec.address_of("__start_init_stack") + 0x40, SPIN, "tick")

    assert "__start" not in contention(rec, tmp_path, "-l").stdout
