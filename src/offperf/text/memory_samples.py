"""The lines of `mem report -D`: one for each memory access."""

from collections.abc import Iterator

from offperf.analysis.report.events import settle_mode
from offperf.analysis.report.options import Mode
from offperf.model.columns import U8
from offperf.model.escaping import table_cell
from offperf.model.strings import Part, Strings, decimal, encode_name, hexadecimal, render
from offperf.perfdata.units import page_size_name
from offperf.query.filters import passing_rows
from offperf.query.query import Query
from offperf.query.samples import batches_in_scope, of_wanted_events
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.parts import per_distinct

_UNKNOWN = "???"


def memory_sample_lines(
    profile: ResolvedProfile,
    query: Query,
    separator: str | None,
    *,
    physical: bool,
    page_size: bool,
    hide_unresolved: bool,
) -> Iterator[U8]:
    settle_mode(profile, Mode.MEMORY)
    symbols, gap = profile.symbols, encode_name(separator or " ")

    def code_name(binary: int, function: int) -> str:
        path = symbols.image(binary).long_name if binary >= 0 else _UNKNOWN
        return table_cell(f"{path}:{symbols.functions[function].name if function >= 0 else _UNKNOWN}", separator)

    extras = "PHYS ADDR, " * physical + "DATA PAGE SIZE, " * page_size
    yield Strings.of([f"# PID, TID, IP, ADDR, {extras}LOCAL WEIGHT, DSRC, SYMBOL\n"]).data
    for batch in batches_in_scope(profile, query, stacks=False):
        batch = of_wanted_events(profile, query, batch)
        batch = batch.take(passing_rows(profile, query.filters, batch))
        if hide_unresolved:
            batch = batch.take(symbols.function_of(batch.location) >= 0)
        if not batch.size:
            continue
        fields, threads = profile.fields(batch), profile.threads
        parts: list[Part] = [decimal(threads.pid[batch.thread]), gap, decimal(threads.tid[batch.thread]), gap]
        parts += [b"0x", hexadecimal(profile.locations.runtime_addr[batch.location]), gap]
        parts += [b"0x", hexadecimal(fields.addr), gap]
        if physical:
            parts += [b"0x", hexadecimal(fields.phys_addr, 16, zero_padded=True), gap]
        if page_size:
            parts += [per_distinct(page_size_name, fields.data_page_size), gap]
        parts += [decimal(fields.weight), gap, b"0x", hexadecimal(fields.data_src), gap]
        parts += [
            per_distinct(code_name, symbols.binary_of(batch.location), symbols.function_of(batch.location)),
            b"\n",
        ]
        yield render(parts, batch.size).data
