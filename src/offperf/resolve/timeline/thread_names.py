"""Thread names over time."""

import numpy as np

from offperf import _native
from offperf.model.catalog import Catalog
from offperf.model.columns import I32, NO_ID, group_rows, interned

_IDLE_TID = 0


class ThreadNames:
    """Fills the catalog's threads and comms. It takes the changes that some side records make, each with its row."""

    def __init__(self, catalog: Catalog) -> None:
        self._comms = catalog.comms
        self._threads = catalog.threads
        self._table = _native.ThreadTable()
        self._id_of_name: dict[str, int] = {}
        self._current = {_IDLE_TID: self._intern("swapper")}
        self._first_name = dict(self._current)
        self._changes: list[tuple[int, int, int]] = []

    def rename(self, row: int, tid: int, name: str) -> None:
        self._set(row, tid, self._intern(name))

    def inherit(self, row: int, tid: int, parent_tid: int) -> None:
        if parent_tid in self._current:
            self._set(row, tid, self._current[parent_tid])
        elif self._current.pop(tid, None) is not None:
            self._changes.append((row, tid, NO_ID))

    def take_effect(self, epoch_of_row: list[int]) -> None:
        """For the changes since the last call."""
        for row, tid, comm in self._changes:
            self._table.rename(tid, epoch_of_row[row], comm)
        self._changes.clear()

    def threads_at(self, pids: I32, tids: I32, epochs: I32) -> I32:
        """The id of each thread under the name that it had then. One without a name is called `:TID`."""
        ids = self._table.intern(pids, tids, epochs)
        pid, tid, comm = self._table.rows_from(len(self._threads))
        nameless = np.flatnonzero(comm < 0)
        comm[nameless] = [self._placeholder(own) for own in tid[nameless].tolist()]
        self._threads.extend_by([pid, tid, comm])
        return ids

    def first_comms(self, tids: I32) -> I32:
        """-1 for a thread that never had a name."""
        distinct = group_rows(tids)
        comms = [self._first_name.get(tid, NO_ID) for tid in tids[distinct.first_row].tolist()]
        return np.array(comms, np.int32)[distinct.of_row]

    def last_comms(self, tids: I32) -> I32:
        return np.array(
            [self._current[t] if t in self._current else self._placeholder(t) for t in tids.tolist()], np.int32
        )

    def settled_comms(self) -> I32:
        """For each thread, its name or, in place of `:TID`, the first real name that it got."""
        settled = np.arange(len(self._comms), dtype=np.int32)
        for placeholder, name in enumerate(self._comms):
            if name.startswith(":") and name[1:].isdecimal():
                settled[placeholder] = self._first_name.get(int(name[1:]), placeholder)
        return settled[self._threads.comm]

    def _intern(self, name: str) -> int:
        return interned(name, self._comms, self._id_of_name)

    def _placeholder(self, tid: int) -> int:
        return self._intern("swapper" if tid == _IDLE_TID else f":{tid}")

    def _set(self, row: int, tid: int, comm: int) -> None:
        self._current[tid] = comm
        self._first_name.setdefault(tid, comm)
        self._changes.append((row, tid, comm))
