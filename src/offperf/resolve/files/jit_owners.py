"""Tells which process a JIT map or dump belongs to, when its name does not.

A process in a container names the file after its pid in there, which the recording does not hold and which other
containers use too. But the file lists addresses, and the recording says which process had generated code at them.
"""

from collections import defaultdict

import numpy as np

from offperf.model.columns import U64, rows_by_id
from offperf.perfdata.side_records import SideRecords
from offperf.perfdata.user_mmaps import UserMmaps, may_hold_generated_code


class CodeOwners:
    def __init__(self, side: SideRecords) -> None:
        mmaps = UserMmaps.among(side)
        examples = mmaps.examples()
        rows = np.flatnonzero(np.array([*map(may_hold_generated_code, examples)], bool)[mmaps.alike.of_row])
        self._pids, owner = np.unique(mmaps.pid[rows], return_inverse=True)
        order = np.argsort(mmaps.start[rows], kind="stable")
        self._owner, self._start, self._end = owner[order], mmaps.start[rows[order]], mmaps.end[rows[order]]
        for _, own in rows_by_id(self._owner):  # No address may count twice for a process.
            self._end[own] = np.maximum.accumulate(self._end[own])
            self._start[own[1:]] = np.maximum(self._start[own[1:]], self._end[own[:-1]])
        self.dump_mappers: dict[str, dict[int, int]] = defaultdict(dict)
        """For each dump's base name, the processes that mapped one, and when."""
        names = [mmap.path.rpartition("/")[2].partition(" ")[0] for mmap in examples]
        is_dump = np.array([name.startswith("jit-") and name.endswith(".dump") for name in names], bool)
        for row in np.flatnonzero(is_dump[mmaps.alike.of_row]).tolist():
            mappers = self.dump_mappers[names[mmaps.alike.of_row[row]]]
            mappers.setdefault(mmaps.pid.item(row), mmaps.side.time_ns.item(mmaps.rows[row]))

    def hits(self, addresses: U64) -> dict[int, int]:
        """How many of the addresses lie in the generated code of each process that has any of them."""
        addresses = np.sort(addresses)
        inside = np.searchsorted(addresses, self._end) - np.searchsorted(addresses, self._start)
        counts = np.bincount(self._owner, inside, len(self._pids)).astype(np.int64)
        return dict(zip(self._pids[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True))
