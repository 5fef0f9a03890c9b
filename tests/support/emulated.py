"""Real runs under QEMU, sampled at every instruction through its debugger stub.

The true stack of each sample is known without any unwinding, from the calls and returns that led to it.
"""

import os
import re
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from offperf.arch.registers import arch_of_name, register_names
from offperf.objfile.elf import ElfFile
from offperf.objfile.elf_symbols import symbol_value
from offperf.perfdata.attr import SampleField as F
from support.builder import BASIC, EventSpec, RecordingBuilder
from support.programs import require

DUMP_SIZE = 4096


class Machine(NamedTuple):
    uname: str
    qemu: str
    triple: str
    layout: str
    """Of the registers that the stub sends."""
    names: str
    """perf's, for those registers."""
    pc: str
    sp: str
    link: str = ""


def _series(prefix, count, first=0):
    return " ".join(f"{prefix}{number}" for number in range(first, count))


ARM = Machine("armv7l", "arm", "arm-linux-gnueabihf", "<16I", f"{_series('r', 11)} fp ip sp lr pc", "pc", "sp", "lr")
PPC64 = Machine(
    "ppc64le", "ppc64le", "powerpc64le-linux-gnu", "<34Q4xQ", f"{_series('r', 32)} nip msr link", "nip", "r1", "link"
)
S390X = Machine("s390x", "s390x", "s390x-linux-gnu", ">18Q", f"MASK PC {_series('R', 16)}", "PC", "R15", "R14")
X86_64 = Machine(
    "x86_64", "x86_64", "x86_64-linux-gnu", "<17Q", f"AX BX CX DX SI DI BP SP {_series('R', 16, 8)} IP", "IP", "SP"
)


class Sample(NamedTuple):
    registers: dict
    stack: bytes
    truth: list
    """The running address, and then one in each call that has been made since `begin` was entered."""


class Run(NamedTuple):
    machine: Machine
    mappings: list
    samples: list

    def write(self, directory, *, kernel=None):
        """As `perf record --call-graph dwarf` would have."""
        machine = self.machine
        names = register_names(arch_of_name(machine.uname))[:37]
        event = EventSpec(fields=BASIC | F.CALLCHAIN | F.REGS_USER | F.STACK_USER, user_regs=2**37 - 1)
        rec = RecordingBuilder(arch=kernel or machine.uname, events=[event], big_endian=machine.layout[0] == ">")
        for start, size, offset, path in self.mappings:
            rec.mmap(start, size, path, offset=offset)
        for registers, stack, _ in self.samples:
            values = [registers.get(name, 0) for name in names]
            if kernel == "aarch64":
                values[32] = registers["pc"]
            rec.sample(registers[machine.pc], regs=values, abi=2 if "Q" in machine.layout else 1, stack=stack)
        return rec.write(directory)


class _Stub:
    def __init__(self, connection, machine):
        self._connection, self._machine = connection, machine
        self.ask("qXfer:features:read:target.xml:0,400")  # After this, registers come in today's layout.

    def ask(self, text):
        self._connection.sendall(f"+${text}#{sum(text.encode()) % 256:02x}".encode()[text.startswith("qXfer") :])
        reply = b""
        while reply[-3:-2] != b"#":
            reply += self._connection.recv(65536) or b"$X#00"
        return reply[reply.index(b"$") + 1 : -3].decode()

    def registers(self):
        machine = self._machine
        values = struct.unpack_from(machine.layout, bytes.fromhex(self.ask("g")))
        found = dict(zip(machine.names.split(), values, strict=True))
        if machine is S390X:
            found |= {f"FP{number}": int(self.ask(f"p{35 + number:x}"), 16) for number in range(8)}
        return found

    def read(self, address, size):
        """Fewer bytes where the memory ends."""
        data = b""
        while len(data) < size:
            at = address + len(data)
            reply = self.ask(f"m{at:x},{min(size - len(data), 2048 - at % 2048):x}")
            if reply.startswith("E"):
                break
            data += bytes.fromhex(reply)
        return data

    def run_to(self, address):
        self.ask(f"Z0,{address:x},4")
        stop = self.ask("c")
        while not stop.startswith("T05"):
            assert stop.startswith("T"), "the program ended early"
            stop = self.ask(f"C{stop[1:3]}")  # A signal, which the program is to get.
        self.ask(f"z0,{address:x},4")
        thread = re.search(r"thread:([\w.]+)", stop)[1]
        self.ask(f"Hg{thread}")
        return thread


