"""`offperf report`."""

import argparse
from itertools import takewhile

from offperf.analysis.report.build import build_report
from offperf.analysis.report.events import settle_mode
from offperf.analysis.report.options import GraphOrder, GraphStyle, Latency, Mode, ReportOptions
from offperf.cli import report_options
from offperf.cli.browser_options import add_browser_options, run_browser, wants_browser
from offperf.cli.console import Console
from offperf.cli.filter_options import add_filter_options
from offperf.cli.header_options import add_header_options, write_dump, write_header_only
from offperf.cli.input_options import add_force_option, add_input_option
from offperf.cli.parser import CommandParser
from offperf.cli.query_options import add_query_options
from offperf.cli.source_options import add_prefix_options, source_options
from offperf.cli.symbol_options import add_symbol_options, open_profile
from offperf.model.errors import UsageError
from offperf.model.scheduling import TIME_EVENTS
from offperf.perfdata.records import RecordType
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile
from offperf.text.report import HEADER_HINT, report_text

EXAMPLES = """
offperf report -i perf.data --symfs symfs
offperf report --stdio --symfs symfs --kallsyms kallsyms
offperf report --stdio --no-children --sort dso,sym --percent-limit 1
offperf report --stdio --inline -g graph,2,callee,srcline
offperf report --stdio --hierarchy --sort comm,inline,srcline -g none
"""

_ANNOTATION = "It shapes annotation; use offperf annotate."
_ABSENT = {
    "-T --threads --pretty": "Use --sort pid for the samples of each thread.",
    "--gtk": "Use --tui, or offperf view for a page in a browser.",
    "--source --asm-raw -M --disassembler-style --percent-type": _ANNOTATION,
    "--objdump --addr2line": "offperf reads code and DWARF itself.",
    "--stitch-lbr": "LBR call stacks are shown as they were recorded.",
    "--show-ref-call-graph": "The event that has stacks shows them in its own table.",
    "--samples": "Use offperf script for single samples.",
    "--switch-on --switch-off --show-on-off-events": "Use --time.",
}


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add_browser_options(parser)
    add_prefix_options(parser.add_argument_group("source in the browser"))
    add = parser.add_argument
    add("--stats", action="store_true", help="count the records of each type")
    add("--tasks", action="store_true", help="list the recorded threads")
    add("--mmaps", action="store_true", help="list them with their mappings")
    add("-q", "--quiet", action="store_true", help="print only rows, and no warnings")
    add("-v", "--verbose", action="count", default=0, help="show addresses and full paths, and every finding")
    add("-m", "--modules", action="store_true", help="load the symbols of kernel modules (always so)")
    add("--branch-history", action="store_true", help="show the recorded branches before each sample as its call graph")
    add("--total-cycles", action="store_true", help="list the blocks of code between branches by their cycles")
    add("--disable-order", action="store_true", help="take the records in file order, not in time order")
    report_options.add_row_options(parser)
    report_options.add_graph_options(parser)
    report_options.add_column_options(parser)
    add_filter_options(parser)
    add_query_options(parser)
    add_header_options(parser)
    add_symbol_options(parser)
    parser.refuse(_ABSENT)


