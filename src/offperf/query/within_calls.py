"""`--graph-function`: the part of a decoded trace that lies within the calls of some functions."""

import numpy as np

from offperf import _native
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, GrowingTable, Mask, RowGrouper
from offperf.model.errors import UsageError
from offperf.model.traces import SYNTH_TYPE, BranchFlag, TraceEvent
from offperf.resolve.profile import ResolvedProfile

_STUB_SUFFIX = "@plt"


class _OpenCalls(GrowingTable):
    depth: I32


class WithinCalls:
    """It must see every batch of a pass, in order."""

    def __init__(self, profile: ResolvedProfile, names: tuple[str, ...]) -> None:
        if profile.recorded is profile:
            remedy = "For recorded call stacks, use --focus."
            raise UsageError(
                "--graph-function needs a decoded Intel PT trace", path=profile.recording.path, remedy=remedy
            )
        self._profile = profile
        self._names = frozenset(names)
        attrs = [event.attr for event in profile.recording.events]
        self._is_branch = np.array([attr.is_branch_trace for attr in attrs])
        self._is_error = np.array([(attr.type, attr.config) == (SYNTH_TYPE, TraceEvent.ERRORS) for attr in attrs])
        self._is_decoded = np.arange(len(attrs)) >= len(profile.recorded.recording.events)
        self._threads = RowGrouper()
        self._open = _OpenCalls(depth="i4")

    def passing(self, batch: SampleBatch) -> Mask:
        """Errors pass wherever they are, since a call may be missing there."""
        passing: Mask = self._is_error[batch.event]
        if "depth" not in batch.extra:
            return passing
        rows = np.flatnonzero(self._is_decoded[batch.event] & ~passing)
        profile, batch = self._profile, batch.take(rows)
        is_branch, depth = self._is_branch[batch.event], batch.extra["depth"]
        calls, returns = (
            is_branch & (batch.extra["flags"] & flag.value != 0) for flag in (BranchFlag.CALL, BranchFlag.RETURN)
        )
        functions = profile.symbols.function_of(
            np.where(is_branch, profile.locate(batch, batch.extra["addr"]), batch.location)
        )
        # A call of another binary's function shows only its stub, since the jump from there is no call.
        is_wanted = profile.symbols.functions_named(lambda name: name.removesuffix(_STUB_SUFFIX) in self._names)
        threads, new = self._threads.add(profile.threads.tid[batch.thread])
        self._open.extend(len(new), depth=-1)
        level, enters = (depth - calls + returns).astype(np.int32), np.where(is_wanted[functions], depth, np.int32(-1))
        passing[rows] = _native.within_calls(threads, level, enters, self._open.depth)
        return passing
