"""`sched latency` and `sched timehist`."""

import pytest

from offperf.model import batch
from support.command import run_offperf
from support.paths import recording
from support.schedules import IDLE, Schedule, mutex_wait


def sched(*arguments):
    return run_offperf("sched", *arguments, "-i", recording("sched"))


def test_latency_prints_what_perf_does():
    lines = sched("latency").stdout.splitlines()

    assert lines[5] == (
        "  bank:(3)              |     21.287 ms |      382 | avg:   0.410 ms | max:   2.660 ms "
        "| max start:    20.584810 s | max end:    20.587470 s"
    )
    assert lines[-3] == "  TOTAL:                |    343.230 ms |      892 |"


def test_latency_sorts_splits_and_filters():
    def names(*flags):
        return [line.partition(" |")[0] for line in sched("latency", *flags).lines[3:-3]]

    assert names("-s", "runtime")[0] == "orders:186"
    assert names("--sort", "switch", "-p")[:4] == ["worker 2:190", "worker 0:188", "worker 1:189", "bank:192"]
    assert sum(int(sched("latency", "-C", cpu).lines[-2].split()[-2]) for cpu in (0, 1)) == 892
    assert "Did you mean 'max'" in run_offperf("sched", "lat", "-s", "mux", "-i", recording("sched"), status=2).stderr


def test_latency_times_the_running_itself_when_the_kernel_did_not(tmp_path):
    assert mutex_wait(tmp_path).run("sched", "latency").lines[3] == (
        "main:7 | 18.000 ms | 1 | avg: 2.000 ms | max: 2.000 ms | max start: 1.030000 s | max end: 1.032000 s"
    )


def test_a_return_that_was_not_seen_is_no_delay(tmp_path):
    rec = Schedule(tmp_path, "main")
    rec.switch(0, 7, "R", 99)
    rec.switch(50, 7, "S", 99)
    result = rec.run("sched", "latency")

    assert "TOTAL: | 0.000 ms | 0 |" in result.lines
    assert "does not show when threads ran again" in result.stderr


def test_timehist_prints_what_perf_does():
    assert sched("timehist", "-VwMnP", "--state", "--show-prio").stdout.splitlines()[:7] == [
        "           time    cpu  012  task name                       prio      wait time  sch delay   run time  "
        "pre-mig time  state",
        "                             [tid/pid]                                    (msec)     (msec)     (msec)     "
        "(msec)",
        "--------------- ------  ---  ------------------------------  --------  ---------  ---------  ---------  "
        "---------  -----",
        "      20.442457 [0000]       perf[185]                                                        "
        "awakened: migration/0[22]",
        "      20.442477 [0000]  s    perf[185]                       120           0.000      0.000      0.000      "
        "0.000      R  next: migration/0[22]         ",
        "      20.442491 [0000]   m     migration/0[22]                                                  "
        "migrated: perf[185] cpu 0 => 1",
        "      20.442518 [0000]  s    migration/0[22]                 0             0.000      0.019      0.041      "
        "0.000      S  next: swapper/0[0]            ",
    ]


def test_threads_that_ended_keep_their_names_and_their_sums():
    lines = sched("timehist", "-S").lines

    assert "20.884763 [0001] bank[191/186] 0.163 0.130 0.589" in lines
    assert "rcu_preempt[19] 2 8 0.232 0.024 0.029 0.035 4.00 0" in lines
    assert "bank[191/186] 190 129 6.237 0.022 0.048 0.589 9.60 12" in lines
    assert "CPU 0 idle for 352.004 msec ( 76.85%)" in lines
    assert "Total number of context switches: 1294" in lines


@pytest.mark.parametrize("flags", [("-SwM", "--state"), ("-IS",)])
def test_the_size_of_a_batch_changes_nothing(monkeypatch, flags):
    whole = sched("timehist", *flags).stdout
    monkeypatch.setattr(batch, "BATCH_SAMPLES", 97)

    assert sched("timehist", *flags).stdout == whole


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        (
            ["-t", "7"],
            [
                "1.010000 [0000] main[7] 0.000 0.000 10.000 lock <- book <- main",
                "1.040000 [0000] main[7] 22.000 2.000 8.000 exit <- main",
            ],
        ),
        (
            ["-C", "1", "-p", "7", "--no-call-graph"],
            ["1.006000 [0001] holder[8/7] 0.000 0.000 5.000", "1.033000 [0001] holder[8/7] 19.000 0.000 8.000"],
        ),
        (
            ["-t", "7", "--time", "1.034,1.036", "--max-stack", "0"],
            ["1.036000 [0000] main[7] 22.000 2.000 2.000 exit <- main"],
        ),
        (["-t", "7", "--time", "1.02,1.031", "-w"], ["1.030000 [0001] holder[8/7] awakened: main[7]"]),
        (["--prio", "0-99"], []),
    ],
)
def test_timehist_filters(tmp_path, flags, lines):
    assert mutex_wait(tmp_path).run("sched", "timehist", *flags).lines[3:] == lines


def test_summaries_split_waits_by_state_and_idle_time_by_who_left(tmp_path):
    rec = mutex_wait(tmp_path)
    idle = rec.run("sched", "timehist", "-Is").lines

    assert "main[7] -1 2 18.000 22.000 0.000 0.000 2.000" in rec.run("sched", "timehist", "-s", "--state").lines
    assert "holder[8/7] -1 1 19.000 19.000 19.000 19.000 0.00 0" in idle
    assert "22.000 1 lock <- book <- main" in idle


def test_a_change_of_priority_a_move_and_a_loss_are_shown(tmp_path):
    rec = Schedule(tmp_path, "main")
    rec.switch(0, 7, "R", IDLE)
    rec.migrate(2, IDLE, 7, 0, 1)
    rec.switch(3, IDLE, "R", 7, cpu=1, priorities=(120, 120))
    rec.switch(4, 7, "S", IDLE, cpu=1, priorities=(110, 120))
    rec.switch(5, IDLE, "R", 7, cpu=1)
    rec.lose(50, cpu=1)
    rec.switch(51, 7, "S", IDLE, cpu=1)

    assert rec.run("sched", "timehist", "-MP", "--show-prio", "-p", 7).lines[4:] == [
        "1.002000 [0000] swapper migrated: main[7] cpu 0 => 1",
        "1.004000 [0001] main[7] 120->110 3.000 3.000 1.000 2.000",
        "1.050000 lost 12 events on cpu 1",
        "1.051000 [0001] main[7] 120 1.000 0.000 0.000 0.000",
    ]


def test_a_name_cannot_forge_a_line(tmp_path):
    rec = mutex_wait(tmp_path)
    rec.names[7] = "a\nforged"
    rec.builder.comm("a\nforged", 10**9 + 41 * 10**6)
    rec.switch(42, IDLE, "R", 7)
    rec.switch(43, 7, "S", IDLE)

    for command in (["latency"], ["timehist", "-Snw"]):
        assert "\nforged" not in (text := rec.run("sched", *command).stdout)
        assert "a\\x0aforged" in text