def run(args: argparse.Namespace, console: Console) -> int:
    options = report_options.report_options(args)
    if args.branch_history:
        options = options._replace(branch_history=True, mode=options.mode or Mode.SAMPLES)
    style = report_options.table_style(args, console)
    if args.stats and (args.tasks or args.mmaps):
        raise UsageError("--stats cannot be used together with --tasks or --mmaps")
    console.quiet, console.verbose = args.quiet, args.verbose > 0
    browses = wants_browser(args, console, _text_only(args, options))
    if args.itrace is False:
        console.muted.add("aux-trace")
    if args.header_only:
        write_header_only(args, console)
        return 0
    lists_records = args.dump_raw_trace or args.stats or args.tasks or args.mmaps
    wanted = None if lists_records else options.query
    profile = open_profile(
        args, console, wanted, by_time=not args.disable_order, read_once=not (browses or args.dump_raw_trace)
    )
    header = ""
    if args.header and not args.quiet:
        from offperf.text.header import header_text

        header = header_text(profile.recording, full=args.show_info)
    if lists_records:
        console.write_text(header)
        if args.dump_raw_trace:
            write_dump(profile, console, Query())
        console.write_text(_listing(profile, args))
        return 0
    if args.total_cycles:
        from offperf.cli.branch_views import write_total_cycles

        write_total_cycles(profile, options, style, header or ("" if args.quiet else HEADER_HINT), console)
        return 0
    has_stacks = profile.has_stacks or args.branch_history
    if args.call_graph and options.graph.style is not GraphStyle.NONE and not has_stacks:
        remedy = "Record with -g or --call-graph, or leave out -g here."
        raise UsageError("the samples have no call stacks", path=profile.recording.path, remedy=remedy)

    if not browses:
        options = _with_ipc_column(
            profile, _with_pipe_defaults(args, options) if profile.recording.is_pipe else options
        )
    options = _with_latency_columns(profile, options)
    report = build_report(profile, options)
    if RecordType.STAT in profile.recording.record_counts:
        from offperf.text.counts import counts_text

        console.muted.add("counts-only")
        title = "" if args.quiet else "# Counts from perf stat record. The file has no samples.\n#\n"
        console.write_text(header + title + counts_text(profile.recording))
        return 0
    shows_inlines_otherwise = args.branch_history or "inline" in f"{options.sort},{options.fields}"
    if options.query.inline and (profile.has_stacks or not shows_inlines_otherwise):
        from offperf.analysis.missing_inlines import explain_missing_inlines

        explain_missing_inlines(profile)
    if browses and any(table.size for table in report.tables):
        from offperf.tui.app import report_browser

        return run_browser(report_browser(profile, report, args.percent_limit, source_options(args)), console)
    console.write_text(header or ("" if args.quiet else HEADER_HINT))
    for text in report_text(report, style):
        console.write_text(text, colored=style.color)
    if not any(table.size for table in report.tables):
        cause = "no sample passes the filters" if profile.tally.total else "the recording has no samples"
        profile.diagnostics.add("no-samples", cause, path=profile.recording.path)
    return 0


def _text_only(args: argparse.Namespace, options: ReportOptions) -> dict[str, object]:
    graph = options.graph
    return {
        "--header": args.header,
        "--header-only": args.header_only,
        "--dump-raw-trace": args.dump_raw_trace,
        "--stats": args.stats,
        "--tasks": args.tasks,
        "--mmaps": args.mmaps,
        "--branch-history": args.branch_history,
        "--total-cycles": args.total_cycles,
        "--field-separator": args.field_separator,
        "--column-widths": args.column_widths,
        "--stdio-color": args.stdio_color != "auto",
        f"-g {graph.style}": graph.style in (GraphStyle.FLAT, GraphStyle.FOLDED),
        "a print limit in -g": graph.print_limit,
    }


def _listing(profile: ResolvedProfile, args: argparse.Namespace) -> str:
    if not args.tasks and not args.mmaps:
        from offperf.text.stats import stats_text

        return stats_text(profile.recording, profile.tally.samples_of_event, skip_empty=args.skip_empty)
    from offperf.analysis.tasks import task_tree
    from offperf.text.tasks import tasks_text

    return tasks_text(task_tree(profile.recording, with_mappings=args.mmaps))


def _with_pipe_defaults(args: argparse.Namespace, options: ReportOptions) -> ReportOptions:
    """perf settles its defaults before a pipe has said what the samples hold (report__setup_sample_type)."""
    mode = options.mode or Mode.SAMPLES
    asks_for_columns = options.sort is not None or options.fields is not None or options.default_sort
    order = GraphOrder.CALLER if options.outermost_first else GraphOrder.CALLEE
    return options._replace(
        mode=mode,
        sort=options.sort
        if asks_for_columns or options.raw_trace or options.branch_history or mode is not Mode.SAMPLES
        else "comm,dso,sym",
        children=bool(args.children),
        graph=options.graph._replace(order=order),
    )


def _with_latency_columns(profile: ResolvedProfile, options: ReportOptions) -> ReportOptions:
    """The perfs that can record with `--latency` add these unasked, and older ones do not have them."""
    recording = profile.recording
    is_wanted = "--latency" in takewhile("--".__ne__, recording.features.command_line) and profile is profile.recorded
    has_switches = any(event.attr.flag("context_switch") for event in recording.events)
    is_added = is_wanted and has_switches and options.latency is Latency.HIDDEN
    return options._replace(latency=Latency.SECOND) if is_added else options


def _with_ipc_column(profile: ResolvedProfile, options: ReportOptions) -> ReportOptions:
    """perf adds it whenever `--sort` spells out `symbol` (cmd_report)."""
    if options.sort is None or "symbol" not in options.sort or options.query.event in TIME_EVENTS:
        return options
    key = "ipc_lbr" if settle_mode(profile, options.mode) is Mode.BRANCHES else "ipc_null"
    return options._replace(sort=f"{options.sort},{key}")
