"""Builds a comparison: a report for each recording, then matching rows, then their changes."""

from collections.abc import Sequence

from offperf.analysis.diff.common_rows import common_rows
from offperf.analysis.diff.events import matching_event
from offperf.analysis.diff.joining import joined
from offperf.analysis.diff.matches import Match
from offperf.analysis.diff.naming import WHOLE_BINARY_FINDINGS
from offperf.analysis.diff.options import DEFAULT_SORT, Compute, DiffOptions
from offperf.analysis.diff.ordering import row_order
from offperf.analysis.diff.result import Comparison
from offperf.analysis.diff.runs import Runs, queries_of_runs
from offperf.analysis.diff.statistics import FALSE_ALARM_RATE
from offperf.analysis.report.build import build_report, read_samples
from offperf.analysis.report.figures import Figure, Form
from offperf.analysis.report.layout import spelled_out
from offperf.analysis.report.options import GraphOptions, GraphStyle, Mode, ReportOptions
from offperf.analysis.report.table import Table
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import UsageError
from offperf.perfdata.recording import Event
from offperf.perfdata.units import seconds
from offperf.query.filters import Filters
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile


def compare(sides: Sequence[Sequence[ResolvedProfile]], options: DiffOptions) -> Comparison:
    """Compares recordings. `sides` holds the runs of the baseline, and then those of each thing to compare with it."""
    profiles = [profile for side in sides for profile in side]
    _check(sides, options)
    diagnostics, wanted = Diagnostics(), _report_options(options)
    for profile, query in zip(profiles, queries_of_runs(sides, options.query), strict=True):
        read_samples(profile, wanted._replace(query=query))
        if not profile.tally.total:
            profile.diagnostics.add("no-samples", "the recording has no samples", path=profile.recording.path)
    stacks = options.children or options.parent is not None or options.query.transforms.has_patterns
    runs = Runs(sides, options, diagnostics, stacks=stacks)
    # A binary that is compared as a whole is one row, which no single address may stand for.
    as_whole = runs.were_evened and any(found.kind in WHOLE_BINARY_FINDINGS for found in diagnostics)
    wanted = wanted._replace(by_name=options.judges or options.children or as_whole)
    matches = list(runs.matches)

    def event_tables(queries: list[Query]) -> list[tuple[Event, list[list[Table]]]]:
        reports = [_tables(run, wanted._replace(query=own)) for run, own in zip(runs.profiles, queries, strict=True)]
        _note_emptied(profiles, reports, [query.filters.time for query in queries], diagnostics)
        found = _by_event(sides, reports, diagnostics)
        return [(event, _with_lines_matched(tables, options, matches)) for event, tables in found]

    events = event_tables(runs.queries)
    sampled = [any(table.size for side in tables for table in side) for _, tables in events]
    pairs = sum(bool(side) for (_, tables), used in zip(events, sampled, strict=True) if used for side in tables[1:])
    results = [joined(event, tables, runs, options, FALSE_ALARM_RATE / max(pairs, 1)) for event, tables in events]
    if options.baseline_only:
        results = [common_rows(table) for table in results]
    if options.baseline_only and not (options.compute is Compute.CHANGE or options.children):
        # The rows that a filter hides stay in perf's total, if they are common too.
        unhidden = [own._replace(filters=Filters(cpus=own.filters.cpus, time=own.filters.time)) for own in runs.queries]
        totalled = results
        if not options.relative and unhidden != runs.queries:
            totalled = [common_rows(joined(*one, runs, options, FALSE_ALARM_RATE)) for one in event_tables(unhidden)]
        totals = [int(table.sides[0].period.sum()) for table in totalled]
        results = [table._replace(listed_total=total) for table, total in zip(results, totals, strict=True)]
    if not any(sampled) and any(profile.tally.total for profile in profiles):
        diagnostics.add("no-samples", "no sample passes the filters")
    paths = [[profile.recording.path for profile in side] for side in sides]
    tables = [table.take(row_order(table, options)) for table in results]
    return Comparison(tables, paths, options, list(diagnostics), runs, list(dict.fromkeys(matches)))


def _with_lines_matched(sides: list[list[Table]], options: DiffOptions, matches: list[Match]) -> list[list[Table]]:
    if not (options.matches_names and sides[-1] and "srcline" in sides[-1][0].keys):
        return sides
    from offperf.analysis.diff.line_rows import renumbered

    return [*(renumbered(side, sides[-1], options.sources, matches) for side in sides[:-1]), sides[-1]]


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
        # Paths and addresses differ from build to build, and -v must not change a verdict.
        verbose=options.verbose and not options.judges,
        parent=options.parent,
        tight_columns=options.tight_columns,
        squares=True,
    )


def _tables(profile: ResolvedProfile, options: ReportOptions) -> dict[int, Table]:
    report = build_report(profile, options)
    figures = [column for column in report.layout.sorted_by if isinstance(column, Figure)]
    figures = [figure for figure in figures if figure.form is not Form.DURATION]
    if len(figures) > 1 + options.children or not report.layout.levels:
        remedy = "Name keys such as dso,symbol; -o chooses the order and -p adds the periods."
        raise UsageError(f"rows cannot be matched by '{options.sort}'", remedy=remedy)
    return {table.events[0].event: table for table in report.tables}


def _by_event(
    sides: Sequence[Sequence[ResolvedProfile]], reports: list[dict[int, Table]], diagnostics: Diagnostics
) -> list[tuple[Event, list[list[Table]]]]:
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
        found.append((event, tables))
    if sides[0][0].recorded is sides[0][0]:
        return found
    # A hardware trace brings events that only carry it, and ones for what it may or may not hold.
    return [(event, tables) for event, tables in found if any(table.size for side in tables for table in side)] or found


def _excluded(event: Event) -> tuple[bool, bool]:
    return event.attr.flag("exclude_user"), event.attr.flag("exclude_kernel")
