"""The samples of `perf record --off-cpu`, which a BPF program gathers and perf passes off as ordinary ones.

Since perf 6.16 their thread, period and stack are in the raw data. Those that sum many short waits are written last,
with a time that stands for none.
"""

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, NO_ID, starts_of
from offperf.model.tables import AddressKind, CpuMode
from offperf.perfdata.attr import SampleField
from offperf.resolve.profile import ResolvedProfile

_NO_TIME = 0xFFFFFFFF << 32
_FIRST_CONTEXT_MARKER = (1 << 64) - 4095
_HEAD_WORDS = 3
"""The thread, the period and the length of the chain."""


class BpfWaits:
    """Mends the batches of one pass."""

    def __init__(self, profile: ResolvedProfile) -> None:
        self._profile = profile
        events = profile.recording.events
        self._is_wait = np.array([event.is_bpf_wait for event in events], bool)
        self._is_packed = self._is_wait & [event.attr.has(SampleField.RAW) for event in events]
        self._latest_ns = np.uint64(0)

    def mended(self, batch: SampleBatch, *, stacks: bool) -> SampleBatch:
        """The sums get the time of the last sample before them."""
        if not batch.size:
            return batch
        is_untimed = self._is_wait[batch.event] & (batch.time_ns >= np.uint64(_NO_TIME))
        latest = np.maximum.accumulate(np.where(is_untimed, self._latest_ns, batch.time_ns))
        self._latest_ns = max(self._latest_ns, latest[-1])
        batch = batch._replace(time_ns=np.where(is_untimed, latest, batch.time_ns))
        offsets, sizes = (column.view(np.int64) for column in self._profile.fields(batch).raw)
        rows = np.flatnonzero(self._is_packed[batch.event] & (sizes >= 8 * _HEAD_WORDS))
        return self._unpacked(batch, rows, offsets[rows], sizes[rows] // 8, stacks) if len(rows) else batch

    def _unpacked(self, batch: SampleBatch, rows: I64, offsets: I64, words: I64, stacks: bool) -> SampleBatch:
        assert batch.records
        profile, epoch = self._profile, batch.epoch[rows]
        ids, period, length = (batch.records.integers_at(offsets + 8 * word) for word in range(_HEAD_WORDS))
        pid, tid = (ids >> np.uint64(32)).astype(np.int32), ids.astype(np.int32)
        lengths = np.minimum(length, (words - _HEAD_WORDS).view(np.uint64)).view(np.int64)
        owner = np.repeat(np.arange(len(rows)), lengths)
        word = _HEAD_WORDS + np.arange(len(owner)) - starts_of(lengths)[owner]
        addresses = batch.records.integers_at(offsets[owner] + 8 * word)
        is_frame = addresses < np.uint64(_FIRST_CONTEXT_MARKER)
        addresses, owner = addresses[is_frame], owner[is_frame]
        starts = starts_of(np.bincount(owner, minlength=len(rows)))
        has_frames, in_user = np.diff(starts) > 0, np.full(len(owner), CpuMode.USER, np.uint16)
        leaves = np.where(has_frames, np.append(addresses, np.uint64(0))[starts[:-1]], np.uint64(0))
        location = profile.locate_at(epoch, pid, leaves, np.full(len(rows), CpuMode.USER, np.uint16))
        found = {
            "thread": profile.timeline.names.threads_at(pid, tid, epoch),
            "period": period,
            "location": location,
            "misc": np.full(len(rows), CpuMode.USER, np.uint16),
        }
        if stacks:
            frames: I32 = profile.locate_at(epoch[owner], pid[owner], addresses, in_user, AddressKind.RETURN)
            frames[starts[:-1][has_frames]] = location[has_frames]
            found["stack"] = profile.add_stacks(np.full(len(rows), NO_ID, np.int32), starts, frames)
        columns = {name: getattr(batch, name).copy() for name in found}
        for name, values in found.items():
            columns[name][rows] = values
        return batch._replace(**columns)
