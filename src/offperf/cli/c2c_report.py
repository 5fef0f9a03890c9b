"""`offperf c2c report`."""

import argparse
from typing import get_args

from offperf.analysis.c2c.contention import contention
from offperf.analysis.c2c.result import COALESCE_FIELDS, ContentionOptions, Ranking
from offperf.analysis.report.options import GraphOptions, GraphStyle
from offperf.cli.console import Console
from offperf.cli.filter_options import add_filter_options, filters, name_list
from offperf.cli.input_options import add_force_option, add_input_option
from offperf.cli.parser import CommandParser
from offperf.cli.symbol_options import add_symbol_options, open_profile
from offperf.model.errors import UsageError
from offperf.text.c2c import contention_text

EXAMPLES = """
offperf c2c report --stdio --symfs symfs --kallsyms kallsyms
offperf c2c report --stdio -c tid,iaddr -NN --full-symbols
offperf c2c report --stats
"""


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add = parser.add_argument
    add("--stdio", action="store_true", help="print text (always so)")
    add("--stats", action="store_true", help="print only the totals")
    add(
        "-d",
        "--display",
        choices=get_args(Ranking),
        help="rank lines by all, local or remote HITMs, or by peer snoops (default: peer on arm64, else tot)",
    )
    fields = ", ".join(COALESCE_FIELDS)
    add("-c", "--coalesce", metavar="FIELDS", default="iaddr", help=f"what tells a line's users apart: {fields}")
    add("-N", "--node-info", action="count", default=0, help="add each node's shares; twice, its CPUs")
    add("--show-all", action="store_true", help="also show the lines with less than 0.1%% of the contention")
    add("--double-cl", action="store_true", help="take two adjacent lines as one, as some prefetchers do")
    add("--full-symbols", action="store_true", help="do not shorten long names")
    add("--no-source", action="store_true", help="leave out the column of source lines")
    add("-g", "--call-graph", metavar="SETTINGS", nargs="?", const="", help="as for report; none hides the stacks")
    add("-q", "--quiet", action="store_true", help="print no warnings")
    add("-v", "--verbose", action="count", default=0, help="print notes as well as warnings")
    add_filter_options(parser, {"cpu": "-C"})
    add_symbol_options(parser)
    parser.refuse(
        {
            "--tui": "offperf c2c report prints text.",
            "-M --disassembler-style --objdump": "Use offperf annotate for a function's instructions.",
            "--stitch-lbr": "LBR call stacks are shown as they were recorded.",
        }
    )


def run(args: argparse.Namespace, console: Console) -> None:
    console.quiet, console.verbose = args.quiet, args.verbose > 0
    options = ContentionOptions(
        ranking=args.display,
        coalesce=tuple(field for field in name_list(args.coalesce) if field != "offset"),
        show_all=args.show_all,
        double_lines=args.double_cl,
        source_lines=not args.no_source and not args.stats,
        filters=filters(args),
        graph=GraphOptions().updated("none" if args.stats else args.call_graph or ""),
    )
    profile = open_profile(args, console, read_once=False)
    if args.call_graph is not None and options.graph.style is not GraphStyle.NONE and not profile.has_stacks:
        remedy = "Record with perf c2c record -- -g, or leave out -g here."
        raise UsageError("the samples have no call stacks", path=profile.recording.path, remedy=remedy)
    found = contention(profile, options)
    for text in contention_text(found, stats_only=args.stats, node_info=args.node_info, full_symbols=args.full_symbols):
        console.write_text(text)
