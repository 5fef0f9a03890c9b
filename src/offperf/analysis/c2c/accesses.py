"""A recording's memory samples, each with its cache line and its kind."""

from collections.abc import Iterator

import numpy as np

from offperf.analysis.c2c.counts import AccessCounts, counts_of_access
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, U64, RowGrouper, distinct_values, group_rows
from offperf.model.tables import CpuMode
from offperf.perfdata.attr import SampleField
from offperf.perfdata.records import MAP_SHARED, PROT_WRITE, Mmap
from offperf.perfdata.user_mmaps import UserMmaps
from offperf.query.filters import passing_rows
from offperf.query.query import Query
from offperf.query.samples import batches_in_scope
from offperf.resolve.profile import ResolvedProfile

_KERNEL, _PRIVATE = -2, -1


class Accesses:
    """Lines and kinds are numbered as they are first met, and keep their numbers in a second pass."""

    def __init__(self, profile: ResolvedProfile, query: Query, line_bytes: int) -> None:
        self._profile, self._query = profile, query
        self._within_line = np.uint64(line_bytes - 1)
        self._lines, self._kinds = RowGrouper(), RowGrouper()
        self.line_count = 0
        self.kinds: list[AccessCounts] = []
        self._shared = _shared_mappings(profile)

    def batches(self, *, stacks: bool) -> Iterator[SampleBatch]:
        """With the extra columns `line`, `kind`, `offset` (within the line), `addr`, `phys_addr` and `weight`."""
        profile = self._profile
        is_of_memory = np.array([event.attr.has(SampleField.DATA_SRC) for event in profile.recording.events])
        for batch in batches_in_scope(profile, self._query, stacks=stacks):
            batch = batch.take(is_of_memory[batch.event])
            batch = batch.take(passing_rows(profile, self._query.filters, batch))
            if not batch.size:
                continue
            fields = profile.fields(batch)
            data = profile.locate(batch, fields.addr)
            is_mapped = (profile.locations.mapping[data] >= 0) & (profile.locations.mapping[batch.location] >= 0)
            extra = {
                "line": self._lines_of(batch, data, fields.addr),
                "kind": self._kinds_of(fields.data_src, fields.addr != 0, is_mapped),
                "offset": fields.addr & self._within_line,
                **{name: getattr(fields, name) for name in ("addr", "phys_addr", "weight")},
            }
            yield batch._replace(extra=extra, records=None, side=None)

    def _kinds_of(self, *facts: np.ndarray) -> I32:
        kinds = self._kinds.add(*facts)
        self.kinds += map(counts_of_access, *(column[kinds.first_row].tolist() for column in facts))
        return kinds.of_row

    def _lines_of(self, batch: SampleBatch, data: I32, addresses: U64) -> I32:
        """Shared memory is known by its file and offset, wherever it is mapped. All other is a process's own."""
        profile, mappings = self._profile, self._profile.mappings
        mapping = profile.locations.mapping[data]
        alike = group_rows(mapping)
        places = [
            self._shared.get((mappings.pid.item(own), mappings.start.item(own), mappings.end.item(own)))
            if own >= 0
            else None
            for own in mapping[alike.first_row].tolist()
        ]
        file: I64 = np.array([place[0] if place else _PRIVATE for place in places])[alike.of_row]
        shift = np.array([place[1] if place else 0 for place in places], np.uint64)[alike.of_row]
        file[profile.locations.cpu_mode[data] == CpuMode.KERNEL] = _KERNEL
        owner = np.where(file == _PRIVATE, profile.threads.pid[batch.thread], np.int32(0))
        lines = self._lines.add(file.astype(np.int32), owner, (addresses + shift) & ~self._within_line)
        self.line_count += lines.size
        return lines.of_row


def _shared_mappings(profile: ResolvedProfile) -> dict[tuple[int, int, int], tuple[int, int]]:
    """By process, start and end: a number for the file, and what turns an address into an offset in it."""
    mmaps = UserMmaps.among(profile.recording.side)
    examples = mmaps.examples()
    files = distinct_values((mmap.path, mmap.inode, mmap.build_id) for mmap in examples)[1][mmaps.alike.of_row]
    rows = np.array([_is_shared(mmap) for mmap in examples], bool)[mmaps.alike.of_row]
    keys = zip(*(column[rows].tolist() for column in (mmaps.pid, mmaps.start, mmaps.end)), strict=True)
    places = zip(files[rows].tolist(), (mmaps.file_offset - mmaps.start)[rows].tolist(), strict=True)
    return dict(zip(keys, places, strict=True))


def _is_shared(mmap: Mmap) -> bool:
    """A private mapping of a file is the file's own pages only until it is written to."""
    is_of_a_file = mmap.path.startswith("/") and not mmap.path.startswith("//")
    return bool(mmap.flags & MAP_SHARED) or (is_of_a_file and not mmap.prot & PROT_WRITE)
