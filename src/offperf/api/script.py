"""Samples and side records as Python objects, one after another. They are made a batch at a time and not kept."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np

from offperf.api.tracepoints import field_column
from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.catalog import Catalog
from offperf.model.columns import Integers, group_rows, rows_by_id
from offperf.model.errors import unknown_name
from offperf.perfdata.attr import SampleField
from offperf.perfdata.records import RecordType
from offperf.perfdata.side_records import SideRecords
from offperf.query.events import events_named
from offperf.query.frames import Detail
from offperf.query.names import by_name
from offperf.query.query import Query
from offperf.query.samples import batches_in_scope, shaped
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.tracepoints import trace_format
from offperf.text.script.pokes import named_pokes
from offperf.text.script.record_fields import record_fields
from offperf.text.script.side_records import origins_of

_KINDS = {
    "mmap": (RecordType.MMAP, RecordType.MMAP2),
    "switch": (RecordType.SWITCH, RecordType.SWITCH_CPU_WIDE),
    **{
        name: (RecordType[name.upper()],)
        for name in ("comm", "fork", "exit", "namespaces", "cgroup", "lost", "ksymbol", "bpf_event", "text_poke")
    },
}
_KIND_OF_TYPE = {int(number): name for name, types in _KINDS.items() for number in types}


class Frame(NamedTuple):
    symbol: str
    """Code with no symbol is named after its binary and offset."""
    dso: str
    inlined: bool
    kernel: bool
    file: str | None
    line: int | None


class Sample(NamedTuple):
    time_ns: int
    """0 when not recorded."""
    event: str
    comm: str
    pid: int
    tid: int
    cpu: int | None
    period: int
    ip: int
    addr: int | None
    """The data address."""
    dso: str
    symbol: str | None
    """The function that gets the sample's Self."""
    stack: tuple[Frame, ...]
    """The innermost frame comes first."""
    fields: dict[str, Any]
    """A tracepoint's."""
    type: str = "sample"


class Record(NamedTuple):
    """A side record. docs/script.md lists the fields of each type."""

    type: str
    time_ns: int
    comm: str
    pid: int
    tid: int
    cpu: int | None
    fields: dict[str, Any]


def record_types(kinds: Iterable[str] | None) -> list[RecordType]:
    """None means all of them."""
    kinds = list(_KINDS if kinds is None else kinds)
    for kind in kinds:
        if kind not in _KINDS:
            raise unknown_name("type of record", kind, _KINDS)
    return [number for kind in kinds for number in _KINDS[kind]]


def in_time_order(
    profile: ResolvedProfile, query: Query, types: Sequence[RecordType], *, lines: bool
) -> Iterator[Sample | Record]:
    """A wrong query fails here, and not when the first sample is asked for."""
    events_named(profile.recording.events, query.event)
    shaper = StackShaper(profile, query, Detail.LINES if lines else Detail.NAMES)
    batches = batches_in_scope(profile, query, stacks=True)

    def of_batch(batch: SampleBatch) -> Iterator[Sample | Record]:
        found = shaped(profile, query, shaper, batch)
        samples, done = _samples(profile, found, lines=lines), 0
        if types and batch.side is not None:
            side = batch.side.take(batch.side.rows_of(*types))
            samples_before = np.searchsorted(found.rows.number, side.position).tolist()
            for before, record in zip(samples_before, _records(profile, side), strict=True):
                yield from islice(samples, before - done)
                yield record
                done = before
        yield from samples

    return (one for batch in batches for one in of_batch(batch))


def side_records(profile: ResolvedProfile, types: Sequence[RecordType]) -> Iterator[Record]:
    for batch in profile.batches():
        if batch.side is not None:
            yield from _records(profile, batch.side.take(batch.side.rows_of(*types)))


def _samples(profile: ResolvedProfile, found: Aggregate, *, lines: bool) -> Iterator[Sample]:
    if not found.rows.size:
        return iter(())
    table = by_name(profile, found, detailed=lines, join_cores=False)
    catalog, rows, threads = table.catalog, table.rows, table.catalog.threads
    own = catalog.frames.symbol[table.own_frame]
    return map(
        Sample,
        rows.time_ns.tolist(),
        _at([event.name for event in catalog.events], rows.event),
        _at(catalog.comms, threads.comm[rows.thread]),
        threads.pid[rows.thread].tolist(),
        threads.tid[rows.thread].tolist(),
        _cpus(rows.cpu),
        rows.period.tolist(),
        profile.locations.runtime_addr[rows.location].tolist(),
        _data_addresses(profile, found.rows),
        _at([catalog.binaries[function.binary].name for function in catalog.functions], own),
        _at([function.name if function.resolved else None for function in catalog.functions], own),
        _stacks(table),
        _trace_fields(profile, found.rows),
    )


def _at(values: Sequence[Any], ids: Integers) -> Iterator[Any]:
    return map(values.__getitem__, ids.tolist())


def _cpus(cpus: Integers) -> list[int | None]:
    return [None if cpu < 0 else cpu for cpu in cpus.tolist()]


def _stacks(table: Aggregate) -> Iterator[tuple[Frame, ...]]:
    """Samples with equal stacks share one tuple."""
    distinct = group_rows(table.rows.stack)
    starts, ids = table.tree.flatten(table.rows.stack[distinct.first_row])
    frames = tuple(_at(_frames(table.catalog), ids))
    return _at([frames[start:end] for start, end in pairwise(starts.tolist())], distinct.of_row)


def _frames(catalog: Catalog) -> list[Frame]:
    known, binaries = catalog.frames, catalog.binaries
    functions, files = _at(catalog.functions, known.function), _at([*catalog.source_files, None], known.file)
    columns = zip(functions, known.inlined.tolist(), files, known.line.tolist(), strict=True)
    return [
        Frame(function.name, binaries[function.binary].name, inlined, function.in_kernel, file, line or None)
        for function, inlined, file, line in columns
    ]


def _data_addresses(profile: ResolvedProfile, rows: SampleBatch) -> Iterable[int | None]:
    if not profile.recording.has(SampleField.ADDR):
        return repeat(None)
    is_recorded = _at([event.attr.has(SampleField.ADDR) for event in profile.recording.events], rows.event)
    return (
        addr if known else None for addr, known in zip(profile.fields(rows).addr.tolist(), is_recorded, strict=True)
    )


def _trace_fields(profile: ResolvedProfile, samples: SampleBatch) -> list[dict[str, Any]]:
    of_row: list[dict[str, Any]] = [{} for _ in range(samples.size)]
    for event, rows in rows_by_id(samples.event):
        if profile.recording.events[event].attr.has(SampleField.RAW) and (layout := trace_format(profile, event)):
            values = profile.fields(samples.take(rows))
            own = list(_at(of_row, rows))
            for name, field in layout.fields.items():
                column = field_column(field, layout.column(name, values.data, *values.raw))
                for fields, value in zip(own, column.tolist(), strict=True):
                    fields[name] = value
    return of_row


def _records(profile: ResolvedProfile, side: SideRecords) -> Iterator[Record]:
    if not side.size:
        return iter(())
    origins = origins_of(profile, side)
    pokes = named_pokes(profile, side, disassemble=False) if RecordType.TEXT_POKE in side.type else {}
    return map(
        Record,
        map(_KIND_OF_TYPE.__getitem__, side.type.tolist()),
        origins.time_ns.tolist(),
        _at(profile.comms, origins.comm),
        origins.pid.tolist(),
        origins.tid.tolist(),
        _cpus(origins.cpu),
        (record_fields(side.record(row), pokes.get(row)) or {} for row in range(side.size)),
    )
