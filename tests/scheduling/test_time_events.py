"""The events off-cpu and wall, on recordings whose answers are exact."""

import pytest

import offperf
from offperf.perfdata.features import Feature
from offperf.perfdata.records import RecordType
from support.builder import EventSpec
from support.command import run_offperf
from support.paths import recording
from support.schedules import IDLE, Schedule, mutex_wait, ns

MUTEX_WALL = {
    "main running": 18,
    "main sleeping": 20,
    "main runnable": 2,
    "holder running": 13,
    "holder sleeping": 19,
    "holder disk wait": 7,
}


def warnings(rec, event="off-cpu"):
    profile = rec.open()
    profile.report(event=event)
    return {found.kind for found in profile.diagnostics}


def test_a_wait_is_timed_and_lies_on_the_stack_where_the_thread_left(tmp_path):
    assert mutex_wait(tmp_path).times("off-cpu", "symbol") == {"lock": 22, "nanosleep": 19, "fsync": 7}


@pytest.mark.parametrize("options", [{}, {"big_endian": True}])
def test_wall_gives_each_thread_its_elapsed_time_and_idle_cpus_none(tmp_path, options):
    assert mutex_wait(tmp_path, **options).times("wall") == MUTEX_WALL


def test_wakers_are_named_and_an_interrupt_is_nobodys(tmp_path):
    assert mutex_wait(tmp_path).times("off-cpu", "comm,waker,waker_pid,waker_symbol") == {
        "main holder 8:holder unlock": 22,
        "holder [interrupt] [interrupt] [interrupt]": 19,
        "holder [not recorded] [not recorded] [not recorded]": 7,
    }


def test_running_time_is_shared_out_by_the_periods_of_another_event(tmp_path):
    rec = Schedule(tmp_path, "main", tick=EventSpec("cycles", type=0, period=1000))
    rec.switch(0, IDLE, "R", 7)
    rec.tick(1, 7, "light", period=1000)
    rec.tick(2, 7, "heavy", period=3000)
    rec.switch(8, 7, "X", IDLE)

    assert rec.times("wall", "symbol") == {"light": 2, "heavy": 6}


def test_preemption_is_told_from_sleep_and_an_idle_kernel_thread_is_on_no_disk(tmp_path):
    rec = Schedule(tmp_path, "main kworker")
    rec.switch(0, IDLE, "R", 7)
    rec.switch(1, 7, "R+", 8)
    rec.switch(4, 8, "I", 7)
    rec.switch(9, 7, "X", IDLE)

    assert rec.times("off-cpu") == {"main preempted": 3, "kworker sleeping": 5}


def test_a_thread_counts_from_when_it_is_first_seen_until_it_or_the_recording_ends(tmp_path):
    rec = Schedule(tmp_path, "main asleep_at_first asleep_at_last gone")
    rec.switch(0, IDLE, "R", 10)
    rec.switch(2, 10, "X", 9)
    rec.switch(3, 9, "S", 7)
    rec.wake(50, 7, 8)
    rec.switch(51, 7, "X", 8)
    rec.switch(60, 8, "X", IDLE)

    assert rec.times("wall", "comm") == {"main": 48, "asleep_at_first": 10, "asleep_at_last": 58, "gone": 2}


def test_a_thread_id_that_is_used_again_has_no_time_between_its_lives(tmp_path):
    rec = Schedule(tmp_path, "main job", tracepoints=(), switch_records=True)
    for start in (0, 100):
        rec.start(start, 8)
        rec.switch_in(start + 1, 8, cpu=1)
        rec.end(start + 5, 8, cpu=1)

    assert rec.times("wall", "state", tids=8) == {"runnable": 2, "running": 8}


def test_time_in_which_records_were_lost_is_left_out(tmp_path):
    rec = Schedule(tmp_path, "main other")
    rec.switch(0, IDLE, "R", 7)
    rec.switch(2, 7, "S", 8)
    rec.tick(5, 8, "work")
    rec.lose(100)
    rec.wake(103, 8, 7)
    rec.switch(103, 8, "X", 7)
    rec.switch(104, 7, "X", IDLE)

    assert rec.times("wall") == {"main running": 3, "main sleeping": 6, "other running": 6}
    assert rec.times("off-cpu", "symbol") == {"schedule": 3, "[not sampled]": 3}
    assert "switches-lost" in warnings(rec)


def test_a_loss_on_an_unknown_cpu_cuts_the_running_on_all(tmp_path):
    rec = Schedule(tmp_path, "main")
    rec.switch(0, IDLE, "R", 7)
    rec.lose(100, cpu=-1)
    rec.switch(101, 7, "X", IDLE)

    assert rec.times("wall") == {"main running": 1}


def test_a_wait_whose_sample_is_missing_does_not_get_the_stack_of_another(tmp_path):
    rec = Schedule(tmp_path, "main", switch_records=True)
    rec.switch_in(0, 7)
    rec.tick(1, 7, "crunch")
    rec.switch_out(2, 7)
    rec.switch_in(12, 7)

    assert rec.times("off-cpu", "symbol") == {"[not sampled]": 10}


