"""The samples of an Intel PT trace.

They have these extra columns:

- `addr`, a branch's target, and `flags`, of BranchFlag.
- `depth`: how many calls of the thread are open. A branch has taken effect by then, an instruction has not.
- `instructions` and `cycles` count from the last sample that has them, and are 0 where the cycles are not known.
- `payload` and `payload_rest`: for the events of SYNTH_TYPE, what their packets say.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import U16, U64
from offperf.model.tables import CpuMode
from offperf.model.traces import BranchFlag, TraceEvent, Trouble
from offperf.perfdata.aux_trace import AuxTrace
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.traces.intel_pt.code import CodeSupply
from offperf.sources.traces.intel_pt.decoding import Decoding, SampleColumns
from offperf.sources.traces.intel_pt.events import events_of, sample_settings, wanted_kinds
from offperf.sources.traces.intel_pt.history import History
from offperf.sources.traces.intel_pt.lanes import PROBE, births, lanes_of, probes
from offperf.sources.traces.intel_pt.pebs import PebsEvents
from offperf.sources.traces.intel_pt.setup import Setup, setup_of
from offperf.sources.traces.intel_pt.troubles import Troubles
from offperf.sources.traces.interleave import among_records
from offperf.sources.traces.itrace import ALL_BRANCHES, DEFAULT, Itrace

_USUAL_STACK_DEPTH = 16
_HIDDEN_BY = {"-o": Trouble.OVERFLOW, "-l": Trouble.LOST_DATA}


def with_intel_pt(profile: ResolvedProfile, trace: AuxTrace, itrace: Itrace) -> ResolvedProfile:
    if itrace == DEFAULT:
        itrace = itrace._replace(branches=False, stack_depth=_USUAL_STACK_DEPTH)
    setup = setup_of(profile.recording, trace, itrace)
    profile.timeline.advance_past_the_records()
    lanes = lanes_of(profile, trace, setup)
    is_probed = bool(itrace.recorded_stack_depth or itrace.recorded_last_branches)
    if is_probed and not setup.has_times:
        message = "its trace has no usable timestamps, so --itrace=G and L add nothing to the recorded samples"
        profile.diagnostics.add("trace-timeless", message, path=profile.recording.path, remedy="Record with tsc=1.")
        itrace, is_probed = itrace._replace(recorded_stack_depth=0, recorded_last_branches=0), False
    if itrace.log:
        profile.diagnostics.add("trace-log", "--itrace=d writes no log", remedy="offperf doctor counts the errors.")
    decoding = Decoding(
        profile,
        setup,
        sample_settings(itrace, setup),
        lanes,
        CodeSupply(profile, has_kernel=setup.has_kernel),
        births(profile),
        probes(profile) if is_probed else np.empty(0, PROBE),
        _switch_address(profile, setup) if any(len(lane.switches) > 1 for lane in lanes) else 0,
    )
    events = events_of(profile.recording.events, itrace, setup, has_cpus=any(lane.cpu >= 0 for lane in lanes))
    return profile.with_source(partial(_samples, decoding, itrace), events)


def _switch_address(profile: ResolvedProfile, setup: Setup) -> int:
    kernel = profile.symbols.kernel if setup.has_kernel and setup.has_times and not setup.quick else None
    return (kernel and kernel.runtime_address_of("__switch_to")) or 0


def _samples(decoding: Decoding, itrace: Itrace, profile: ResolvedProfile, stacks: bool) -> Iterator[SampleBatch]:
    history = History(profile, itrace, partial(_modes, decoding.code.kernel_start), stacks=stacks)
    batches = among_records(profile, _decoded(decoding, itrace, profile, history), stacks)
    return map(history.added_to_recorded, batches) if len(decoding.probes) else batches


def _modes(kernel_start: int, addresses: U64) -> U16:
    return np.where(addresses >= np.uint64(kernel_start), np.uint16(CpuMode.KERNEL), np.uint16(CpuMode.USER))


def _decoded(decoding: Decoding, itrace: Itrace, profile: ResolvedProfile, history: History) -> Iterator[SampleBatch]:
    kinds, troubles, to_skip = wanted_kinds(itrace, decoding.setup), Troubles(profile), itrace.skip
    event_of_kind = np.zeros(len(TraceEvent), np.uint16)
    event_of_kind[kinds] = len(profile.recorded.recording.events) + np.arange(len(kinds))
    hidden = [trouble for flag, trouble in _HIDDEN_BY.items() if flag in itrace.error_flags]
    pebs = PebsEvents(profile.recorded.recording)
    for made in decoding.samples():
        batch = history.added_to(_as_batch(profile, decoding, made, event_of_kind), made)
        if made.kind.max(initial=0) >= TraceEvent.PEBS:
            is_error, is_pebs = made.kind == TraceEvent.ERRORS, made.kind == TraceEvent.PEBS
            troubles.add(batch.take(is_error))
            is_shown = (event_of_kind.take(made.kind) > 0) | is_pebs
            is_shown[is_error] &= ~np.isin(made.addr[is_error], hidden)
            batch, is_pebs = batch.take(is_shown), is_pebs[is_shown]
        else:
            is_pebs = np.zeros(batch.size, bool)
        if pebs.events or is_pebs.any():
            batch = pebs.as_samples(batch, is_pebs)
        if itrace == ALL_BRANCHES:
            batch = batch.take(batch.extra["flags"] & BranchFlag.TRACE_BEGIN.value == 0)
        if to_skip:
            batch, to_skip = batch.take(slice(to_skip, None)), max(to_skip - batch.size, 0)
        yield batch
    troubles.report()


def _as_batch(profile: ResolvedProfile, decoding: Decoding, made: SampleColumns, event_of_kind: U16) -> SampleBatch:
    modes = _modes(decoding.code.kernel_start, made.ip)
    if decoding.setup.has_kernel:  # The start of a trace comes from no address, so it has the mode of where it leads.
        starts = np.flatnonzero((made.ip == 0) & (made.kind == TraceEvent.BRANCHES))
        modes[starts] = _modes(decoding.code.kernel_start, made.addr[starts])
    targets = np.where(made.kind < TraceEvent.PTWRITE, made.addr, np.uint64(0))
    shared = {"addr": targets, "payload": made.addr, "payload_rest": made.instructions}
    return SampleBatch.of(
        len(made.kind),
        time_ns=made.time_ns,
        period=made.period,
        event=event_of_kind.take(made.kind),
        misc=modes,
        cpu=made.cpu,
        thread=profile.timeline.names.threads_at(made.pid, made.tid, made.epoch),
        location=profile.locate_at(made.epoch, made.pid, made.ip, modes),
        epoch=made.epoch,
        extra={name: getattr(made, name) for name in ("flags", "depth", "instructions", "cycles")} | shared,
    )
