"""Runtimes that generate code: how to tell which one a process is, and what each needs for names and for callers."""

import re
from typing import NamedTuple

import numpy as np

from offperf.resolve.profile import ResolvedProfile


class Runtime(NamedTuple):
    name: str
    binaries: str
    """A pattern for the name of a binary that only this runtime maps."""
    for_names: str
    """The options or environment with which it writes a JIT map."""
    for_callers: str = ""
    """Those with which its generated code keeps frame pointers; empty if it always does, or cannot."""


JAVA = Runtime(
    "Java", r"libjvm\.so", "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer"
)
PYTHON = Runtime("Python", r"(lib)?python3(\.\d+\w*)?(\.so.*)?", "-X perf")

FIRST_FRAMES = re.compile(r"\$?(erts_beamasm:normal_exit/0.*|global::process_main)")
"""Generated functions with which whole stacks begin. Each of Erlang's processes has a stack of its own."""

# Python comes last, since it is often only the host of another.
_RUNTIMES = (
    JAVA,
    Runtime(".NET", r"libcoreclr\.so", "DOTNET_PerfMapEnabled=1"),
    Runtime("Node.js", r"node(js)?|libnode\.so.*", "--perf-basic-prof"),
    Runtime("Erlang", r"beam\.\w+", "+JPperf true", "+JPperf true"),
    Runtime("Ruby", r"ruby[\d.]*|libruby.*", "--yjit-perf", "--yjit-perf"),
    Runtime("Wasmtime", r"wasmtime|libwasmtime\.so", "--profile=perfmap"),
    PYTHON,
)


def runtime_of(profile: ResolvedProfile, pid: int) -> Runtime | None:
    mappings = profile.mappings
    names = [profile.binaries[number].name for number in np.unique(mappings.binary[mappings.pid == pid]).tolist()]
    return next((it for it in _RUNTIMES if any(re.fullmatch(it.binaries, name) for name in names)), None)


def ways_to_get_a_map() -> str:
    """For a process whose runtime is not known."""
    return "; ".join(f"{runtime.name}: {runtime.for_names}" for runtime in _RUNTIMES)
