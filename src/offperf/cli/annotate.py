"""`offperf annotate`."""

import argparse
from typing import cast, get_args

from offperf.analysis.annotate.annotator import annotate
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.result import Annotation, PercentType
from offperf.arch.disassembly import load_in_background
from offperf.cli.annotate_source import add_source_forms, browse_source, run_source_form, source_form
from offperf.cli.browser_options import add_browser_options, run_browser, wants_browser
from offperf.cli.console import Console
from offperf.cli.filter_options import add_filter_options, filters
from offperf.cli.input_options import add_force_option, add_input_option
from offperf.cli.itrace_options import add_itrace_options
from offperf.cli.parser import CommandParser
from offperf.cli.query_options import add_event_options, derivation_options
from offperf.cli.source_options import add_prefix_options, source_options
from offperf.cli.symbol_options import add_symbol_options, open_profile
from offperf.model.errors import UsageError, unknown_name
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile
from offperf.text.annotate import AnnotateLayout, StdioListing
from offperf.text.annotate_stdio2 import Stdio2Listing

EXAMPLES = """
offperf annotate -i perf.data --symfs symfs find_account
offperf annotate --symfs symfs -d libcodec.so --percent-limit 5 --no-source -n
offperf annotate --symfs symfs --prefix ~/checkout -l -s Tracer::bounce
offperf annotate --my-code --percent-limit 5
offperf annotate -i after.data --diff before.data find_account
offperf annotate --vmlinux vmlinux --time 12.5,13 -s do_syscall_64
"""

_NO_SUBPROCESS = "offperf disassembles and reads DWARF itself, for every architecture. Leave the option out."
_ABSENT = {
    "--objdump --addr2line": _NO_SUBPROCESS,
    "--gtk": "Use --tui or --stdio.",
    "-D --dump-raw-trace": "Use offperf script -D.",
    "--data-type --type-stat --insn-stat": "Data-type profiling needs perf itself.",
    "--skip-empty": "Use --no-group to see each event that has samples on its own.",
}


def add_arguments(parser: CommandParser) -> None:
    negatable = argparse.BooleanOptionalAction
    add_input_option(parser)
    add_browser_options(parser)
    add = parser.add_argument
    add("function", nargs="?", metavar="SYMBOL", help="the function (default: every function that has samples)")
    add("-s", "--symbol", metavar="SYMBOL", help="the same; parameters and leading scopes may be left out")
    add("--percent-limit", metavar="PERCENT", type=float, default=0.0, help="leave out functions under this share")
    add("--group", action=negatable, help="show all events side by side (default: those recorded as a group)")
    add("--skip-missing", action="store_true", help="pass over functions whose code is not at hand, in silence")
    add("-q", "--quiet", action="store_true", help="print no warnings")
    add("-v", "--verbose", action="count", default=0, help="print notes as well as warnings")
    add_force_option(parser)
    add("-m", "--modules", action="store_true", help="load the symbols of kernel modules (always so)")

    add = parser.add_argument_group("layout").add_argument
    colors = ("always", "never", "auto")
    add("--stdio2", action="store_true", help="print text in the layout of perf's browser, with arrows on jumps")
    add("--stdio-color", nargs="?", const="always", default="auto", choices=colors, help="colour the hot lines")
    add("-n", "--show-nr-samples", action="store_true", help="show samples instead of percentages")
    add("--show-total-period", action="store_true", help="show periods instead of percentages")
    add("--percent-type", metavar="TYPE", default="local-period", help="local or global, then -period or -hits")
    add("-l", "--print-line", action="store_true", help="rank the source lines first, and name them beside hot code")
    add("-P", "--full-paths", action="store_true", help="do not shorten paths")
    add("--asm-raw", action=negatable, default=False, help="show the bytes of each instruction")
    add("-M", "--disassembler-style", metavar="STYLE", default="att", help="x86 syntax: att (default) or intel")

    source = parser.add_argument_group("source", "Sources are looked for under --prefix, then --symfs.")
    source.add_argument("--source", action=negatable, default=True, help="interleave the source (default)")
    add_prefix_options(source)
    add_source_forms(parser)
    add_filter_options(parser, {"cpu": "-C", "dsos": "-d"})
    add_event_options(parser)
    add_itrace_options(parser)
    add_symbol_options(parser)
    parser.refuse(_ABSENT)


def run(args: argparse.Namespace, console: Console) -> int:
    console.quiet, console.verbose = args.quiet, args.verbose > 0
    options, layout = _options(args), _layout(args, console)
    if source_form(args):
        return run_source_form(args, options, layout, console)
    browses = wants_browser(
        args,
        console,
        {"--stdio2": args.stdio2, "--print-line": args.print_line, "--stdio-color": args.stdio_color != "auto"},
    )
    load_in_background()
    profile = open_profile(args, console, options.query)
    if browses:
        options = options._replace(lines=True, source=True)  # A key shows the source at any time.
        if (
            args.source
            and not args.asm_raw
            and (status := browse_source(profile, options, layout, console)) is not None
        ):
            return status
    annotations = annotate(profile, options)
    for annotation in annotations:
        if browses:
            from offperf.tui.app import annotation_browser

            return run_browser(annotation_browser(profile, annotation, annotations, options, layout), console)
        for text in (Stdio2Listing if args.stdio2 else StdioListing)(annotation, layout).text():
            console.write_text(text, colored=layout.color)
        if options.symbol and layout.percent_type.startswith("global"):
            _explain_global_share(profile, annotation)
    return 0


def _options(args: argparse.Namespace) -> AnnotateOptions:
    if args.symbol and args.function and args.symbol != args.function:
        raise UsageError(f"both '{args.symbol}' and '{args.function}' are named", remedy="Annotate one at a time.")
    styles = args.disassembler_style.split(",")
    if unknown := [style for style in styles if style not in ("att", "intel", "x86-64")]:
        raise unknown_name("disassembler style", unknown[0], ("att", "intel"))
    return source_options(args)._replace(
        symbol=args.symbol or args.function or None,
        query=Query(args.event, filters(args), source=derivation_options(args)),
        group=args.group,
        percent_limit=args.percent_limit,
        skip_missing=args.skip_missing,
        lines=args.source or args.print_line,
        source=args.source,
        intel="intel" in styles,
    )


def _layout(args: argparse.Namespace, console: Console) -> AnnotateLayout:
    percent_type = args.percent_type
    if percent_type not in get_args(PercentType):
        percent_type = "-".join(reversed(percent_type.split("-")))  # perf takes the two words in either order.
    if percent_type not in get_args(PercentType):
        raise unknown_name("percent type", args.percent_type, get_args(PercentType))
    return AnnotateLayout(
        figure="Period" if args.show_total_period else "Samples" if args.show_nr_samples else "Percent",
        percent_type=cast(PercentType, percent_type),
        source=args.source,
        print_lines=args.print_line,
        full_paths=args.full_paths,
        raw_bytes=args.asm_raw,
        color=console.shows_color(args.stdio_color),
    )


def _explain_global_share(profile: ResolvedProfile, annotation: Annotation) -> None:
    share = annotation.cost.period[0] / max(annotation.recording_cost.period[0], 1)
    profile.diagnostics.add(
        "global-percent-of-symbol",
        f"as in perf, global percentages count only the named symbol; {annotation.symbol} has {share:.2%} "
        f"of all {annotation.events[0]}",
        remedy="Leave the name out, and pass --percent-limit, for shares of the whole recording.",
    )
