"""Thread names over time."""

import numpy as np

from offperf import _native
from offperf.model.columns import I32, I64, group_rows
from offperf.model.tables import Comms

_IDLE_TID = 0


class ThreadNames:
    """Takes the changes in delivery order, each with its row among the side records."""

    def __init__(self) -> None:
        self._id_of_name: dict[str, int] = {}
        self._current = {_IDLE_TID: self._intern("swapper")}
        self._first_name = dict(self._current)
        self._changes: list[tuple[int, int, int]] = []

    def _intern(self, name: str) -> int:
        return self._id_of_name.setdefault(name, len(self._id_of_name))

    def _placeholder(self, tid: int) -> int:
        return self._intern("swapper" if tid == _IDLE_TID else f":{tid}")

    def _set(self, row: int, tid: int, comm: int) -> None:
        self._current[tid] = comm
        self._first_name.setdefault(tid, comm)
        self._changes.append((row, tid, comm))

    def rename(self, row: int, tid: int, name: str) -> None:
        self._set(row, tid, self._intern(name))

    def inherit(self, row: int, tid: int, parent_tid: int) -> None:
        if parent_tid in self._current:
            self._set(row, tid, self._current[parent_tid])
        elif self._current.pop(tid, None) is not None:
            self._changes.append((row, tid, self._placeholder(tid)))

    def first_comms(self, tids: I32) -> I32:
        """-1 for a thread that never had a name."""
        return np.array([self._first_name.get(tid, -1) for tid in tids.tolist()], np.int32)

    def last_comms(self, tids: I32) -> I32:
        return np.array(
            [self._current[t] if t in self._current else self._placeholder(t) for t in tids.tolist()], np.int32
        )

    def comms_over_time(self, keys: I32, tid_of_key: I32, moment_of_row: I64) -> I32:
        """The comm id for each entry of `keys`. A change at side row r holds from entry `moment_of_row[r]` on."""
        keys_of_tid: dict[int, list[int]] = {}
        for key, tid in enumerate(tid_of_key.tolist()):
            keys_of_tid.setdefault(tid, []).append(key)
        changes = [(row, key, comm) for row, tid, comm in self._changes for key in keys_of_tid.get(tid, ())]
        rows, changed_keys, comms = np.array(changes, np.int32).reshape(-1, 3).T.copy()
        initial = np.array([self._placeholder(tid) for tid in tid_of_key.tolist()], np.int32)
        return _native.latest_values(keys, initial, moment_of_row[rows], changed_keys, comms)

    def comms_at_side_rows(self, tids: I32) -> I32:
        """The comm id of `tids[r]` once side record r has taken effect."""
        threads = group_rows(tids)
        return self.comms_over_time(threads.of_row, tids[threads.first_row], np.arange(len(tids)))

    def table(self) -> Comms:
        """Holds every id handed out so far."""
        settled = np.arange(len(self._id_of_name), dtype=np.int32)
        for tid, comm in self._first_name.items():
            if (placeholder := self._id_of_name.get(f":{tid}")) is not None:
                settled[placeholder] = comm
        return Comms(list(self._id_of_name), settled)
