"""Builds a comparison: a report for each recording, then matching rows, then their changes."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from offperf.analysis.diff.matching import matching_event, narrowed, rows_present
from offperf.analysis.diff.naming import WHOLE_BINARY_FINDINGS, evenly_named
from offperf.analysis.diff.options import DEFAULT_SORT, Compute, DiffOptions, for_each_recording
from offperf.analysis.diff.ordering import row_order
from offperf.analysis.diff.result import Comparison, DiffTable, Side
from offperf.analysis.diff.statistics import FALSE_ALARM_RATE, RunPeriods, estimate_change
from offperf.analysis.report.build import build_report, read_samples
from offperf.analysis.report.figures import Figure
from offperf.analysis.report.layout import spelled_out
from offperf.analysis.report.matching import match_rows
from offperf.analysis.report.options import GraphOptions, GraphStyle, Mode, ReportOptions
from offperf.analysis.report.table import Table
from offperf.model.columns import I32, sum_by_id
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import UsageError
from offperf.perfdata.recording import Event
from offperf.perfdata.units import seconds
from offperf.query.filters import Filters
from offperf.resolve.profile import ResolvedProfile


def compare(sides: Sequence[Sequence[ResolvedProfile]], options: DiffOptions) -> Comparison:
    """`sides` holds the runs of the baseline, and then those of each thing to compare with it."""
    profiles = [profile for side in sides for profile in side]
    _check(sides, options)
    diagnostics = Diagnostics()
    change = options.compute is Compute.CHANGE
    judged = change or options.judged
    wanted = _report_options(options)
    filters = options.query.filters
    times = for_each_recording("--time", filters.time.split(":"), [len(side) for side in sides])
    for profile, time in zip(profiles, times, strict=True):
        read_samples(profile, wanted._replace(query=options.query.filtered(time=time)))
        if not profile.tally.total:
            profile.diagnostics.add("no-samples", "the recording has no samples", path=profile.recording.path)
    evened = evenly_named(profiles, diagnostics, stacks=options.children, kernel_only=not judged)
    # A binary that is compared as a whole is one row, which no single address may stand for.
    as_whole = evened is not None and any(found.kind in WHOLE_BINARY_FINDINGS for found in diagnostics)
    wanted = wanted._replace(by_name=judged or options.children or as_whole)

    def event_tables(filters: Filters) -> list[tuple[str, list[list[Table]]]]:
        reports = [
            _tables(profile, wanted._replace(query=options.query._replace(filters=filters._replace(time=time))))
            for profile, time in zip(evened or profiles, times, strict=True)
        ]
        _note_emptied(profiles, reports, times, diagnostics)
        return _by_event(sides, reports, diagnostics)

    events = event_tables(filters)
    sampled = [any(table.size for side in tables for table in side) for _, tables in events]
    pairs = sum(bool(side) for (_, tables), used in zip(events, sampled, strict=True) if used for side in tables[1:])
    results = [_joined(name, tables, options, FALSE_ALARM_RATE / max(pairs, 1)) for name, tables in events]
    if options.baseline_only:
        results = [_common_rows(table) for table in results]
    if options.baseline_only and not (change or options.children):
        # The rows that a filter hides stay in perf's total, if they are common too.
        totalled, unhidden = results, Filters(cpus=filters.cpus, time=filters.time)
        if not options.relative and unhidden != filters:
            totalled = [_common_rows(_joined(*event, options, FALSE_ALARM_RATE)) for event in event_tables(unhidden)]
        totals = [int(table.sides[0].period.sum()) for table in totalled]
        results = [table._replace(listed_total=total) for table, total in zip(results, totals, strict=True)]
    if not any(sampled) and any(profile.tally.total for profile in profiles):
        diagnostics.add("no-samples", "no sample passes the filters")
    paths = [[profile.recording.path for profile in side] for side in sides]
    return Comparison([table.take(row_order(table, options)) for table in results], paths, options, list(diagnostics))


def _check(sides: Sequence[Sequence[ResolvedProfile]], options: DiffOptions) -> None:
    if len(sides) < 2 or not all(sides):
        raise UsageError("a comparison needs a recording on each side")
    if options.order >= len(sides):
        remedy = f"Give 0 for the baseline, or at most {len(sides) - 1}."
        raise UsageError(f"there is no column {options.order} to order by", remedy=remedy)
    for profile in (profile for side in sides for profile in side):
        if options.children and not profile.has_stacks:
            remedy = "Record with -g or --call-graph, or leave out --children."
            raise UsageError("the samples have no call stacks", path=profile.recording.path, remedy=remedy)


def _note_emptied(
    profiles: list[ResolvedProfile], reports: list[dict[int, Table]], times: list[str], diagnostics: Diagnostics
) -> None:
    """Recordings rarely share a clock, so one range easily misses one of them, whose rows then all seem gone."""
    for profile, report, time in zip(profiles, reports, times, strict=True):
        if time and not any(table.size for table in report.values()):
            span = profile.recording.features.sample_time_range
            lasts = f"; its samples run from {seconds(span[0])} to {seconds(span[1])}" if span else ""
            shared = len(set(times)) == 1
            diagnostics.add(
                "no-samples",
                f"no sample passes the filters in the time range {time}{lasts}",
                path=profile.recording.path,
                remedy="Write a range for each recording, as in A,B:C,D, or shares such as 0%-50%." if shared else None,
            )


def _report_options(options: DiffOptions) -> ReportOptions:
    return ReportOptions(
        sort=spelled_out(options.sort or DEFAULT_SORT, DEFAULT_SORT),
        relative=options.relative,
        mode=Mode.SAMPLES,
        children=options.children,
        graph=GraphOptions(GraphStyle.NONE),
        group=False,
        skip_empty=False,
        full_source_path=options.full_source_path,
        verbose=options.verbose,
        tight_columns=options.tight_columns,
        squares=True,
    )


def _tables(profile: ResolvedProfile, options: ReportOptions) -> dict[int, Table]:
    report = build_report(profile, options)
    figures = [column for column in report.layout.sorted_by if isinstance(column, Figure)]
    if len(figures) > 1 + options.children or not report.layout.levels:
        remedy = "Name keys such as dso,symbol; -o chooses the order and -p adds the periods."
        raise UsageError(f"rows cannot be matched by '{options.sort}'", remedy=remedy)
    return {table.events[0].event: table for table in report.tables}


def _by_event(
    sides: Sequence[Sequence[ResolvedProfile]], reports: list[dict[int, Table]], diagnostics: Diagnostics
) -> list[tuple[str, list[list[Table]]]]:
    """Each event of the first recording, with its table in each run of each side that has it."""
    found = []
    for index, event in enumerate(sides[0][0].recording.events):
        if index not in reports[0]:
            continue
        tables: list[list[Table]] = [[] for _ in sides]
        runs = [(chosen, profile) for chosen, side in zip(tables, sides, strict=True) for profile in side]
        for (chosen, profile), report in zip(runs, reports, strict=True):
            events, path = profile.recording.events, profile.recording.path
            match = index if report is reports[0] else matching_event(event, events)
            if match is not None and match in report:
                chosen.append(report[match])
                if _excluded(events[match]) != _excluded(event) and report[match].size:
                    message = (
                        f"'{events[match].name}' does not count in the same modes as the baseline's '{event.name}'"
                    )
                    diagnostics.add("event-differs", message, path=path, remedy="Record both with the same :u or :k.")
            elif reports[0][index].size:
                message = f"it lacks the baseline's event '{event.name}'"
                diagnostics.add("event-missing", message, path=path, remedy="Record both with the same -e.")
        found.append((event.name, tables))
    return found


def _excluded(event: Event) -> tuple[bool, bool]:
    return event.attr.flag("exclude_user"), event.attr.flag("exclude_kernel")


def _joined(event: str, tables: list[list[Table]], options: DiffOptions, false_alarm_rate: float) -> DiffTable:
    matched = match_rows([table for side in tables for table in side], by_label=False)
    row_maps = iter(matched.row_of)
    sides: list[Side] = []
    runs: list[RunPeriods] = []
    for own in tables:
        side, measured = _side(own, list(islice(row_maps, len(own))), matched.size, options)
        if sides and own:
            side = side._replace(change=estimate_change(runs[0], measured, false_alarm_rate))
        sides.append(side)
        runs.append(measured)
    return DiffTable(event, matched.keys, sides, sides[0].total)


def _side(tables: list[Table], row_of: list[I32], size: int, options: DiffOptions) -> tuple[Side, RunPeriods]:
    period, samples = np.zeros((2, len(tables), size), np.uint64)
    squares = np.zeros((len(tables), size))
    for run, (table, rows) in enumerate(zip(tables, row_of, strict=True)):
        amounts = table.sums["children" if options.children else "period"][0]
        period[run] = sum_by_id(rows, np.ascontiguousarray(amounts), size)
        samples[run] = sum_by_id(rows, np.ascontiguousarray(table.sums["samples"][0]), size)
        squares[run] = np.bincount(rows, table.squares, size)
    count = max(len(tables), 1)
    total = (sum(table.events[0].period for table in tables) + count // 2) // count
    mean = (period.sum(axis=0) + count // 2) // count
    side = Side(len(tables), total, mean, samples.sum(axis=0), rows_present(row_of, size))
    return side, RunPeriods(period.astype(np.float64), squares)


def _common_rows(table: DiffTable) -> DiffTable:
    base, *others = table.sides
    common = table.take(np.flatnonzero(base.present & np.any([side.present for side in others], axis=0)))
    return common._replace(keys=narrowed(common.keys))
