"""What is recorded. A workload runs for as many CPU seconds as its sample count needs."""

import os
import re
import sys
from pathlib import Path

from benchmarks.workspace import PROGRAMS, BenchmarkError, Command, Workload, Workspace
from offperf.objfile.elf import ElfFile

TRACEFS = Path("/sys/kernel/tracing")
DEBUG_FILES = Path("/usr/lib/debug/.build-id")
MAX_STACK_SETTING = Path("/proc/sys/kernel/perf_event_max_stack")
DEEP_STACK_LIMIT = 1024
FLAT_HZ = 40_000
STACK_HZ = 20_000
DWARF_HZ = 4_000
# Two reads and two writes, each entered and left, and two switches.
EVENTS_PER_ROUND_TRIP = 10
SYSTEM_CALLS = "sched:sched_switch,raw_syscalls:sys_enter,raw_syscalls:sys_exit"
SCHEDULER = "sched:sched_switch,sched:sched_waking,sched:sched_stat_runtime"
LIBRARY_UNITS = 120


def _check_debug_information(space: Workspace) -> None:
    """Without it, the rows for source lines and inlines would measure nothing."""
    maps = space.run([space.python, "-c", "print(open('/proc/self/maps').read())"])
    paths = re.findall(r"/\S+", maps)
    code = ElfFile.open(next((path for path in paths if "/libpython" in path), paths[0]))
    build_id = code.build_id.hex()
    if not code.has_contents(".debug_info") and not (DEBUG_FILES / build_id[:2] / f"{build_id[2:]}.debug").exists():
        raise BenchmarkError(f"{code.path} has no debug information; install python3-dbg, or name another --python")


def interpreter(name: str, samples: int, options: str = "", *, hz: int = FLAT_HZ, piped: bool = False) -> Workload:
    def command(space: Workspace) -> Command:
        _check_debug_information(space)
        return [space.python, PROGRAMS / "interpreter.py", str(samples / hz)]

    return Workload(name, f"-e cpu-clock -F {hz} -m 16M {options}", command, piped=piped)


def interpreter_with_dwarf_stacks(name: str, samples: int) -> Workload:
    return interpreter(name, samples, "-m 64M --call-graph dwarf", hz=DWARF_HZ)


def node(name: str, samples: int) -> Workload:
    options = ["--perf-basic-prof", "--no-logfile-per-isolate", f"--logfile={os.devnull}", "--no-deprecation"]
    command = ["node", *options, str(PROGRAMS / "stacks.js"), str(samples / STACK_HZ)]
    return Workload(name, f"-e cpu-clock -F {STACK_HZ} -m 32M -g", lambda _: command, writes_jit_map=True)


def ping_pong(name: str, round_trips: int, tracepoints: str) -> Workload:
    def command(space: Workspace) -> Command:
        if not (TRACEFS / "events").exists():
            space.run(["mount", "-t", "tracefs", "tracefs", TRACEFS])
        return [space.compile("ping_pong.c"), str(round_trips)]

    return Workload(name, f"-e {tracepoints} -m 128M", command)


def _parallel_build(space: Workspace) -> Command:
    # Each compilation is three processes: the driver, the compiler and the assembler.
    script = 'seq 1667 | xargs -P 8 -I @ cc -DUNIT=@ -pipe -c -o /dev/null "$0"'
    return ["sh", "-c", script, PROGRAMS / "templates_main.c"]


def _deep_stacks(space: Workspace) -> Command:
    if int(MAX_STACK_SETTING.read_text()) < DEEP_STACK_LIMIT:
        raise BenchmarkError(f"deep stacks need: sysctl kernel.perf_event_max_stack={DEEP_STACK_LIMIT}")
    return [space.compile("deep_stacks.c"), "5"]


def _large_library(space: Workspace) -> Command:
    """One unit is compiled, made private and linked many times: compiling each would take half an hour."""
    library = space.folder / "libtemplates.so"
    if not library.exists():
        space.run(["c++", "-std=c++17", "-O2", "-g", "-fPIC", "-fno-gnu-unique", "-c", PROGRAMS / "templates.cpp"])
        space.run(["ld", "-r", "--force-group-allocation", "-o", "unit.o", "templates.o"])
        space.run(["objcopy", "--wildcard", "--localize-symbol=*", "unit.o"])
        space.run(["c++", "-shared", "-o", library, *["unit.o"] * LIBRARY_UNITS])
    return [space.compile("templates_main.c", "-rdynamic", "-Wl,--no-as-needed", library), "5"]


SMALL = interpreter("small", 1_000, hz=1_000)
FLAT = interpreter("flat", 1_500_000)
FLAT_HALF = interpreter("flat-half", 750_000)
STACKS = node("stacks", 400_000)
DWARF = interpreter_with_dwarf_stacks("dwarf", 20_000)
TRACEPOINTS = ping_pong("tracepoints", 1_000_000 // EVENTS_PER_ROUND_TRIP, SYSTEM_CALLS)
SWITCHES = ping_pong("switches", 10_000_000 // 2, SCHEDULER)

FLAT_X10 = interpreter("flat-x10", 15_000_000)
STACKS_X10 = node("stacks-x10", 4_000_000)
DWARF_X10 = interpreter_with_dwarf_stacks("dwarf-x10", 200_000)
TRACEPOINTS_X10 = ping_pong("tracepoints-x10", 10_000_000 // EVENTS_PER_ROUND_TRIP, SYSTEM_CALLS)
COMPRESSED = interpreter("compressed", 20_000, "-m 64M --call-graph dwarf -z", hz=DWARF_HZ)
COMPRESSED_X10 = interpreter("compressed-x10", 200_000, "-m 64M --call-graph dwarf -z", hz=DWARF_HZ)
PIPED = interpreter("piped", 20_000, "-m 64M --call-graph dwarf", hz=DWARF_HZ, piped=True)
PIPED_X10 = interpreter("piped-x10", 200_000, "-m 64M --call-graph dwarf", hz=DWARF_HZ, piped=True)

SPE = Workload("spe", "", lambda _: [sys.executable, PROGRAMS / "forge_spe.py", "2100000"], is_forged=True)

PROCESSES = Workload("processes", "-e cpu-clock -F 4000 -m 16M -g", _parallel_build)
MANY_MAPS = Workload(
    "many-maps",
    f"-e cpu-clock -F {STACK_HZ} -m 32M",
    lambda space: [space.compile("many_maps.c"), "100000"],
    writes_jit_map=True,
)
DEEP_STACKS = Workload("deep-stacks", "-e cpu-clock -F 4000 -m 64M -g", _deep_stacks)
LARGE_LIBRARY = Workload("large-library", "-e cpu-clock -F 4000 -m 64M --call-graph dwarf", _large_library)


def intel_pt(name: str, functions: int, predictability: float, millions: int = 62) -> Workload:
    command = [sys.executable, str(PROGRAMS / "write_trace.py"), str(functions), str(predictability), str(millions)]
    return Workload(name, "", lambda _: command, is_forged=True)


PT_STEADY = intel_pt("pt-steady", 300, 0.95)
PT_VARIED = intel_pt("pt-varied", 5000, 0.7)
