"""System calls, from `raw_syscalls` or from the tracepoints that each call has."""

from functools import partial

import numpy as np

from offperf.arch.system_calls import system_call_names
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, Mask, group_rows
from offperf.model.tables import VDSO_32, CpuMode
from offperf.sources.spans.kind import EdgeReader, Hits, SpanKind, Tracepoints
from offperf.sources.spans.pairing import Role, SecondStart, as_edges

KIND = "syscall"
_ENTER, _EXIT = "raw_syscalls:sys_enter", "raw_syscalls:sys_exit"
_NAMED_ENTER, _NAMED_EXIT = "syscalls:sys_enter_", "syscalls:sys_exit_"


def _readers(tracepoints: Tracepoints) -> dict[str, EdgeReader]:
    if _ENTER in tracepoints and _EXIT in tracepoints:
        return {_ENTER: _raw_enter, _EXIT: _raw_exit}
    readers: dict[str, EdgeReader] = {}
    for call in (name.removeprefix(_NAMED_ENTER) for name in tracepoints if name.startswith(_NAMED_ENTER)):
        if _NAMED_EXIT + call in tracepoints:
            readers[_NAMED_ENTER + call] = partial(_named, call, Role.START)
            readers[_NAMED_EXIT + call] = partial(_named, call, Role.END)
    return readers


def _named(call: str, role: Role, hits: Hits) -> SampleBatch:
    name = hits.names.id_of(KIND, call)
    return as_edges(hits.rows, role, hits.task, name, name, hits.number("ret") if role is Role.END else 0)


def _raw_enter(hits: Hits) -> SampleBatch:
    name = _names(hits)
    return as_edges(hits.rows, Role.START, hits.task, name, name)


def _raw_exit(hits: Hits) -> SampleBatch:
    # sigreturn restores the registers, and with them loses its own number.
    role, name = np.where(hits.number("id") < 0, Role.END_OF_ANY, Role.END), _names(hits)
    return as_edges(hits.rows, role, hits.task, name, name, hits.number("ret"))


def _names(hits: Hits) -> I32:
    machine = hits.profile.recording.features.arch

    def spell(number: int, is_32_bit: bool) -> str:
        return system_call_names(machine, is_32_bit=is_32_bit).get(number, f"syscall_{number}")

    return hits.names.ids_of(KIND, spell, hits.number("id"), _is_32_bit(hits).view(np.uint8))


def _is_32_bit(hits: Hits) -> Mask:
    """A 64-bit kernel numbers the calls of its 32-bit processes otherwise. Their vDSO gives those away."""
    profile, rows = hits.profile, hits.rows
    vdsos = [number for number, binary in enumerate(profile.binaries) if binary.path == VDSO_32]
    if not vdsos:
        return np.zeros(rows.size, bool)
    pid = profile.threads.pid[rows.thread]
    spaces = group_rows(pid, rows.epoch)
    pid, epoch, found = pid[spaces.first_row], rows.epoch[spaces.first_row], np.zeros(spaces.size, bool)
    mode = np.full(spaces.size, CpuMode.USER, np.uint16)
    for start in np.unique(profile.mappings.start[np.isin(profile.mappings.binary, vdsos)]):
        found |= np.isin(
            profile.symbols.binary_of(profile.locate_at(epoch, pid, np.full(spaces.size, start), mode)), vdsos
        )
    return found[spaces.of_row]


SYSTEM_CALLS = SpanKind(KIND, f"-e {_ENTER},{_EXIT}", _readers, SecondStart.REPLACES)
