"""One pass over a trace. Other threads walk its segments, while this one merges their paths and makes the samples."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from offperf import _native
from offperf.model import batch
from offperf.model.columns import I32, I64, U8, U32, U64
from offperf.model.parallel import thread_count
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.traces.intel_pt import segments
from offperf.sources.traces.intel_pt.code import CodeSupply
from offperf.sources.traces.intel_pt.events import SampleSettings
from offperf.sources.traces.intel_pt.lanes import Lane, Rows
from offperf.sources.traces.intel_pt.setup import Setup

# What a walker and the sampler answer.
_WALKED, _PATH_IS_FULL, _NEEDS_CODE = range(3)
_SAMPLED, _BATCH_IS_FULL = -1, -2

_MOST_THREADS = 8
_STEPS_IN_ALL_LANES, _FULL_SIZE_LANES, _FEWEST_STEPS = 1 << 19, 4, 1 << 12
"""Each lane holds a path at all times, so with many lanes a segment's path is handed over in parts."""
_MOST_HISTORY = 1 << 18
"""The callers or last branches in one batch."""


class SampleColumns(NamedTuple):
    """`Samples` in native/intel_pt/sampler.hpp, which explains those from `callers` on."""

    time_ns: U64
    period: U64
    ip: U64
    addr: U64
    """A branch's target, or the payload of another event."""
    instructions: U64
    cycles: U64
    """Both since the last sample that has them, or 0. An event with a payload has more of that in `instructions`."""
    cpu: I32
    pid: I32
    tid: I32
    epoch: I32
    depth: I32
    flags: U32
    kind: U8
    callers: I32
    caller_ends: I64
    caller_rows: I64
    caller_addresses: U64
    caller_is_interrupted: U8
    branches: U64
    branch_count: U32


class _Walk(NamedTuple):
    walker: _native.TraceWalker
    own_bytes: int
    status: "Future[int] | None"


class Decoding(NamedTuple):
    """All that a pass needs. The code that one pass has decoded serves the next."""

    profile: ResolvedProfile
    setup: Setup
    settings: SampleSettings
    lanes: list[Lane]
    code: CodeSupply
    births: Rows
    probes: Rows
    switch_address: int

    def samples(self) -> Iterator[SampleColumns]:
        cpus = np.array([lane.cpu for lane in self.lanes], np.int32)
        tables = (rows.view(np.uint64) for rows in (self.births, self.probes))
        sampler = _native.TraceSampler(self.code.store, self.settings, cpus, *tables)
        most = min(
            batch.BATCH_SAMPLES, _MOST_HISTORY // max(self.settings.most_callers, self.settings.most_branches, 1)
        )
        threads = min(thread_count(), _MOST_THREADS)
        total, done = sum(lane.size for lane in self.lanes), 0
        workers = ThreadPoolExecutor(threads) if threads > 1 and total > segments.SEGMENT_BYTES else None
        ahead = -(-(threads + 1) // max(len(self.lanes), 1))
        feeders = [self._feeder(lane, partial(sampler.feed, at), workers, ahead) for at, lane in enumerate(self.lanes)]
        try:
            while (status := sampler.run(most)) != _SAMPLED:
                if status == _BATCH_IS_FULL:
                    yield SampleColumns(**sampler.take_samples())
                elif (completed := next(feeders[status], None)) is not None:
                    self.profile.progress("Decoding the trace", done := done + completed, total)
                else:
                    sampler.close(status)
            yield SampleColumns(**sampler.take_samples())
        finally:
            if workers:
                workers.shutdown(cancel_futures=True)

    def _feeder(
        self, lane: Lane, feed: Callable[[_native.TraceWalker], None], workers: ThreadPoolExecutor | None, ahead: int
    ) -> Iterator[int]:
        """Each step feeds the lane's next path, leaves `ahead` more in the making, and gives the bytes completed."""
        spaces, switches = self.profile.timeline.spaces, lane.switches.view(np.uint64)
        shared = _native.BufferToWalk(
            self.code.store, spaces, lane.epoch_ends, self.setup, switches, self.switch_address
        )
        most_steps = max(_STEPS_IN_ALL_LANES // max(len(self.lanes), _FULL_SIZE_LANES), _FEWEST_STEPS)
        coming = segments.segments_of(lane.stretches, segments.SEGMENT_BYTES)
        begun: deque[_Walk] = deque()

        def begin(walker: _native.TraceWalker, own_bytes: int) -> _Walk:
            return _Walk(walker, own_bytes, workers.submit(walker.walk, most_steps) if workers else None)

        def begin_more() -> None:
            while len(begun) < ahead and (segment := next(coming, None)):
                begun.append(begin(_native.TraceWalker(shared, segment), segment.end))

        begin_more()
        while begun:
            walker, own_bytes, future = begun.popleft()
            status = future.result() if future else walker.walk(most_steps)
            while status == _NEEDS_CODE:
                self.code.supply(*walker.wanted())
                status = walker.walk(most_steps)
            feed(walker)
            if status == _PATH_IS_FULL:
                begun.appendleft(begin(walker, own_bytes))
            begin_more()
            yield own_bytes if status == _WALKED else 0
