"""The tracks of a trace, each of which is described when it is first used."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from offperf import _native
from offperf.export.perfetto import packets
from offperf.model.columns import I32, I64, U64, Integers, RowGrouper, group_rows
from offperf.model.strings import Strings, valid_text
from offperf.resolve.profile import ResolvedProfile


class _Family(IntEnum):
    PROCESS = 1
    THREAD = 2
    NAMED = 3


class Tracks:
    """Threads go by their last names, so the profile must have been read to its end."""

    def __init__(self, profile: ResolvedProfile, emit: Callable[[Strings], None]) -> None:
        self._profile, self._emit = profile, emit
        self._known = {family: RowGrouper() for family in _Family}
        self._titles: dict[str, int] = {}
        self._packer = _native.RowPacker()

    def thread_names(self, tid: I32) -> Strings:
        distinct = group_rows(tid)
        comms = self._profile.timeline.names.last_comms(tid[distinct.first_row]).tolist()
        return Strings.of(valid_text(self._profile.comms[comm]) for comm in comms).take(distinct.of_row)

    def of_threads(self, threads: I32) -> I64:
        """0, the top, for the idle task and unknown threads, which Perfetto has no place for."""
        tracks, table = np.zeros(len(threads), np.int64), self._profile.threads
        is_real = table.tid[threads] > 0
        tid = table.tid[threads[is_real]]
        pid = np.where((pid := table.pid[threads[is_real]]) > 0, pid, tid)
        processes, new = self._ids(_Family.PROCESS, pid)
        self._emit(packets.process_tracks(processes[new], pid[new], self.thread_names(pid[new])))
        own, new = self._ids(_Family.THREAD, pid, tid)
        self._emit(packets.thread_tracks(own[new], pid[new], tid[new], self.thread_names(tid[new])))
        tracks[is_real] = own
        return tracks

    def under(self, parent: I64, title: str, key: Integers) -> I64:
        """A track for each parent and key. A `{}` in the title stands for the key."""
        title_id = np.full(len(key), self._titles.setdefault(title, len(self._titles)))
        tracks, new = self._ids(_Family.NAMED, title_id, parent, key.astype(np.int64))
        names = Strings.of(title.format(own) for own in key[new].tolist())
        self._emit(packets.named_tracks(tracks[new], parent[new], names))
        return tracks

    def with_room_for(self, parent: I64, title: str, start_ns: U64, end_ns: U64) -> I64:
        """Slices of one track may not overlap, so those that would get further tracks of the same title."""
        first = self.under(parent, title, np.zeros(len(parent), np.int32))
        return self.under(parent, title, self._packer.place(first.astype(np.int32), start_ns, end_ns))

    def _ids(self, family: _Family, *columns: Integers) -> tuple[I64, I64]:
        """Each row's track, and the rows whose tracks are new."""
        of_row, new = self._known[family].add(*columns)
        return of_row.astype(np.int64) * len(_Family) + family, new
