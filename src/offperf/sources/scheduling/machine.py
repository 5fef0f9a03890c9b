"""Runs the scheduler's state machine, native/scheduling/scheduler.hpp, over a recording."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offperf import _native
from offperf.model.batch import RecordBuffer, SampleBatch
from offperf.model.columns import I32
from offperf.model.parallel import one_behind
from offperf.perfdata.chunks import Chunk
from offperf.perfdata.side_records import SideRecords
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.records import chunks_with_samples
from offperf.sources.scheduling.evidence import Evidence, Role, announces_all_switches

Rows: TypeAlias = NDArray[np.void]


def _layout(**names_by_type: str) -> np.dtype[np.void]:
    return np.dtype([(name, kind) for kind, names in names_by_type.items() for name in names.split()])


# The structs of these names in native/scheduling/, where their fields are explained.
STRETCH = _layout(
    u8="end_ns length_ns known_ns count",
    i4="pid tid epoch cpu location stack waker_pid waker_tid waker_epoch waker_location waker_stack",
    u1="state woken_by cpu_mode awaits_work",
)
TURN = _layout(
    u8="waited_ns delay_ns delay_before_move_ns ran_ns",
    i4="row epoch pid tid other_pid other_tid priority_on_arrival",
    u1="happening state_before",
    u2="has_moved",
)
THREAD_TOTALS = _layout(
    u8="running_ns waiting_ns accounted_ns delays delay_ns longest_delay_ns longest_delay_end_ns", i4="pid tid"
)

_FEWEST_SUMS = 4096
"""Sums go on growing over many chunks until there are so many, since every batch has a cost of its own."""

NO_PRIORITY = -(1 << 31)
TICK, UNBORN = 5, 6
"""States besides those of ThreadState: a sample of running code, and the time before a thread was made."""


class _Settings(NamedTuple):
    """`SchedulerOptions` in native/scheduling/scheduler.hpp."""

    asleep_bits: int
    disk_bits: int
    awaits_work_bits: int
    dead_bits: int
    tick_ns: int
    has_switch_records: bool
    has_switch_samples: bool
    has_wake_ups: bool
    wanted_states: int
    wants_sums: bool
    wants_turns: bool
    wants_parallelism: bool
    only_cpu: int


class _Input(NamedTuple):
    """`SampleSpans` and `SideSpans` in native/scheduling/moments.hpp, with the records that they point into."""

    buffer: RecordBuffer
    samples: dict[str, Any]
    side: dict[str, Any]
    announces_all_switches: bool


class Machine:
    """Follows the state of every thread. Make a new one for each pass over the recorded profile."""

    def __init__(
        self,
        profile: ResolvedProfile,
        evidence: Evidence,
        states: Iterable[int] = (),
        *,
        sums: bool = False,
        turns: bool = False,
        parallelism: bool = False,
        only_cpu: int = -1,
    ) -> None:
        def bits(letters: Iterable[str]) -> int:
            return sum({evidence.state_bits.get(letter, 0) for letter in letters})

        self._profile, self._evidence = profile, evidence
        settings = _Settings(
            asleep_bits=bits(evidence.state_bits),
            disk_bits=bits("D"),
            awaits_work_bits=bits("IN"),
            dead_bits=bits("XZx"),
            tick_ns=evidence.tick_ns,
            has_switch_records=evidence.has_switch_records,
            has_switch_samples=bool(evidence.events(Role.SWITCH)),
            has_wake_ups=bool(evidence.events(Role.WAKE)),
            wanted_states=sum(1 << state for state in set(states)),
            wants_sums=sums,
            wants_turns=turns,
            wants_parallelism=parallelism,
            only_cpu=only_cpu,
        )
        self._gives_stretches = bool(settings.wanted_states) or parallelism
        self._fewest_stretches = _FEWEST_SUMS if sums else 0
        self._native = _native.Scheduler(settings)

    def stretches(self, *, stacks: bool) -> Iterator[Rows]:
        """Reads the recording, and gives the stretches of the wanted states as they end."""
        inputs = starmap(self._input_of, chunks_with_samples(self._profile, stacks))
        yield from filter(len, one_behind(self._feed, inputs))
        yield self.finish()

    def bare_stretches(self) -> Iterator[Rows]:
        """The same without locations and stacks, which is quicker."""
        yield from map(self._feed, map(self._input_of, self._profile.chunks()))
        yield self.finish()

    def turns(self, chunk: Chunk) -> Rows:
        """A row for each switch, wake-up and move in the chunk. Every chunk must come here, in order."""
        self._feed(self._input_of(chunk))
        return self._native.take_turns().view(TURN)

    def parallelism(self, batch: SampleBatch) -> I32:
        """How many threads were running at each sample. Every batch of recorded samples must come here, whole."""
        assert batch.records
        threads, first = self._profile.threads, batch.number[0] if batch.size else 0
        samples = {name: getattr(batch, name) for name in ("time_ns", "period", "event", "misc", "cpu", "epoch")}
        samples |= {"pid": threads.pid[batch.thread], "tid": threads.tid[batch.thread], **batch.extra}
        self._feed(self._input(batch.records, samples, batch.side, first))
        counts = self._native.take_parallelism()
        return np.pad(counts, (0, batch.size - len(counts)))

    def totals(self) -> Rows:
        """Reads the recording, and gives each thread's running time, waiting time and delays."""
        deque(self.bare_stretches(), maxlen=0)
        return self._native.totals().view(THREAD_TOTALS)

    @property
    def sees_all_threads(self) -> bool:
        """Whether the records so far are of whole CPUs, and not of some threads."""
        return self._native.whole_cpus() > 0

    def finish(self) -> Rows:
        """Gives the stretches that the end of the recording cuts off, and reports what was doubtful."""
        self._native.finish()
        self._report_doubts()
        return self._native.take_stretches().view(STRETCH)

    def _input_of(self, chunk: Chunk, batch: SampleBatch | None = None) -> _Input:
        """Without the chunk's samples as a `batch`, stretches have no location and no stack."""
        samples = dict(chunk.samples)
        if batch is None:
            samples["epoch"] = self._profile.timeline.epochs_of_samples(chunk.first_sample, chunk.size)
        else:
            samples |= {"epoch": batch.epoch, "location": batch.location}
            samples |= {"stack": batch.stack} if "stack_end" in batch.extra else {}
        return self._input(chunk.buffer, samples, chunk.side, chunk.first_sample)

    def _input(self, buffer: RecordBuffer, samples: dict[str, Any], side: SideRecords, first_sample: int) -> _Input:
        epochs = self._profile.timeline.epochs_after(side)
        columns = side._asdict() | {"position": side.position - first_sample, "epoch": epochs}
        return _Input(buffer, samples, columns, announces_all_switches(self._profile, self._evidence, side))

    def _feed(self, given: _Input) -> Rows:
        """Gives the stretches that have ended. It leaves the profile alone, so another thread may do it."""
        if given.announces_all_switches:
            self._native.expect_all_threads()
        self._native.feed(given.buffer.parser, self._evidence.roles.ravel(), given.samples, given.side)
        if self._native.stretch_count() < self._fewest_stretches:
            return np.empty(0, STRETCH)
        return self._native.take_stretches().view(STRETCH)

    def _report_doubts(self) -> None:
        losses, contradictions, inferred_returns = self._native.findings()
        add, path = self._profile.diagnostics.add, self._profile.recording.path
        if losses:
            message = "records were lost, so the time around each loss is left out for the threads that it may concern"
            add("switches-lost", message, path=path, remedy="Record with a larger buffer, as in -m 64M.")
        elif contradictions:
            message = f"{contradictions} switches lack their counterpart, so the time before each is left out"
            done = {"-a": self.sees_all_threads, "--switch-events": self._evidence.has_switch_records}
            options = " and ".join(option for option, is_done in done.items() if not is_done)
            add("switches-missing", message, path=path, remedy=f"Add {options} to perf record." if options else None)
        if inferred_returns:
            if not self._gives_stretches:
                effect = "the waits and turns for which that is not known are left out"
            elif self._evidence.tick_ns:
                effect = "the length of a wait is up to one sampling period off"
            else:
                effect = "the length of a wait may include the running after it"
            message = f"it does not show when threads ran again, so {effect}"
            add("switch-ins-missing", message, path=path, remedy="Add --switch-events or -a to perf record.")
        features = self._profile.recording.features
        names_cpus = any(word.startswith(("-C", "--cpu")) for word in features.command_line)
        if names_cpus and 0 < self._native.whole_cpus() < features.cpus_online:
            message = "only some CPUs were recorded, so the time that a thread spent on the others counts as waiting"
            add("cpus-missing", message, path=path, remedy="Record with -a in place of -C.")
