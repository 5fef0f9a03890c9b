"""`offperf spans`."""

import argparse

from offperf.analysis.spans.reading import KINDS, chosen_kinds
from offperf.analysis.spans.summary import summarize_spans
from offperf.cli.console import Console
from offperf.cli.filter_options import add_filter_options, filters, name_list
from offperf.cli.input_options import add_force_option, add_input_option, input_path
from offperf.cli.parser import CommandParser, whole_number
from offperf.cli.query_options import add_transform_options, transforms
from offperf.cli.symbol_options import add_symbol_options, symbol_options
from offperf.query.query import Query
from offperf.sources.load import load_profile
from offperf.text.spans import spans_json, spans_text

EXAMPLES = """
offperf spans
offperf spans --name read,write --histogram --slowest 10
offperf spans --kind block --json
offperf spans --pair workqueue_queue_work,workqueue_execute_start,work
"""


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add = parser.add_argument
    add("--kind", metavar="KINDS", default="", help=f"only these kinds of span: {', '.join(KINDS)}")
    add("--name", metavar="NAMES", default="", help="only the spans with these names")
    about = "time from one tracepoint to another, in one thread or with one value of FIELD (repeatable)"
    add("--pair", metavar="START,END[,FIELD]", action="append", default=[], help=about)
    add("--histogram", action=argparse.BooleanOptionalAction, help="one for every name (default: for the first)")
    add("--slowest", metavar="N", type=whole_number, default=5, help="list so many, with their stacks (default: 5)")
    add("--json", action="store_true", help="print one JSON object")
    add("--inline", action=argparse.BooleanOptionalAction, help="expand inlined functions (default: in DWARF stacks)")
    add("--max-stack", type=whole_number, metavar="N", help="keep only this many inner frames")
    add("-q", "--quiet", action="store_true", help="print no warnings")
    add("-v", "--verbose", action="store_true", help="print notes as well as warnings")
    add_filter_options(parser)
    add_transform_options(parser)
    add_symbol_options(parser)


def run(args: argparse.Namespace, console: Console) -> None:
    console.quiet, console.verbose = args.quiet, args.verbose
    wanted = Query(None, filters(args), args.inline, args.max_stack, transforms(args))
    profile = load_profile(input_path(args), symbol_options(args), console.progress, read_once=True)
    if profile.has_stacks and args.slowest:
        console.watch_profile(profile)
    else:
        console.watch(profile.diagnostics)  # No symbol is shown, so none is missed.
    kinds = chosen_kinds(profile, name_list(args.kind), args.pair)
    summary = summarize_spans(profile, wanted, kinds, only=name_list(args.name), slowest=args.slowest)
    if not summary.rows:
        profile.diagnostics.add("no-spans", "no span was recorded that passes the filters", path=profile.recording.path)
    histograms = {None: 1, False: 0, True: len(summary.rows)}[args.histogram]
    console.write_text(spans_json(summary) if args.json else spans_text(summary, histograms=histograms))
