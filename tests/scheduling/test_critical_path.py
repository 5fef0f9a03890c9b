"""The critical path: by hand for chains, interrupts and losses, and against a plain model for random schedules."""

import random
from collections import Counter

import pytest

from offperf.model import batch
from support.schedules import IDLE, MAIN, Schedule, mutex_wait


def test_a_wait_goes_to_what_the_waker_was_doing(tmp_path):
    rec = mutex_wait(tmp_path)

    assert rec.times("critical-path") == {
        "main running": 18,
        "main runnable": 2,
        "holder sleeping": 15,
        "holder running": 5,
    }
    assert rec.times("critical-path", "symbol") == {"parse": 9, "reply": 9, "lock": 2, "nanosleep": 15, "flush": 5}


def test_another_thread_can_be_followed(tmp_path):
    rec = mutex_wait(tmp_path)

    assert rec.times("critical-path", "comm", path_of=8) == {"holder": 39}
    assert "no thread 99" in rec.run("report", "-e", "critical-path", "--path-of", 99, status=2).stderr


def test_a_thread_that_never_took_a_name_can_be_followed_without_stacks(tmp_path):
    rec = Schedule(tmp_path, "main")
    rec.switch(0, 8, "S", IDLE)
    rec.switch(5, IDLE, "R", 8)

    printed = rec.run("script", "--event", "critical-path", "--path-of", 8, "-F", "tid,period")

    assert printed.stdout.split() == ["8", "5000000"]


def test_a_chain_is_followed_to_its_end_and_no_further_back_than_the_wait(tmp_path):
    rec = Schedule(tmp_path, "main proxy database bystander")
    for tid in rec.names:
        rec.switch(0, IDLE, "R", tid, cpu=tid - MAIN)
    rec.switch(4, 7, "S", IDLE)
    rec.switch(6, 8, "S", IDLE, cpu=1)
    rec.switch(10, 9, "D", IDLE, cpu=2)
    rec.wake(30, 10, 9, cpu=3, in_interrupt=True)
    rec.switch(30, IDLE, "R", 9, cpu=2)
    rec.wake(31, 9, 8, cpu=2)
    rec.switch(33, IDLE, "R", 8, cpu=1)
    rec.wake(36, 8, 7, cpu=1)
    rec.switch(36, IDLE, "R", 7)
    rec.switch(40, 7, "X", IDLE)

    assert rec.times("critical-path") == {
        "main running": 8,
        "proxy running": 5,
        "proxy runnable": 2,
        "database running": 5,
        "database disk wait": 20,
    }


def test_a_wait_for_a_thread_that_was_made_meanwhile_leads_to_its_maker(tmp_path):
    rec = Schedule(tmp_path, "main boss job")
    rec.switch(0, IDLE, "R", 7)
    rec.switch(1, 7, "S", 8)
    rec.start(5, 9, maker=8)
    rec.switch(6, 8, "X", 9)
    rec.wake(9, 9, 7)
    rec.switch(9, 9, "X", 7)
    rec.switch(10, 7, "X", IDLE)

    assert rec.times("critical-path", "pid,state") == {"7 running": 2, "8 running": 4, "9 runnable": 1, "9 running": 3}


def test_a_join_leads_to_the_thread_that_ended_although_its_wake_up_is_not_recorded(tmp_path):
    rec = Schedule(tmp_path, "main job", switch_records=True)
    rec.switch_in(0, 7)
    rec.start(1, 8)
    rec.switch_in(1, 8, cpu=1)
    rec.switch(2, 7, "S", IDLE, "join")
    rec.switch_out(2, 7)
    rec.end(20, 8, cpu=1)
    rec.switch_in(21, 7)
    rec.end(22, 7)

    assert rec.times("critical-path") == {"main running": 3, "main runnable": 1, "job running": 18}


def test_what_the_waker_did_before_it_was_seen_stays_with_the_sleeper(tmp_path):
    rec = Schedule(tmp_path, "main late")
    rec.switch(0, IDLE, "R", 7)
    rec.switch(1, 7, "S", IDLE)
    rec.switch(15, IDLE, "R", 8)
    rec.wake(19, 8, 7)
    rec.switch(19, 8, "X", 7)
    rec.switch(20, 7, "X", IDLE)

    assert rec.times("critical-path") == {"main running": 2, "main sleeping": 14, "late running": 4}


def test_a_loss_leaves_a_gap_and_the_waker_gets_only_what_came_after_it(tmp_path):
    rec = Schedule(tmp_path, "main peer")
    rec.switch(0, IDLE, "R", 7)
    rec.switch(1, 7, "S", 8)
    rec.tick(3, 8, "work")
    rec.lose(50)
    rec.wake(55, 8, 7)
    rec.switch(55, 8, "X", 7)
    rec.switch(56, 7, "X", IDLE)

    assert rec.times("critical-path") == {"main running": 2, "main sleeping": 2, "peer running": 5}


def random_schedule(directory, seed, steps=150):
    """Also gives each thread's state and waker in each millisecond. Every thread has a CPU of its own."""
    rec, chance = Schedule(directory, "t7 t8 t9 t10"), random.Random(seed)
    states, history = dict.fromkeys(rec.names, "running"), {tid: [] for tid in rec.names}
    for tid in states:
        rec.switch(0, IDLE, "R", tid, cpu=tid)
    for at in range(1, steps + 1):
        for tid, state in states.items():
            history[tid].append([state, None])
        tid = chance.choice(list(states))
        if states[tid] == "running":
            letter, states[tid] = chance.choice([("S", "sleeping"), ("D", "disk wait"), ("R", "preempted")])
            rec.switch(at, tid, letter, IDLE, cpu=tid)
        elif states[tid] in ("preempted", "runnable"):
            rec.switch(at, IDLE, "R", tid, cpu=tid)
            states[tid] = "running"
        else:
            current = chance.choice([IDLE, *(other for other in states if states[other] == "running")])
            in_interrupt = not current or chance.random() < 0.3
            rec.wake(at, current, tid, cpu=current, in_interrupt=in_interrupt)
            for moment in reversed(history[tid]):
                if moment[0] != states[tid]:
                    break
                moment[1] = None if in_interrupt else current
            states[tid] = "runnable"
    return rec, history


@pytest.mark.parametrize("seed", range(12))
def test_random_schedules_agree_with_a_model_whatever_the_size_of_a_batch(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(batch, "BATCH_SAMPLES", (1, 7, 1000)[seed % 3])
    rec, history = random_schedule(tmp_path, seed)

    def waited_for(tid, at):
        state, waker = history[tid][at]
        return waited_for(waker, at) if waker else f"t{tid} {state}"

    assert rec.times("wall") == Counter(f"t{tid} {state}" for tid, moments in history.items() for state, _ in moments)
    assert rec.times("critical-path") == Counter(waited_for(MAIN, at) for at in range(len(history[MAIN])))
