"""Writes recordings of what the scheduler did. Times are milliseconds from `START_NS`, and CPUs are 0 unless given."""

import struct

from offperf.perfdata.attr import SampleField
from offperf.perfdata.features import Feature
from offperf.perfdata.records import RecordType
from support.builder import BASIC, MARK_USER, EventSpec
from support.command import run_offperf
from support.named_stacks import NamedStacks
from support.tracepoints import EVENT_ID, tracing_data_of

START_NS = 1_000_000_000
MAIN = 7
IDLE = 0
STATES = {"R": 0, "S": 1, "D": 2, "X": 16, "I": 128, "R+": 256}

_FLAGS = {"unsigned char common_flags": "B"}
_WAKE = {**_FLAGS, "pid_t pid": "i", "int prio": "i"}
_SWITCH = {"pid_t prev_pid": "i", "int prev_prio": "i", "long prev_state": "q"}
_FIELDS = {
    "sched_switch": {**_FLAGS, **_SWITCH, "char next_comm[16]": "16s", "pid_t next_pid": "i", "int next_prio": "i"},
    "sched_waking": _WAKE,
    "sched_migrate_task": {**_WAKE, "int orig_cpu": "i", "int dest_cpu": "i"},
}
_IN_HARD_IRQ = 0x08
_OUT, _PREEMPTED = 1 << 13, 1 << 14


def ns(milliseconds):
    return START_NS + round(milliseconds * 1e6)


class Schedule(NamedStacks):
    """The threads are those of process 7, the recorded command. Event 0 samples running code each millisecond."""

    def __init__(
        self, directory, threads, *, tracepoints=tuple(_FIELDS), switch_records=False, host_offset=0, **options
    ):
        """`threads` names those from 7 on. In a pid namespace, the host's ids are `host_offset` higher."""
        fields = BASIC | SampleField.CPU | SampleField.CALLCHAIN
        flags = ("sample_id_all", *["context_switch"] * switch_records)
        tick = options.pop("tick", EventSpec(period=10**6))._replace(fields=fields, flags=flags)
        traced = [
            EventSpec(f"sched:{name}", fields | SampleField.RAW, type=2, config=number, period=1)
            for number, name in enumerate(tracepoints, EVENT_ID)
        ]
        super().__init__([tick, *traced], folder=directory, jit=True, **options)
        self._tracepoints, self._host_offset = tracepoints, host_offset
        self._order = ">" if self.builder.big_endian else "<"
        formats = {f"sched:{name}": (_FIELDS[name], '""') for name in tracepoints}
        self.builder.features[Feature.TRACING_DATA] = tracing_data_of(formats, order=self._order)
        self.builder.features[Feature.NRCPUS] = self.builder.pack("II", 4, 4)
        self.builder.comm("perf-exec")
        self.names = dict(enumerate(threads.split(), MAIN))
        for tid, name in self.names.items():
            self.builder.comm(name, tid=tid)

    def tick(self, at, tid, stack, period=10**6, cpu=0):
        self.add(*stack.split(), period=period, time_ns=ns(at), tid=tid, cpu=cpu)

    def switch(self, at, leaving, state, coming, stack="schedule", *, cpu=0, priorities=(120, 120)):
        name = self.names.get(coming, "swapper").encode()
        values = self._host(leaving), priorities[0], STATES[state], name, self._host(coming), priorities[1]
        self._hit("sched_switch", at, leaving, stack, cpu, 0, *values)

    def wake(self, at, current, woken, stack="wake", *, cpu=0, in_interrupt=False):
        self._hit("sched_waking", at, current, stack, cpu, _IN_HARD_IRQ * in_interrupt, self._host(woken), 120)

    def migrate(self, at, current, moved, source, target):
        self._hit("sched_migrate_task", at, current, "balance", source, 0, self._host(moved), 120, source, target)

    def switch_in(self, at, tid, cpu=0):
        self.builder.side(RecordType.SWITCH, b"", ns(at), tid=tid, cpu=cpu, misc=0)

    def switch_out(self, at, tid, cpu=0, *, preempted=False):
        self.builder.side(RecordType.SWITCH, b"", ns(at), tid=tid, cpu=cpu, misc=_OUT | _PREEMPTED * preempted)

    def start(self, at, tid, maker=MAIN, cpu=0, kind=RecordType.FORK):
        self.builder.side(
            kind, self.builder.pack("iiiiQ", MAIN, MAIN, tid, maker, ns(at)), ns(at), tid=maker, cpu=cpu, misc=0
        )
        if kind == RecordType.FORK:
            self.builder.comm(self.names[tid], ns(at), tid=tid)

    def end(self, at, tid, cpu=0):
        self.start(at, tid, tid, cpu, RecordType.EXIT)

    def lose(self, at, cpu=0):
        self.builder.side(RecordType.LOST, self.builder.words([100, 12]), ns(at), cpu=cpu)

    def times(self, event, sort="comm,state", **query):
        """Milliseconds by the values of the keys, joined by blanks."""
        rows = self.open().report(sort, event=event, children=False, **query)
        return {" ".join(str(getattr(row, key)) for key in sort.split(",")): row.period / 1e6 for row in rows}

    def run(self, *command, status=0):
        return run_offperf(
            *command, "-i", self.save(), *["--symfs", self.folder] * ("latency" not in command), status=status
        )

    def _host(self, tid):
        return tid and tid + self._host_offset

    def _hit(self, name, at, current, stack, cpu, *values):
        raw = struct.pack(self._order + "i" + "".join(_FIELDS[name].values()), self._host(current), *values)
        chain = [self.address(function) for function in reversed(stack.split())]
        where = {"pid": current and MAIN, "tid": current, "cpu": cpu, "event": 1 + self._tracepoints.index(name)}
        self.builder.sample(chain[0], ns(at), chain=[MARK_USER, *chain], raw=raw, **where)


def mutex_wait(directory, **options):
    """From 0 to 40: main runs for 10, waits 22 for a lock whose holder sleeps 15 and runs 5, and runs for 8."""
    rec = Schedule(directory, "main holder", **options)
    rec.switch(0, IDLE, "R", 7)
    rec.switch(1, IDLE, "R", 8, cpu=1)
    rec.tick(5, 7, "main parse")
    rec.switch(6, 8, "S", IDLE, "thread audit nanosleep", cpu=1)
    rec.switch(10, 7, "S", IDLE, "main book lock")
    rec.wake(25, IDLE, 8, "timer", cpu=1, in_interrupt=True)
    rec.switch(25, IDLE, "R", 8, cpu=1)
    rec.tick(27, 8, "thread audit flush", cpu=1)
    rec.wake(30, 8, 7, "thread audit unlock", cpu=1)
    rec.switch(32, IDLE, "R", 7)
    rec.switch(33, 8, "D", IDLE, "thread save fsync", cpu=1)
    rec.tick(35, 7, "main reply")
    rec.switch(40, 7, "X", IDLE, "main exit")
    return rec
