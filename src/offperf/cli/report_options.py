"""The options of `report`, and the values that they stand for."""

import argparse
import re

from offperf.analysis.report.keys import SORT_KEYS
from offperf.analysis.report.options import DEFAULT_PARENT, GraphOptions, GraphOrder, Latency, Mode, ReportOptions
from offperf.cli.console import Console
from offperf.cli.filter_options import number_ranges
from offperf.cli.parser import percentage, whole_number
from offperf.cli.query_options import query
from offperf.model.errors import UsageError
from offperf.text.report_table import TableStyle

_BARE_CALL_GRAPH = "graph,0.5,caller,function,percent"
_NANOSECONDS = {"": 1, "ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
_MAX_COLUMN_WIDTH = 1 << 16
_NEGATABLE = argparse.BooleanOptionalAction


class _GraphSetting(argparse.Action):
    """`-g` and `--percent-limit` both set the graph's threshold, and the later one wins."""

    def __call__(
        self, _: argparse.ArgumentParser, args: argparse.Namespace, value: object, flag: str | None = None
    ) -> None:
        setattr(args, self.dest, value if self.nargs != 0 else self.const)
        args.graph_settings = [*args.graph_settings, getattr(args, self.dest)]


def add_row_options(parser: argparse.ArgumentParser, *, one_recording: bool = True) -> None:
    group = parser.add_argument_group("rows")
    add = group.add_argument
    add("-s", "--sort", metavar="KEYS", help="what tells rows apart: the keys below, or a tracepoint's fields")
    add("-H", "--hierarchy", action=_NEGATABLE, default=False, help="nest the rows, one level for each key")
    add("--children", action=_NEGATABLE, help="credit callers with what they call (default, except in pipe mode)")
    add("--skip-empty", action=_NEGATABLE, default=True, help="leave out events without samples (default)")
    add("-b", "--branch-stack", action=_NEGATABLE, help="count recorded branches (default if there are any)")
    add("--mem-mode", action="store_true", help="count memory accesses by their weight")
    add(
        "-p",
        "--parent",
        metavar="REGEX",
        help=f"add the key parent: the caller that matches (default {DEFAULT_PARENT})",
    )
    add("-x", "--exclude-other", action="store_true", help="only samples with such a parent")
    add("-U", "--hide-unresolved", action="store_true", help="leave out what has no symbol")
    add("--symbol-filter", metavar="TEXT", help="only symbols whose name holds this")
    add("--latency", action="store_true", help="rank by elapsed time: a sample counts less while more threads run")
    add("--parallelism", metavar="LEVELS", default="", help="only while so many threads were running, as in 1,4-8")
    add("--socket-filter", metavar="N", type=whole_number, help="only this processor socket")
    add(
        "--percent-limit",
        metavar="PERCENT",
        type=percentage,
        default=0.0,
        action=_GraphSetting,
        help="hide smaller rows",
    )
    add(
        "--percentage", choices=("relative", "absolute"), default="absolute", help="whether hidden rows count in totals"
    )
    add(
        "--time-quantum",
        metavar="TIME",
        type=_duration,
        default="100ms",
        help="the step of the key time (default 100ms)",
    )
    add("--raw-trace", action="store_true", help="show tracepoints as field=value")
    parser.add_argument_group("sort keys", "\n".join(f"{key.name:<20}{key.help}" for key in SORT_KEYS.values()))
    if not one_recording:
        parser.set_defaults(children=True, group=False, group_sort_idx=0, symbol_part=None)
        return
    add("--group", action=_NEGATABLE, help="show events side by side")
    add("--group-sort-idx", metavar="N", type=whole_number, default=0, help="sort by this event of the group, from 0")
    add("symbol_part", metavar="TEXT", nargs="?", help="the same as --symbol-filter")
    add("--merge-rows", action="store_true", help="always on: equal rows are summed")


def add_graph_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(graph_settings=[])
    add = parser.add_argument_group("call graphs").add_argument
    add(
        "-g",
        "--call-graph",
        metavar="SETTINGS",
        nargs="?",
        const=_BARE_CALL_GRAPH,
        action=_GraphSetting,
        help="any of graph|flat|fractal|folded|none, THRESHOLD, LIMIT, caller|callee, function|srcline|address, "
        f"percent|period|count (default {_BARE_CALL_GRAPH})",
    )
    add("--no-call-graph", dest="call_graph", nargs=0, const="none", action=_GraphSetting, help="the same as -g none")
    add("-G", "--inverted", action="store_true", help="the same as -g caller")
    add("--inline", action=_NEGATABLE, help="show inlined functions (default: only in DWARF-unwound stacks)")
    add("--max-stack", metavar="N", type=whole_number, help="use only this many inner frames")
    add("--ignore-callees", metavar="REGEX", help="treat what these functions call as part of them")


def add_column_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("columns").add_argument
    add("-F", "--fields", metavar="COLUMNS", help="sort keys, overhead, overhead_children, sample, period...; + adds")
    add("-n", "--show-nr-samples", action="store_true", help="add the number of samples")
    add("--show-total-period", action="store_true", help="add the sum of their periods")
    add("--show-cpu-utilization", "--showcpuutilization", action="store_true", help="add the kernel and user shares")
    add("-t", "--field-separator", metavar="TEXT", help="put this between columns")
    add("-w", "--column-widths", metavar="WIDTHS", type=_widths, default=(), help="fixed widths; 0 leaves one as it is")
    add("--full-source-path", action="store_true", help="show source files with their folders")
    add("--ns", action="store_true", help="show times in nanoseconds")
    colors = ("always", "never", "auto")
    add("--stdio-color", nargs="?", choices=colors, const="always", default="auto", help="colour large percentages")


def report_options(args: argparse.Namespace) -> ReportOptions:
    if args.mem_mode and args.branch_stack:
        raise UsageError("--mem-mode and --branch-stack cannot be used together")
    graph = GraphOptions()
    for setting in args.graph_settings:
        if isinstance(setting, str):
            graph = graph.updated(setting)
        else:  # A threshold, or fields from a perfconfig.
            graph = graph._replace(**setting) if isinstance(setting, dict) else graph._replace(threshold=setting)
    figures = {
        "overhead_sys": args.show_cpu_utilization,
        "overhead_us": args.show_cpu_utilization,
        "sample": args.show_nr_samples,
        "period": args.show_total_period,
    }
    shows_latency = args.parallelism or "parallelism" in (args.sort or "")
    return ReportOptions(
        sort=args.sort,
        default_sort=getattr(args, "default_sort", None),
        fields=args.fields,
        figures=tuple(name for name, wanted in figures.items() if wanted),
        query=query(args),
        symbol_filter=args.symbol_part or args.symbol_filter,
        socket=args.socket_filter,
        latency=Latency.FIRST if args.latency else Latency.SECOND if shows_latency else Latency.HIDDEN,
        parallelism=number_ranges(args.parallelism, "numbers of threads"),
        hide_unresolved=args.hide_unresolved,
        relative=args.percentage == "relative",
        mode=Mode.MEMORY if args.mem_mode else {True: Mode.BRANCHES, False: Mode.SAMPLES}.get(args.branch_stack),
        children=args.children is not False,
        graph=graph._replace(order=GraphOrder.CALLER) if args.inverted else graph,
        parent=args.parent,
        exclude_other=args.exclude_other,
        ignore_callees=args.ignore_callees,
        hierarchy=args.hierarchy,
        group=args.group,
        group_sort_index=args.group_sort_idx,
        skip_empty=args.skip_empty,
        time_quantum_ns=args.time_quantum,
        nanoseconds=args.ns,
        full_source_path=args.full_source_path,
        raw_trace=args.raw_trace,
        verbose=args.verbose > 0,
        tight_columns=bool(args.field_separator or args.column_widths),
    )


def checked_separator(text: str | None) -> str | None:
    if text is not None and text[:1] in ("", "."):
        remedy = "A dot stands in for the separator within names, so choose another character."
        raise UsageError(f"'{text}' cannot separate columns", remedy=remedy)
    return text


def table_style(args: argparse.Namespace, console: Console) -> TableStyle:
    color = console.shows_color(args.stdio_color)
    return TableStyle(
        args.percent_limit, checked_separator(args.field_separator), args.column_widths, args.quiet, color
    )


def _duration(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,19})\s*(ns|us|ms|s|)", text)
    if not match or not 0 < (nanoseconds := int(match[1]) * _NANOSECONDS[match[2]]) < 1 << 63:
        raise argparse.ArgumentTypeError(f"'{text}' is not a time such as 10ms or 2s")
    return nanoseconds


def _widths(text: str) -> tuple[int, ...]:
    return tuple(min(whole_number(width or "0"), _MAX_COLUMN_WIDTH) for width in text.split(","))