@contextmanager
def _debugging(machine, program, output):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, output.open("w") as stdout, socket.socket(socket.AF_UNIX) as client:
        path = os.path.join(folder, "stub")
        command = [require(f"qemu-{machine.qemu}"), "-L", f"/usr/{machine.triple}", "-g", path, program]
        process = subprocess.Popen(command, stdout=stdout, env={"LD_BIND_NOW": "1"})
        try:
            while client.connect_ex(path):
                assert process.poll() is None, "QEMU did not start"
                time.sleep(0.01)
            yield _Stub(client, machine)
        finally:
            process.kill()
            process.wait()


def _return_address(stub, machine, before, after):
    """Where a call returns to, if the last instruction was one."""
    last, now = before[machine.pc], after[machine.pc]
    if not machine.link:
        pushed = int.from_bytes(stub.read(after["SP"], 8), "little") if after["SP"] == before["SP"] - 8 else 0
        return pushed if 0 < pushed - last < 8 and not 0 < now - last < 8 else None
    link = after[machine.link] & ~1
    if not 0 < link - last <= 6 or now == link:
        return None
    size = 4
    if machine is S390X:
        size = (2, 4, 4, 6)[stub.read(last, 1)[0] >> 6]
    elif after[machine.link] & 1:
        size = 4 if stub.read(last + 1, 1)[0] >= 0xE8 else 2
    return link if link - last == size else None


def _mappings(listing, program):
    """QEMU does not list the program itself for every machine, and the program is not position-independent."""
    rows = re.findall(r"^(\w+)-(\w+) r-.. (\w+) \S+ \S+ +(/.*)$", listing, re.MULTILINE)
    found = [(int(a, 16), int(b, 16) - int(a, 16), int(at, 16), path) for a, b, at, path in rows if ".so" in path]
    return found + [(it.vaddr, it.file_size, it.offset, str(program)) for it in ElfFile.open(program).loads]


def step_through(machine, program: Path, *, limit=20000):
    """A sample of each instruction from the start of the function `begin` until it returns."""
    output, samples, calls = program.with_suffix(".maps"), [], []
    # PowerPC's direct calls skip the two instructions that find a function's data.
    start = (symbol_value(ElfFile.open(program), "begin") & ~1) + 8 * (machine is PPC64)
    with _debugging(machine, program, output) as stub:
        thread = stub.run_to(start)
        registers = stub.registers()
        first_sp = registers[machine.sp]
        # Above the part of the caller's frame that a callee may use, nothing changes.
        boundary = first_sp + 256
        outer = stub.read(boundary, DUMP_SIZE)
        end = registers[machine.link] & ~1 if machine.link else int.from_bytes(stub.read(first_sp, 8), "little")
        while registers[machine.pc] != end and len(samples) < limit:
            pc, sp = registers[machine.pc], registers[machine.sp]
            stack = stub.read(sp, boundary - sp) + outer
            samples.append(Sample(registers, stack[: len(stack) & ~7], [pc, *(at - 1 for at in reversed(calls))]))
            stub.ask(f"vCont;s:{thread}")
            before, registers = registers, stub.registers()
            if calls and registers[machine.pc] == calls[-1]:
                calls.pop()
            elif returns_to := _return_address(stub, machine, before, registers):
                calls.append(returns_to)
    return Run(machine, _mappings(output.read_text(), program), samples)
