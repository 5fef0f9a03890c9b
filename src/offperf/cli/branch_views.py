"""`report --total-cycles` and `diff -c cycles`, whose rows are blocks of code."""

import argparse
from collections.abc import Mapping

from offperf.analysis.blocks import read_timed_blocks
from offperf.analysis.diff.blocks import compare_blocks
from offperf.analysis.diff.options import DiffOptions
from offperf.analysis.report.options import Mode, ReportOptions
from offperf.cli.console import Console
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import UsageError
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile
from offperf.text.blocks import cycles_diff_text, total_cycles_text
from offperf.text.report_table import TableStyle


def _refuse(view: str, query: Query, given: Mapping[str, object]) -> None:
    about_stacks = {"a stack transform": any(query.transforms), "--inline": query.inline, "--weight": query.weight}
    for option, is_given in {**given, **about_stacks}.items():
        if is_given:
            raise UsageError(
                f"{view} has a row for each block of code, and no use for {option}", remedy="Leave it out."
            )


def write_total_cycles(
    profile: ResolvedProfile, options: ReportOptions, style: TableStyle, header: str, console: Console
) -> None:
    given = {
        "--sort": options.sort,
        "--fields": options.fields,
        "further columns": options.figures,
        "--hierarchy": options.hierarchy,
        "--group": options.group,
        "--parent": options.parent or options.exclude_other,
        "--symbol-filter": options.symbol_filter,
        "--socket-filter": options.socket is not None,
        "--column-widths": style.widths,
        "--branch-history": options.branch_history,
        "another mode": options.mode not in (None, Mode.BRANCHES),
    }
    _refuse("--total-cycles", options.query, given)
    found = read_timed_blocks(profile, options.query)
    if options.relative:
        blocks = found.blocks
        found.cycles.update({event: int(blocks.cycles[blocks.event == event].sum()) for event in found.cycles})
    console.write_text(header)
    for text in total_cycles_text(profile, found, style, full_paths=options.full_source_path):
        console.write_text(text, colored=style.color)
    if not len(found.blocks.event):
        message = "no timed branch in a known function passes the filters"
        profile.diagnostics.add("no-samples", message, path=profile.recording.path)


def write_cycles_diff(
    args: argparse.Namespace,
    sides: list[list[ResolvedProfile]],
    options: DiffOptions,
    style: TableStyle,
    console: Console,
) -> None:
    flags = ("sort", "parent", "children", "period", "formula", "json")
    given = {f"--{name}": getattr(args, name) for name in flags} | {"--fail-above": args.fail_above is not None}
    _refuse("-c cycles", options.query, given)
    comparison, tables = compare_blocks(sides, options)
    console.watch(Diagnostics(comparison.diagnostics))
    texts = (cycles_diff_text(table, changes, style) for table, changes in tables)
    console.write_text("\n".join(texts), colored=style.color)
