"""The sample fields that few views need, decoded from the records when asked for."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offperf.model.batch import SampleBatch
from offperf.model.columns import I64, U8, U16, U32, U64, Mask, starts_of
from offperf.perfdata.attr import SampleField
from offperf.perfdata.data_src import NOT_RECORDED
from offperf.perfdata.recording import Recording

_BRANCH_SIZE = 24


class FieldExtents(NamedTuple):
    """A stretch of `SampleFields.data` for each sample; the offset is 0 when a sample has none."""

    offsets: U64
    sizes: U64


class Registers(NamedTuple):
    """`offsets` lead to one word for each bit of the event's register mask; `abi` is 0 when there are none."""

    abi: U64
    offsets: U64


class Branches(NamedTuple):
    """The branches of the i-th sample are `starts[i]:starts[i + 1]`, newest first."""

    starts: I64
    source: U64
    target: U64
    mispredicted: Mask
    predicted: Mask
    in_transaction: Mask
    aborted: Mask
    cycles: U16
    type: U8
    speculation: U8
    new_type: U8


class SampleFields:
    """Columns for some samples. A field that a sample's event does not record is zero.

    Samples that are no records bring the fields that they have as extra columns of the same names.
    """

    def __init__(self, recording: Recording, batch: SampleBatch) -> None:
        self._recording = recording
        self._batch = batch
        self._events = batch.event
        self.buffer = batch.records or recording.stream.empty
        self.data = self.buffer.data

    def _read(self, *names: str) -> list[U64]:
        extra = self._batch.extra
        if self._batch.records is None or (names[0] in extra and "is_decoded" not in extra):
            return [extra.get(name, np.zeros(self._batch.size, np.uint64)) for name in names]
        if "is_decoded" not in extra:
            return self.buffer.parser.sample_fields(extra["record_offset"], list(names))
        columns = [np.array(extra.get(name, np.zeros(self._batch.size)), np.uint64) for name in names]
        rows = np.flatnonzero(~extra["is_decoded"])
        recorded = self.buffer.parser.sample_fields(extra["record_offset"][rows], list(names))
        for column, values in zip(columns, recorded, strict=True):
            column[rows] = values
        return columns

    def _recorded(self, field: SampleField) -> Mask:
        return np.array([event.attr.has(field) for event in self._recording.events])[self._events]

    def column(self, name: str) -> U64:
        """By its name in `kSampleMembers`, in native/records/bind.cpp."""
        return self._read(name)[0]

    @cached_property
    def addr(self) -> U64:
        return self.column("addr")

    @property
    def phys_addr(self) -> U64:
        return self.column("phys_addr")

    @property
    def cgroup(self) -> U64:
        return self.column("cgroup")

    @property
    def transaction(self) -> U64:
        return self.column("transaction")

    @property
    def data_page_size(self) -> U64:
        return self.column("data_page_size")

    @property
    def code_page_size(self) -> U64:
        return self.column("code_page_size")

    @property
    def data_src(self) -> U64:
        return np.where(self._recorded(SampleField.DATA_SRC), self.column("data_src"), np.uint64(NOT_RECORDED))

    @cached_property
    def _weights(self) -> tuple[U64, U64]:
        """The plain weight, and the word of three weights where the event records that instead."""
        word, packed = self.column("weight"), self._recorded(SampleField.WEIGHT_STRUCT)
        return np.where(packed, word & np.uint64(0xFFFFFFFF), word), np.where(packed, word, np.uint64(0))

    @property
    def weight(self) -> U64:
        return self._weights[0]

    @property
    def ins_lat(self) -> U64:
        return self._weights[1] >> np.uint64(32) & np.uint64(0xFFFF)

    @property
    def retire_lat(self) -> U64:
        """On POWER, the cycles of a pipeline stage."""
        return self._weights[1] >> np.uint64(48)

    @cached_property
    def raw(self) -> FieldExtents:
        return FieldExtents(*self._read("raw_at", "raw_size"))

    @property
    def user_regs(self) -> Registers:
        return Registers(*self._read("user_regs_abi", "user_regs_at"))

    @property
    def intr_regs(self) -> Registers:
        return Registers(*self._read("intr_regs_abi", "intr_regs_at"))

    @cached_property
    def branches(self) -> Branches:
        first, counts = (column.astype(np.int64) for column in self._read("branches_at", "branch_count"))
        starts = starts_of(counts)
        offsets = np.repeat(first - _BRANCH_SIZE * starts[:-1], counts) + _BRANCH_SIZE * np.arange(starts[-1])
        source, target, flags = (self.buffer.integers_at(offsets + at) for at in (0, 8, 16))
        if (traced := self._batch.extra.get("last_branches")) is not None:
            starts, source, target, flags = _with_traced(traced, counts, source, target, flags)

        def bits(shift: int, width: int) -> U32:
            shift = 64 - shift - width if self._recording.big_endian else shift
            return (flags >> np.uint64(shift)).astype(np.uint32) & np.uint32((1 << width) - 1)

        return Branches(
            starts,
            source=source,
            target=target,
            mispredicted=bits(0, 1) != 0,
            predicted=bits(1, 1) != 0,
            in_transaction=bits(2, 1) != 0,
            aborted=bits(3, 1) != 0,
            cycles=bits(4, 16).astype(np.uint16),
            type=bits(20, 4).astype(np.uint8),
            speculation=bits(24, 2).astype(np.uint8),
            new_type=bits(26, 4).astype(np.uint8),
        )


def _with_traced(traced: NDArray[np.void], counts: I64, *recorded: U64) -> tuple[I64, U64, U64, U64]:
    """The starts and words of the branches, where the samples that recorded none have those that a trace shows."""
    traced_counts = np.where(counts == 0, traced["count"].astype(np.int64), 0)
    is_traced = np.repeat(counts == 0, counts + traced_counts)
    words = np.empty((3, len(is_traced)), np.uint64)
    words[:, ~is_traced] = recorded
    words[:, is_traced] = traced["words"][np.arange(traced["words"].shape[1]) < traced_counts[:, None]].T
    return starts_of(counts + traced_counts), words[0], words[1], words[2]