def test_a_long_loss_is_not_hidden_by_a_short_one_on_another_cpu(tmp_path):
    rec = Schedule(tmp_path, "main other")
    rec.switch(0, IDLE, "R", 7)
    rec.switch(2, 7, "S", IDLE)
    rec.switch(50, IDLE, "R", 8, cpu=1)
    rec.lose(51, cpu=1)
    rec.lose(100)
    rec.switch(101, IDLE, "R", 7)

    assert rec.times("off-cpu") == {"main sleeping": 1}


def test_switches_without_their_counterparts_give_no_time(tmp_path):
    rec = Schedule(tmp_path, "main")
    rec.switch(0, IDLE, "R", 7)
    for at in range(10, 70, 10):
        rec.switch(at, 7, "S", IDLE)

    assert rec.times("wall") == {"main running": 10}
    assert "switches-missing" in warnings(rec)


def test_switch_records_alone_give_lengths_on_the_nearest_samples_stack(tmp_path):
    rec = Schedule(tmp_path, "main", tracepoints=(), switch_records=True)
    rec.switch_in(0, 7)
    rec.switch_out(1, 7, preempted=True)
    rec.switch_in(3, 7)
    rec.tick(4, 7, "main parse")
    rec.switch_out(5, 7)
    rec.switch_in(25, 7)
    rec.end(26, 7)

    assert rec.times("off-cpu", "state,symbol") == {"preempted [not sampled]": 2, "sleeping parse": 20}
    assert rec.times("wall", "comm") == {"main": 26}
    assert "wait-stacks-approximate" in warnings(rec)


@pytest.mark.parametrize("host_offset", [0, 5000], ids=["on the host", "in a container"])
def test_one_process_with_both_kinds_of_switch_counts_each_once_and_no_stranger(tmp_path, host_offset):
    rec = Schedule(tmp_path, "main peer", switch_records=True, host_offset=host_offset)
    rec.switch_in(0, 7)
    rec.switch(4, 7, "S", 99, "read")
    rec.switch_out(4.001, 7)
    rec.switch_in(9, 8, cpu=1)
    rec.wake(10, 8, 7, cpu=1)
    rec.end(11, 8, cpu=1)
    rec.switch_in(12, 7)
    rec.end(15, 7)

    assert rec.times("wall", "comm,state,waker") == {
        "main running [none]": 7,
        "main sleeping peer": 6,
        "main runnable peer": 2,
        "peer running [none]": 2,
    }


def test_with_only_its_own_switches_a_thread_is_back_a_period_before_its_next_sample(tmp_path):
    rec = Schedule(tmp_path, "main")
    rec.tick(1, 7, "work")
    rec.switch(1, 7, "S", IDLE, "read")
    rec.tick(21, 7, "work")
    rec.tick(22, 7, "work")

    assert rec.times("wall", "symbol") == {"read": 19, "work": 2}
    assert "switch-ins-missing" in warnings(rec)


def test_recording_some_cpus_gets_a_warning(tmp_path):
    rec = mutex_wait(tmp_path)
    assert "cpus-missing" not in warnings(rec)

    rec.builder.features[Feature.CMDLINE] = rec.builder.pack("I", 3) + b"".join(
        map(rec.builder.string, ("perf", "record", "-C0,1"))
    )
    assert "cpus-missing" in warnings(rec)


def test_a_range_of_time_cuts_the_waits(tmp_path):
    assert mutex_wait(tmp_path).times("off-cpu", "symbol", time=(ns(20), ns(31))) == {"lock": 11, "nanosleep": 5}


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (["report", "--event", "wall"], "perf record -e cpu-clock -e sched:sched_switch -e sched:sched_waking"),
        (["script", "--event", "off-cpu"], "perf record -g --switch-events"),
        (["report", "--latency"], "perf record -g --switch-events"),
        (["sched", "latency"], "perf sched record"),
        (["sched", "timehist"], "perf sched record"),
        (["report", "--sort", "waker"], "Add --event off-cpu"),
        (["script", "-F", "+state"], "Add --event off-cpu"),
        (["report", "--path-of", "7"], "Add --event critical-path"),
    ],
)
def test_an_error_says_what_to_record_or_add(command, advice):
    assert advice in run_offperf(*command, "-i", recording("flat"), status=2).stderr


def test_summing_waits_early_changes_no_figure():
    profile = offperf.open(recording("waits"))
    summed, single = (
        [(row.pid, row.state, row.waker_pid, row.period, row.samples) for row in report]
        for report in (
            profile.report("pid,state,waker_pid", event="off-cpu", children=False, time=time) for time in ("", "0,")
        )
    )

    assert summed == single
    assert sum(row[-1] for row in summed) == sum(1 for _ in profile.script(event="off-cpu"))


def test_a_misspelled_event_is_set_right(tmp_path):
    assert "Did you mean 'off-cpu'" in mutex_wait(tmp_path).report("-e", "offcpu", status=2).stderr


def test_a_recording_of_all_cpus_is_known_although_they_never_idle(tmp_path):
    rec = Schedule(tmp_path, "main other")
    rec.builder.add(RecordType.THREAD_MAP, rec.builder.pack("Qq16x", 1, -1))
    rec.switch(0, 7, "S", 8)
    rec.switch(10, 8, "R", 7)
    rec.switch(12, 7, "S", 8)
    # A switch to main is missing here, so nothing vouches for its second sleep.
    rec.switch(30, 7, "X", 8)

    assert rec.times("off-cpu")["main sleeping"] == 10
    assert "-a" not in rec.run("report", "--event", "off-cpu").stderr.split()
