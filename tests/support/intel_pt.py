"""Writes Intel PT packets as a processor would for some code, and recordings that hold them.

The TSC counts nanoseconds, and each instruction takes one cycle, which is one tick.
"""

import hashlib
import re
from bisect import bisect_right

from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.records import RecordType as R
from support.aux_trace import add_piece, add_time_conversion, add_trace_info
from support.builder import EventSpec, RecordingBuilder
from support.command import run_offperf
from support.x86_code import FILE_OFFSET

PSB, PSBEND, OVF = b"\x02\x82" * 8, b"\x02\x23", b"\x02\xf3"
TIP, PGE, PGD, FUP = 0x0D, 0x11, 0x01, 0x1D
CYC, POWER, MTC, TSC, NO_COMPRESSION, BRANCHES, EVENTS = 2, 1 << 4, 1 << 9, 1 << 10, 1 << 11, 1 << 13, 1 << 31
TICKS_PER_CRYSTAL, MTC_SHIFT, RATIO = 25, 3, 10
MTC_PERIOD = TICKS_PER_CRYSTAL << MTC_SHIFT
PMU = 8
START_NS = 1_000_000


def little(value, size):
    return (value % 256**size).to_bytes(size, "little")


class Cpu:
    """`instructions` and `branches` are the truth. Code outside `traced`, a range, is behind an address filter."""

    def __init__(self, *codes, config=TSC | MTC | CYC, time_ns=START_NS, psb_every=4096, traced=None, **forms):
        self.code = {at: instruction for code in codes for at, instruction in code.instructions.items()}
        self.config, self.time_ns, self.psb_every, self.traced = config, time_ns, psb_every, traced
        self.tnt_size, self.defers = 47 if forms.get("long_tnt") else 6, forms.get("defers", False)
        self.data, self.instructions, self.times, self.branches = bytearray(), [], [], []
        self.ip, self.is_on, self.mode, self.stack = 0, False, forms.get("mode", 1), []
        self._bits, self._bits_ns, self._deferred, self._calls = [], 0, [], []
        self._last_ip, self._cyc_ns, self._next_psb = 0, time_ns, 0
        self._next_mtc = (time_ns // MTC_PERIOD + 1) * MTC_PERIOD
        self.psb()

    # What happens

    def start(self, ip):
        self.packet(bytes([0x99, self.mode]), timed=False)
        self.address(PGE, ip)
        self.ip, self.is_on = ip, True
        self.branches.append((0, ip))
        return self

    def run(self, until=None, *choices, count=None, choose=None):
        """Up to an address, a count or the end of tracing. Each branch that the code does not decide takes a choice."""
        choices, done = iter(choices), 0
        choose = choose or (lambda ip, kind: next(choices))
        code, instructions, times = self.code, self.instructions, self.times
        while self.is_on and done != count and (self.ip != until or not done):
            ip = self.ip
            kind, self.ip, target = code[ip]
            done, self.time_ns = done + 1, self.time_ns + 1
            instructions.append(ip)
            times.append(self.time_ns)
            if self.time_ns >= self._next_mtc:
                self.idle(0)
            if kind:
                self._branch(ip, kind, target, choose)
                if len(self.data) >= self._next_psb:
                    self.psb()
        return self

    def interrupt(self, handler=None):
        self.address(FUP, self.ip)
        self.address(TIP if handler else PGD, handler)
        self.branches.append((self.ip, handler or 0))
        self.ip, self.is_on = handler or self.ip, bool(handler)
        return self

    def idle(self, length_ns):
        end_ns = self.time_ns + length_ns
        while self._next_mtc <= end_ns:
            if self.config & MTC:
                self.packet(bytes([0x59, self._next_mtc // MTC_PERIOD & 255]), at_ns=self._next_mtc)
            self._next_mtc += MTC_PERIOD
        self.time_ns = end_ns
        return self

    def overflow(self, ip):
        """All that ran since the last packet is lost. Call it just after one."""
        self.packet(OVF)
        self.address(FUP, ip)
        self.ip, self._calls = ip, []
        self.branches.append((0, ip))
        return self

    def transaction(self, *, is_in, aborts_to=None):
        self.packet(bytes([0x99, 0x20 | is_in | 2 * bool(aborts_to)]))
        return self.interrupt(aborts_to) if aborts_to else self.address(FUP, self.ip)

    def psb(self):
        self.packet(PSB, timed=bool(self.data))
        self._last_ip, self._calls = 0, []
        crystal, rest = divmod(self.time_ns, TICKS_PER_CRYSTAL)
        if self.config & TSC:
            self.data += b"\x19" + little(self.time_ns, 7)
        if self.config & MTC:
            self.data += b"\x02\x73" + little(crystal, 2) + b"\0" + little(rest, 2)
        self.data += bytes([0x02, 0x03, RATIO, 0, 0x99, self.mode, 0x99, 0x20])
        self.data += (self._address(FUP, self.ip) if self.is_on else b"") + PSBEND
        self._next_psb = len(self.data) + self.psb_every
        return self

    def finish(self):
        if self.is_on:
            self.interrupt()
        self._flush()
        return bytes(self.data)

    # Packets

    def packet(self, raw, *, timed=True, at_ns=None):
        self._flush()
        self.data += (self._cyc(at_ns or self.time_ns) if timed else b"") + raw
        return self

    def address(self, kind, ip):
        self._flush()
        return self.packet(self._address(kind, ip))

    def _address(self, kind, ip):
        if ip is None:
            return bytes([kind])
        changed, self._last_ip = (ip ^ self._last_ip).bit_length(), ip
        form, size = (1, 2) if changed <= 16 else (2, 4) if changed <= 32 else (3, 6) if ip % 3 else (6, 8)
        return bytes([kind | (4 if form == 3 and changed <= 48 and ip % 2 else form) << 5]) + little(ip, size)

    def _cyc(self, time_ns):
        if not self.config & CYC or time_ns <= self._cyc_ns:
            return b""
        count, self._cyc_ns = time_ns - self._cyc_ns, time_ns
        raw, count = [(count & 31) << 3 | (count > 31) << 2 | 3], count >> 5
        while count:
            raw, count = [*raw, (count & 127) << 1 | (count > 127)], count >> 7
        return bytes(raw)

    def _flush(self):
        if self._bits:
            bits = int("1" + "".join(self._bits), 2)
            self.data += self._cyc(self._bits_ns)
            self.data += bytes([bits << 1]) if len(self._bits) <= 6 else b"\x02\xa3" + little(bits, 6)
            self.data += b"".join(self._address(TIP, target) for target in self._deferred)
            self._bits, self._deferred = [], []

    def _bit(self, is_taken):
        self._bits_ns = self._bits_ns if self._bits else self.time_ns
        self._bits.append("01"[is_taken])
        if len(self._bits) == self.tnt_size:
            self._flush()

    def _branch(self, ip, kind, target, choose):
        after, compresses = self.ip, not self.config & NO_COMPRESSION
        if kind == "ptwrite":
            value, has_ip = choose(ip, kind)
            self.packet(bytes([0x02, 0x32 | has_ip << 7]) + little(value, 8))
            return has_ip and self.address(FUP, ip)
        if kind == "jcc" and not choose(ip, kind):
            return self._bit(False)
        if kind.startswith("ret"):
            popped = self.stack.pop() if self.stack else None
            target = popped if kind == "ret" else choose(ip, kind)
        elif kind not in ("jcc", "call", "jmp"):
            target = choose(ip, kind)
        if kind.startswith("call") and target != after:
            self.stack.append(after)
            self._calls = [*self._calls[-63:], after]
        self.ip = target or after
        self.branches.append((ip, target or 0))
        is_expected = kind.startswith("ret") and self._calls and self._calls.pop() == target
        if target is None or (self.traced and target not in self.traced):
            self.is_on = False
            self.address(PGD, target)
        elif kind == "jcc" or (is_expected and compresses):
            self._bit(True)
        elif self.defers and self._bits and (kind in ("call*", "jmp*") or (kind == "ret" and not compresses)):
            self._deferred.append(target)
        elif kind not in ("call", "jmp"):
            self.address(TIP, target)
        return None


def random_run(rng, code, cpu, instructions, predictability=0.5):
    """Of a `random_program`, with system calls and interrupts. A second call goes on with the same run."""
    starts = [at for _, at, _ in code.functions[1:]]

    def choose(ip, kind):
        if kind == "jcc":
            is_usually_taken = ip < starts[0] or (ip % 2 == 0 and code.instructions[ip].target > ip)
            return is_usually_taken == (rng.random() < predictability)
        if kind == "syscall":
            return None
        return starts[rng.randrange(0 if kind == "call*" else bisect_right(starts, ip), len(starts))]

    if not cpu.is_on:
        cpu.start(code["main"])
    while len(cpu.instructions) < instructions:
        if cpu.run(count=rng.randrange(1, 2 + instructions // 8), choose=choose).is_on:
            cpu.interrupt()
        cpu.idle(rng.randrange(1000)).start(cpu.ip)
    return cpu


class TraceRecording(RecordingBuilder):
    """`folder` takes the recording and serves as the symfs. Event 0 is the trace; `others` follow."""

    def __init__(self, folder, config=TSC | MTC | CYC, *, per_cpu=False, kernel=False, snapshot=False, others=()):
        fields = F.IDENTIFIER | F.IP | F.TID | F.TIME | (F.CPU if per_cpu else 0)
        flags = ("sample_id_all", "exclude_hv", "context_switch", *([] if kernel else ["exclude_kernel"]))
        trace = EventSpec("intel_pt//", fields, PMU, config | MTC_SHIFT << 14, 1, flags)
        super().__init__(events=[trace, *others], attr_size=128)
        self.folder, self.per_cpu = folder, per_cpu
        add_time_conversion(self)
        clocks = [MTC, 15 << 14, TICKS_PER_CRYSTAL, 1, CYC, RATIO, 0, 0]
        add_trace_info(self, 1, [PMU, 0, 1, 0, 1, TSC, NO_COMPRESSION, 3 * per_cpu, snapshot, per_cpu, *clocks])
        self.comm("app")

    def load(self, code, path="/app", time_ns=0, *, pid=None, **options):
        """Writes the code's file, and maps it."""
        build_id = hashlib.sha1(code.bytes).digest()
        code.elf(build_id, **options).write(self.folder / path.lstrip("/"))
        self.mmap(
            code.base, len(code.bytes) + 4095 & -4096, path, time_ns, offset=FILE_OFFSET, pid=pid, build_id=build_id
        )
        return self

    def trace(self, data, *, cpu=0, tid=None, piece_size=1 << 20, offset=0):
        where = {"cpu": cpu, "index": cpu} if self.per_cpu else {"cpu": -1, "tid": tid or self.pid, "index": tid or 0}
        for at in range(0, len(data), piece_size):
            add_piece(self, data[at : at + piece_size], offset=offset + at, reference=START_NS, **where)
        return self

    def switch(self, cpu, time_ns, out, into, *, takes_ns=2):
        """Each of `out` and `into` is a pid and a tid."""
        for (pid, tid), other, at_ns, misc in ((out, into, time_ns, 1 << 13), (into, out, time_ns + takes_ns, 0)):
            self.side(R.SWITCH_CPU_WIDE, self.pack("ii", *other), at_ns, pid=pid, tid=tid, cpu=cpu, misc=misc)

    def arguments(self, **options):
        """Writes it, and gives the arguments that open it."""
        return "-i", self.write(self.folder, **options), "--symfs", self.folder


def script(arguments, letters, fields, *more):
    return run_offperf("script", *arguments, f"--itrace={letters}", "-F", fields, *more).lines


def branches(arguments):
    """As in `call main => work`."""
    return [re.sub(r"\b(0|[0-9a-f]{6,}) ", "", line) for line in script(arguments, "be", "flags,ip,sym,addr")]


def assert_path(arguments, cpu):
    """That there is no error, and every instruction and branch is the truth."""
    assert script(arguments, "i1ie", "ip") == [f"{ip:x}" for ip in cpu.instructions]
    assert script(arguments, "be", "ip,addr") == [f"{source:x} => {target:x}" for source, target in cpu.branches]
