"""The profile that `offperf.open` returns."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack, overload

from numpy.typing import NDArray

from offperf.api.keywords import (
    FilterKeywords,
    Names,
    Patterns,
    QueryKeywords,
    SampleKeywords,
    StrPath,
    SymbolKeywords,
    integers,
    listed,
    path_text,
    query_of,
    sort_text,
    symbol_options_of,
    words_of,
)
from offperf.api.samples import SampleColumns
from offperf.io.input_files import protecting_inputs
from offperf.model.diagnostics import Diagnostic
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.load import load_profile

if TYPE_CHECKING:
    import pyarrow

    from offperf.analysis.annotate.source_view import SourceView
    from offperf.analysis.c2c.result import Contention, Ranking
    from offperf.analysis.doctor.result import Checkup
    from offperf.api.annotations import Annotations
    from offperf.api.header import Header
    from offperf.api.report import ModeName, Report
    from offperf.api.script import Record, Sample

TableName: TypeAlias = Literal[
    "samples", "frames", "tracepoints", "spans", "waits", "turns", "delays", "blocks", "branches"
]


class Profile:
    """An opened recording. Symbols, stacks and debug information are read when a query first needs them."""

    def __init__(self, resolved: ResolvedProfile) -> None:
        self._resolved = resolved

    @property
    def _by_default(self) -> ResolvedProfile:
        """With the samples that a hardware trace gives when nothing is asked for."""
        return query_of({}).samples_of(self._resolved)

    def __repr__(self) -> str:
        return f"<offperf.Profile {self.path!r}: {self._by_default.tally.total} samples of {', '.join(self.events)}>"

    @property
    def path(self) -> str:
        return self._resolved.recording.path

    @property
    def events(self) -> list[str]:
        """The names of the recorded events."""
        return [event.name for event in self._by_default.recording.events]

    @cached_property
    def header(self) -> "Header":
        """The machine, perf's command line, the events' settings and the build ids."""
        from offperf.api.header import header_of

        return header_of(self._resolved)

    @cached_property
    def samples(self) -> SampleColumns:
        """NumPy columns with one entry per sample, in time order."""
        return SampleColumns(self._by_default)

    @overload
    def script(self, *, lines: bool = False, **query: Unpack[QueryKeywords]) -> Iterator["Sample"]: ...
    @overload
    def script(
        self, *, records: Names, lines: bool = False, **query: Unpack[QueryKeywords]
    ) -> Iterator["Sample | Record"]: ...
    def script(
        self, *, records: Names = (), lines: bool = False, **query: Unpack[QueryKeywords]
    ) -> Iterator["Sample | Record"]:
        """The samples of all events in time order, with their stacks and tracepoint fields, read as they are needed.

        `records` names the types of side record to give among them, and `lines` gives frames their file and line.
        """
        from offperf.api.script import in_time_order, record_types

        asked = query_of(query)
        return in_time_order(asked.samples_of(self._resolved), asked, record_types(words_of(records)), lines=lines)

    def records(self, types: Names | None = None) -> Iterator["Record"]:
        """The side records of these types in time order, or of all.

        The types are mmap, comm, fork, exit, switch, namespaces, cgroup, lost, ksymbol, bpf_event and text_poke.
        """
        from offperf.api.script import record_types, side_records

        return side_records(self._resolved, record_types(None if types is None else words_of(types)))

    def trace_fields(self, event: str) -> dict[str, NDArray[Any]]:
        """A NumPy column for each field of a tracepoint, with one entry for each sample of that event.

        Integers have the field's own type, strings are `str`, fixed arrays have a second axis and others are `bytes`.
        """
        from offperf.api.tracepoints import trace_columns

        return trace_columns(self._resolved, event)

    def doctor(self, *, percent_limit: float = 1.0, **filters: Unpack[FilterKeywords]) -> "Checkup":
        """Why names are missing or stacks are cut, by share of the profile, with remedies.

        What affects less than `percent_limit` of the profile is among the `findings`, but not the `problems`.
        """
        from offperf.analysis.doctor.checkup import check_up

        return check_up(self._resolved, query_of(filters, FilterKeywords).filters, percent_limit)

    def cache_lines(
        self,
        *,
        display: "Ranking | None" = None,
        coalesce: Names = "iaddr",
        show_all: bool = False,
        double_cl: bool = False,
        **filters: Unpack[FilterKeywords],
    ) -> "Contention":
        """What `offperf c2c report` shows: the cache lines that CPUs take from each other, and who uses each offset."""
        from offperf.analysis.c2c.contention import contention
        from offperf.analysis.c2c.result import ContentionOptions

        chosen = query_of(filters, FilterKeywords).filters
        options = ContentionOptions(display, tuple(words_of(coalesce)), show_all, double_cl, filters=chosen)
        return contention(self._resolved, options)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """What has gone wrong so far without stopping the analysis."""
        self._resolved.read_to_end()
        return list(self._resolved.diagnostics)

    def report(
        self,
        sort: str | Sequence[str] | None = None,
        *,
        children: bool = True,
        mode: "ModeName | None" = None,
        branch_history: bool = False,
        parent: str | None = None,
        percent_limit: float = 0.0,
        relative: bool = False,
        full_source_path: bool = False,
        latency: bool = False,
        parallelism: int | Sequence[int] = (),
        **query: Unpack[QueryKeywords],
    ) -> "Report":
        """The rows of `offperf report`, for each event in turn or only for `event`.

        The keywords are that command's options; `relative` is `--percentage relative`, and `mode` stands for
        `--no-branch-stack`, `--branch-stack` and `--mem-mode`.
        """
        from offperf.analysis.report.build import build_report
        from offperf.analysis.report.options import Latency, ReportOptions
        from offperf.api.report import Report, mode_of

        options = ReportOptions(
            sort=sort_text(sort),
            query=query_of(query),
            relative=relative,
            mode=mode_of(mode),
            children=children,
            branch_history=branch_history,
            parent=parent,
            group=False,
            full_source_path=full_source_path,
            latency=Latency.FIRST if latency else Latency.HIDDEN,
            parallelism=integers("parallelism", parallelism),
        )
        return Report(build_report(options.query.samples_of(self._resolved), options).tables, percent_limit)

    def annotate(
        self,
        symbol: str | None = None,
        *,
        source: bool = True,
        prefix: StrPath | None = None,
        prefix_strip: int | None = None,
        intel: bool = False,
        group: bool | None = None,
        percent_limit: float = 0.0,
        **query: Unpack[SampleKeywords],
    ) -> "Annotations":
        """What `offperf annotate` shows: one function, or all that have samples, for each event or group in turn.

        The keywords are that command's options; `intel` is `-M intel`. Lines and inline stacks are given even without
        `source`. Raises `OffperfError` when the name is unknown or ambiguous, or the code is not at hand.
        """
        from offperf.analysis.annotate.annotator import annotate
        from offperf.analysis.annotate.options import AnnotateOptions
        from offperf.api.annotations import Annotations

        options = AnnotateOptions(
            symbol=symbol,
            query=query_of(query, SampleKeywords),
            group=group,
            percent_limit=percent_limit,
            source=source,
            intel=intel,
            prefix=path_text(prefix),
            prefix_strip=prefix_strip,
        )
        annotations = annotate(options.query.samples_of(self._resolved), options)
        return Annotations(found._replace(instructions=list(found.instructions)) for found in annotations)

    def annotate_source(
        self,
        symbol: str | None = None,
        *,
        prefix: StrPath | None = None,
        prefix_strip: int | None = None,
        group: bool | None = None,
        percent_limit: float = 0.0,
        **query: Unpack[QueryKeywords],
    ) -> list["SourceView"]:
        """What `offperf annotate --source-only` shows: each line with what is inlined and called at it."""
        from offperf.analysis.annotate.annotated_source import annotated_source
        from offperf.analysis.moved_sources import moved_sources

        options = moved_sources(path_text(prefix), prefix_strip)._replace(
            symbol=symbol, query=query_of(query), group=group, percent_limit=percent_limit
        )
        return list(annotated_source(options.query.samples_of(self._resolved), options))

    @overload
    def to_arrow(
        self,
        table: TableName = ...,
        *,
        stream: Literal[False] = ...,
        pairs: Patterns = ...,
        **query: Unpack[QueryKeywords],
    ) -> "pyarrow.Table": ...
    @overload
    def to_arrow(
        self, table: TableName = ..., *, stream: Literal[True], pairs: Patterns = ..., **query: Unpack[QueryKeywords]
    ) -> "pyarrow.RecordBatchReader": ...
    def to_arrow(
        self,
        table: TableName = "samples",
        *,
        stream: bool = False,
        pairs: Patterns = (),
        **query: Unpack[QueryKeywords],
    ) -> Any:
        """A table for pandas, Polars or DuckDB; docs/python.md lists the columns. It needs the extra `arrow`.

        `frames` has a row for each frame of each sample, and `tracepoints` is the samples of one `event` with its
        fields. `spans` has all that started and ended, or what lies between the `pairs` that `spans --pair` takes.
        `waits` has each stretch that a thread was switched out, `turns` the lines of `sched timehist`, and `delays`
        the rows of `sched latency --pids`. `blocks` has the code between recorded branches, and `branches` those of
        an Intel PT trace. With `stream` it comes a batch at a time, so that it need not fit in memory.
        """
        from offperf.api.sample_tables import arrow_stream, arrow_table

        return (arrow_stream if stream else arrow_table)(self._resolved, table, query_of(query), listed(pairs))

    def export(
        self,
        path: StrPath,
        format: str | None = None,
        *,
        source: bool = True,
        prefix: StrPath | None = None,
        prefix_strip: int | None = None,
        **query: Unpack[QueryKeywords],
    ) -> None:
        """Writes what `offperf export` does. The format follows from the file's name unless it is given.

        `source`, `prefix` and `prefix_strip` are about the source in the HTML page.
        """
        from offperf.analysis.moved_sources import moved_sources
        from offperf.export.formats import check_output_path, chosen_format, output_file
        from offperf.export.recording import check_export, export_recording

        path = os.fspath(path)
        entry = chosen_format(format, path)
        sources = moved_sources(path_text(prefix), prefix_strip)._replace(source=source)
        check_export(entry, sources)
        check_output_path(path)
        with protecting_inputs(path, self._inputs()):
            asked = query_of(query)
            export_recording(asked.samples_of(self._resolved), asked, entry, output_file(path, entry), sources)

    def pack(
        self,
        path: StrPath | None,
        *,
        sources: bool = False,
        prefix: StrPath | None = None,
        prefix_strip: int | None = None,
    ) -> str:
        """Writes the recording and its symbol files as one archive, as `offperf pack` does. None writes nothing.

        Gives that command's account of what the pack holds, and of what its readers can learn.
        """
        from offperf.analysis.moved_sources import moved_sources
        from offperf.pack.needed_files import needed_files, profile_to_pack, sources_to_pack
        from offperf.pack.summary import pack_summary
        from offperf.pack.writing import pack_contents, save_pack

        path, opened = path_text(path), self._resolved
        wanted = sources_to_pack(sources, moved_sources(path_text(prefix), prefix_strip))
        with protecting_inputs(path, self._inputs()):
            # A profile of its own, or the pack would hold whatever earlier questions have read, such as sources.
            files = opened.recording.stream.files
            profile = profile_to_pack(files, opened.symbols.locator.options, opened.progress)
            contents = pack_contents(files, profile, needed_files(profile, wanted))
            if path is not None:
                save_pack(contents, path, opened.progress)
        opened.diagnostics.extend(profile.diagnostics)
        return pack_summary(contents.entries, profile, "Would write the pack" if path is None else f"Wrote {path}")

    def _inputs(self) -> list[str]:
        """The files that have been named or read so far, which no output may replace."""
        locator = self._resolved.symbols.locator
        named = self.path, locator.options.symfs, locator.options.kallsyms, locator.options.vmlinux
        return [*filter(None, named), *(used.place.shown for used in locator.used_files())]


def open(path: StrPath = "perf.data", *, repair_stacks: bool = False, **symbols: Unpack[SymbolKeywords]) -> Profile:
    """Opens a recording. The keywords are the command line's options of the same names; `jit_maps` is keyed by pid.

    Stacks are always unwound in full, whatever `repair_stacks` says.
    Raises `OffperfError` when the recording, or a file named here, cannot be read.
    """
    return Profile(load_profile(os.fspath(path), symbol_options_of(symbols)))
