"""The events off-cpu, wall and critical-path, as sources of samples.

A sample is a stretch of time: its period is the length, and its time is the end. It has these extra columns:
`state` (a ThreadState), `woken_by` (a WokenBy), and `waker_pid`, `waker_tid`, `waker_epoch`, `waker_location` and
`waker_stack`, which are -1 where they are not known.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from offperf import _native
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID
from offperf.model.scheduling import CRITICAL_PATH, NO_STACK, OFF_CPU, WAITING_STATES, ThreadState
from offperf.model.tables import CpuMode
from offperf.perfdata.attr import EventType, SampleField
from offperf.perfdata.recording import Event
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.records import recorded_samples
from offperf.sources.scheduling.critical_path import followed_thread, path_through
from offperf.sources.scheduling.evidence import RECORD_WAITS, Evidence, Role, evidence_of, lacking
from offperf.sources.scheduling.machine import STRETCH, TICK, UNBORN, Machine, Rows

EXTRA_COLUMNS = ("state", "woken_by", "waker_pid", "waker_tid", "waker_epoch", "waker_location", "waker_stack")
_ALWAYS = SampleField.IP | SampleField.TID | SampleField.TIME | SampleField.PERIOD


def with_time_event(profile: ResolvedProfile, name: str, path_of: int | None = None) -> ResolvedProfile:
    """The same profile, with the samples of one of these events in place of the recorded ones."""
    evidence, recording = evidence_of(profile), profile.recording
    if not evidence.has_waits:
        raise lacking(profile, f"the event '{name}' is derived from context switches")
    if name != OFF_CPU:
        # These two read the recording twice, and asking now makes a pipe keep what it delivers.
        recording.stream.can_read_again()
    _explain_limits(profile, evidence, name)
    fields = _ALWAYS | (SampleField.CPU if recording.has(SampleField.CPU) else 0)
    fields |= SampleField.CALLCHAIN if profile.has_stacks else 0
    # It is described as a clock, which is how the views know that its periods are nanoseconds.
    attr = recording.events[0].attr._replace(
        type=EventType.SOFTWARE, config=0, sample_type=int(fields), sample_period=1, branch_sample_type=0
    )
    sums = partial(_summed_waits, evidence) if name == OFF_CPU and evidence.has_switches else None
    return profile.with_source(partial(_samples, evidence, name, path_of), [Event(name, attr, (), 0)], sums)


def waker_threads(profile: ResolvedProfile, rows: SampleBatch) -> I32:
    """For samples of these events: the thread that ended each wait, or -1."""
    pid, tid, epoch = (np.ascontiguousarray(rows.extra[f"waker_{name}"]) for name in ("pid", "tid", "epoch"))
    threads, known = np.full(rows.size, NO_ID, np.int32), tid > 0
    threads[known] = profile.timeline.names.threads_at(pid[known], tid[known], epoch[known])
    return threads


def as_samples(
    profile: ResolvedProfile, stretches: Iterable[Rows], *, stacks: bool, summed: bool = False
) -> Iterator[SampleBatch]:
    """Turns stretches into samples. If they are `summed`, each stands for several that are alike."""
    count, nowhere = 0, profile.stand_in_location(NO_STACK)
    no_stack = profile.add_stacks(np.full(1, NO_ID, np.int32), np.arange(2), np.full(1, nowhere, np.int32)).item()
    for rows in stretches:
        columns = _native.stretch_columns(rows.view(np.uint64), nowhere, no_stack if stacks else NO_ID, CpuMode.USER)
        end_ns, length_ns, pid, tid, epoch, cpu, location, stack, misc = columns
        yield SampleBatch.of(
            len(rows),
            count,
            time_ns=end_ns,
            period=length_ns,
            cpu=cpu,
            misc=misc,
            thread=profile.timeline.names.threads_at(pid, tid, epoch),
            location=location,
            stack=stack,
            epoch=epoch,
            extra={name: rows[name] for name in EXTRA_COLUMNS},
            **({"count": rows["count"].copy()} if summed else {}),
        )
        count += len(rows)


def bpf_stretches(profile: ResolvedProfile, evidence: Evidence, *, running: bool, stacks: bool) -> Iterator[Rows]:
    """`perf record --off-cpu` gives the lengths of waits, and no switches. Running time is then what was sampled."""
    ticks = evidence.events(Role.TICK) if running else []
    is_timed = np.array([event.attr.is_clock for event in profile.recording.events])
    is_timed[evidence.bpf_waits] = True
    for batch in recorded_samples(profile, stacks):
        batch = batch.take(np.isin(batch.event, evidence.bpf_waits + ticks))
        rows = np.zeros(batch.size, STRETCH)
        for name in ("waker_pid", "waker_tid", "waker_location", "waker_stack"):
            rows[name] = NO_ID
        for name in ("epoch", "cpu", "location", "stack"):
            rows[name] = getattr(batch, name)
        rows["pid"], rows["tid"] = profile.threads.pid[batch.thread], profile.threads.tid[batch.thread]
        rows["end_ns"], rows["cpu_mode"] = batch.time_ns, batch.misc & 7
        rows["length_ns"] = np.where(is_timed[batch.event], batch.period, np.uint64(evidence.tick_ns))
        rows["state"] = np.where(np.isin(batch.event, ticks), ThreadState.RUNNING, ThreadState.SLEEPING)
        yield rows[(rows["tid"] != 0) & (rows["length_ns"] > 0)]


def _samples(
    evidence: Evidence, name: str, path_of: int | None, profile: ResolvedProfile, stacks: bool
) -> Iterator[SampleBatch]:
    recorded = profile.recorded
    if not evidence.has_switches:
        stretches = bpf_stretches(recorded, evidence, running=name != OFF_CPU, stacks=stacks)
        if name == CRITICAL_PATH:
            recorded.read_to_end()
            tid = followed_thread(recorded, path_of)
            stretches = (rows[rows["tid"] == tid] for rows in stretches)
    elif name == OFF_CPU:
        stretches = Machine(recorded, evidence, WAITING_STATES).stretches(stacks=stacks)
    elif name == CRITICAL_PATH:
        machine = Machine(recorded, evidence, (*ThreadState, TICK, UNBORN))
        stretches = path_through(machine.stretches(stacks=stacks), recorded, path_of)
    else:
        stretches = _wall_stretches(recorded, evidence, stacks=stacks)
    return as_samples(profile, stretches, stacks=stacks)


def _summed_waits(evidence: Evidence, profile: ResolvedProfile, stacks: bool) -> Iterator[SampleBatch]:
    stretches = Machine(profile.recorded, evidence, WAITING_STATES, sums=True).stretches(stacks=stacks)
    return as_samples(profile, stretches, stacks=stacks, summed=True)


def _wall_stretches(profile: ResolvedProfile, evidence: Evidence, *, stacks: bool) -> Iterator[Rows]:
    """A first pass counts each thread's running time and samples, so that the second can share that time out."""
    shares = _native.RunningShares()
    if evidence.events(Role.TICK):
        for rows in Machine(profile, evidence, (ThreadState.RUNNING, TICK)).bare_stretches():
            shares.count(rows.view(np.uint64))
    for rows in Machine(profile, evidence, (*ThreadState, TICK)).stretches(stacks=stacks):
        yield shares.apply(rows.view(np.uint64)).view(STRETCH)


def _explain_limits(profile: ResolvedProfile, evidence: Evidence, name: str) -> None:
    add = partial(profile.diagnostics.add, path=profile.recording.path, remedy=f"Record with '{RECORD_WAITS}'.")
    has_ticks = bool(evidence.events(Role.TICK)) and (evidence.has_switches or evidence.tick_ns)
    if evidence.has_switch_records and not evidence.events(Role.SWITCH):
        message = "switch records hold no stacks, so a wait's stack is only that of the nearest sample before it"
        add("wait-stacks-approximate", message)
    if name != OFF_CPU and not has_ticks:
        fate = f"is shown as {NO_STACK}" if evidence.has_switches else "is left out"
        add("running-not-sampled", f"it has no samples that time running code, so running time {fate}")
    if name == CRITICAL_PATH and not (evidence.has_switches and evidence.events(Role.WAKE)):
        add("wake-ups-missing", "it does not say who woke whom, so the critical path never leaves its thread")
