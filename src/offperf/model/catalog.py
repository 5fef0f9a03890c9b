"""The distinct things in a profile, as tables that are joined by integer ids."""

import copy
from typing import NamedTuple

import numpy as np

from offperf.model.columns import I32, U8, U64, GrowingTable, Mask
from offperf.model.tables import Binary, BinaryKind, Function

UNKNOWN_BINARY = Binary(BinaryKind.ANONYMOUS, "[unknown]", "[unknown]")
"""Stands for the addresses in no mapping, once binaries go by their names alone."""


class Threads(GrowingTable):
    """A thread that changes its name has a row for each name."""

    pid: I32
    tid: I32
    comm: I32

    def __init__(self) -> None:
        super().__init__(pid="i4", tid="i4", comm="i4")


class Mappings(GrowingTable):
    """One row per mapping as recorded, however later ones cut it."""

    start: U64
    end: U64
    file_offset: U64
    binary: I32
    pid: I32
    """-1 in the kernel."""
    time_ns: U64

    def __init__(self) -> None:
        super().__init__(start="u8", end="u8", file_offset="u8", binary="i4", pid="i4", time_ns="u8")


class Locations(GrowingTable):
    """Distinct addresses in mappings."""

    mapping: I32
    runtime_addr: U64
    kind: U8
    """An AddressKind."""
    cpu_mode: U8
    epoch: I32
    """That in which it was first met."""

    def __init__(self) -> None:
        super().__init__(mapping="i4", runtime_addr="u8", kind="u1", cpu_mode="u1", epoch="i4")


class Frames(GrowingTable):
    """What a stack shows at a location: its symbol and, when asked for, each function that is inlined there."""

    location: I32
    function: I32
    """-1 when there is no symbol."""
    symbol: I32
    """The outermost function that is shown at the location. A sample's Self goes to it."""
    inlined: Mask
    file: I32
    """-1 when not known or not asked for."""
    line: I32
    file_offset: U64
    """Takes the place of `location` once frames go by their names alone. In a caller it lies within the call."""

    def __init__(self) -> None:
        super().__init__(location="i4", function="i4", symbol="i4", inlined="?", file="i4", line="i4", file_offset="u8")


class EventName(NamedTuple):
    name: str
    is_clock: bool
    """Whether its periods are nanoseconds."""


class ThreadName(NamedTuple):
    comm: str
    pid: int
    tid: int


class Catalog:
    """The tables that the ids in samples and stacks refer to.

    Rows are only ever added, so an id stays good. It is plain data, which refers to no open file.
    """

    def __init__(self) -> None:
        self.title = ""
        self.facts: dict[str, str] = {}
        """What to say about the recording, such as its host."""
        self.events: list[EventName] = []
        self.comms: list[str] = []
        self.threads = Threads()
        self.binaries: list[Binary] = []
        self.mappings = Mappings()
        self.locations = Locations()
        self.functions: list[Function] = []
        self.source_files: list[str] = []
        self.frames = Frames()

    def with_own_frames(self) -> "Catalog":
        """Frames depend on the query; all else stays shared."""
        other = copy.copy(self)
        other.frames = Frames()
        return other

    def thread_names(self) -> list[ThreadName]:
        comms = map(self.comms.__getitem__, self.threads.comm.tolist())
        return list(map(ThreadName, comms, self.threads.pid.tolist(), self.threads.tid.tolist()))

    def set_threads(self, names: list[ThreadName]) -> None:
        self.comms = list(dict.fromkeys(name.comm for name in names))
        id_of_comm = {comm: number for number, comm in enumerate(self.comms)}
        rows = np.array([(pid, tid, id_of_comm[comm]) for comm, pid, tid in names], np.int32)
        self.threads = Threads()
        self.threads.extend_by(list(rows.reshape(-1, 3).T))
