"""What goes wrong in generated code: callers lost for want of frame pointers, and addresses with several names."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from offperf.analysis.doctor.commands import Commands
from offperf.analysis.doctor.result import Finding
from offperf.analysis.doctor.runtimes import JAVA, PYTHON, Runtime, runtime_of
from offperf.analysis.doctor.shares import Shares
from offperf.analysis.doctor.stack_facts import binaries_of_kind, binary_by_location, cut_in_generated_code
from offperf.model.columns import NO_ID, Mask, look_up, sorted_distinct
from offperf.model.diagnostics import Diagnostic
from offperf.model.tables import BinaryKind
from offperf.resolve.jit.images import JitMapImage
from offperf.resolve.profile import ResolvedProfile

_JAVA_METHOD = re.compile(r"\S+ \S+\.\S+\(.*\)|L\S+;\S+")


def callers_lost_in_generated_code(profile: ResolvedProfile, shares: Shares, commands: Commands) -> Iterator[Finding]:
    is_generated = binaries_of_kind(profile, BinaryKind.JIT)
    if not profile.has_stacks or not is_generated.any():
        return
    binary = binary_by_location(profile, shares)
    # A process may have several such binaries: its map, and each of its jitdumps.
    binary_of_case = look_up(binary, shares.outermost(is_generated[binary]))
    pid_of_case = look_up(np.array([known.pid for known in profile.binaries]), binary_of_case)
    cut = cut_in_generated_code(profile, shares)
    in_method, in_nested_methods = _java_methods(profile, shares, is_generated[binary])
    for pid in sorted_distinct(pid_of_case[pid_of_case >= 0]).tolist():
        runtime, own = runtime_of(profile, pid), pid_of_case == pid
        lost = own & cut
        if runtime is JAVA and not commands.program_had(JAVA.for_callers):
            # Where the register is left alone the stack looks whole, but it skips the compiled callers.
            nested, broken = (shares.case_percent[own & mask].sum() for mask in (in_nested_methods, cut))
            if nested < broken or (not nested and _java_launcher(commands) >= 0):
                lost = own & (cut | in_method)
        if lost.any():
            yield _finding(pid, runtime, commands)._replace(percent=float(shares.case_percent[lost].sum()))


def disputed_percent(profile: ResolvedProfile, shares: Shares, warning: Diagnostic, binaries: list[int]) -> float:
    """The share of the stacks with an address that the map of the warning gives several names."""
    symbols, disputed = profile.symbols, np.zeros(len(shares.locations), bool)
    for binary in binaries:
        if isinstance(image := symbols.image(binary), JitMapImage):
            own = np.flatnonzero(symbols.binary_of(shares.locations) == binary)
            for found, is_disputed in image.disputes(symbols.instruction_vaddr_of(shares.locations[own])):
                disputed[own] |= is_disputed & (found == warning)
    return shares.of_locations(disputed).percent


def _java_methods(profile: ResolvedProfile, shares: Shares, generated_by_location: Mask) -> tuple[Mask, Mask]:
    """For each case, whether it has a compiled method, and whether it has one that another called."""
    symbols, tree = profile.symbols, shares.tree
    function = np.where(generated_by_location, shares.by_location(symbols.function_of(shares.locations), NO_ID), NO_ID)
    named = sorted_distinct(function[function >= 0]).tolist()
    is_method = np.isin(function, [at for at in named if _JAVA_METHOD.match(symbols.functions[at].name)])
    caller = look_up(tree.frame, tree.parent)
    # A case lists its sampled address twice.
    is_nested = is_method[tree.frame] & look_up(is_method, caller, False) & (caller != tree.frame)
    return shares.cases_with(is_method), tree.nearest(is_nested)[shares.case_node] >= 0


def _java_launcher(commands: Commands) -> int:
    """Its place among the words of the recorded program; -1 if something else started the JVM."""
    return next((at for at, word in enumerate(commands.program) if posixpath.basename(word) == "java"), -1)


def python_remedy(commands: Commands) -> tuple[str, tuple[str, ...]]:
    """The remedy for Python's lost callers, with a command if the program was run with -X perf.

    With -X perf, DWARF stacks end at the first Python function, since only a jitdump describes its frame.
    """
    remedy = "Run Python 3.13 or later with -X perf_jit, and record with -k 1 --call-graph dwarf."
    words = [
        f"{word}_jit" if (before, word) == ("-X", "perf") or word == "-Xperf" else word
        for before, word in pairwise(["", *commands.program])
    ]
    if words == commands.program:
        return remedy, ()
    return remedy, commands.record_program(words, ["-k", "1"], ["--call-graph", "dwarf"])


def _finding(pid: int, runtime: Runtime | None, commands: Commands) -> Finding:
    name = f"{runtime.name} process" if runtime else "process"
    message = f"Generated code in {name} {pid} keeps no frame pointer, so its callers are missing or wrong."
    remedy, steps = "", tuple[str, ...]()
    if runtime is None:
        remedy = "Have the runtime keep frame pointers, or write a jitdump with unwinding records for DWARF stacks."
    elif runtime is PYTHON and not commands.program_had("perf_jit"):
        remedy, steps = python_remedy(commands)
    elif runtime.for_callers and not commands.program_had(runtime.for_callers):
        remedy = f"Run it with {runtime.for_callers}."
        if runtime is JAVA and (at := _java_launcher(commands)) >= 0:
            words = [word for word in commands.program if word != "-XX:-PreserveFramePointer"]
            steps = commands.record_program([*words[: at + 1], runtime.for_callers, *words[at + 1 :]])
    else:
        message = f"Stacks of {name} {pid} end in generated code that has no frame, such as a stub or a prologue."
    return Finding("jit-no-frame-pointers", "", message, remedy, steps)
