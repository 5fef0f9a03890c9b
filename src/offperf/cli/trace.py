"""`offperf trace -s`."""

import argparse
from fnmatch import fnmatchcase
from functools import cache

from offperf.analysis.spans.system_calls import CallChoice, summarize_calls
from offperf.cli.console import Console
from offperf.cli.filter_options import add_filter_options, filters, name_list
from offperf.cli.input_options import add_force_option, add_input_option, input_path
from offperf.cli.parser import CommandParser, whole_number
from offperf.cli.results import add_result_options, write_result
from offperf.cli.symbol_options import add_symbol_options, symbol_options
from offperf.model.errors import UsageError
from offperf.query.query import Query
from offperf.sources.load import load_profile
from offperf.text.system_calls import summary_lines

EXAMPLES = """
offperf trace -s -i perf.data
offperf trace -s --errno-summary --failure -e 'open*,*stat*'
offperf trace -s --summary-mode total --max-summary 10
"""

_EACH_CALL = "offperf script prints each entry and exit, and offperf spans --slowest N the slowest calls."


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add = parser.add_argument
    add("-s", "--summary", action="store_true", help="sum up the calls (required)")
    add("--errno-summary", action="store_true", help="also count each error of each call")
    add("--summary-mode", choices=("thread", "total"), default="thread", help="a table for each thread, or one for all")
    add("--max-summary", metavar="N", type=whole_number, help="at most so many rows in a table")
    add(
        "-e",
        "--event",
        "--expr",
        metavar="CALLS",
        default="",
        help="only these calls, or after ! all others; * matches",
    )
    add("--failure", action="store_true", help="only the calls that failed")
    add("--duration", metavar="MS", type=_milliseconds, default=0, help="only the calls that took longer")
    add_result_options(parser, "-o")
    add_filter_options(parser, {"pid": "-p", "tid": "-t", "cpu": "-C"})
    add_symbol_options(parser)
    parser.refuse(
        {
            "-S --with-summary -T --call-graph --max-stack --min-stack --max-events": _EACH_CALL,
            "-a --all-cpus -D --delay -F --pf -G --cgroup -m --mmap-pages -u --uid --bpf-summary --filter": (
                "That is for recording: give it to perf trace record."
            ),
        }
    )


def _milliseconds(text: str) -> int:
    """An argparse type, which gives nanoseconds."""
    if not text.isascii() or not text.replace(".", "", 1).isdigit() or len(text) > 12:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of milliseconds")
    return round(float(text) * 1e6)


def run(args: argparse.Namespace, console: Console) -> None:
    if not args.summary and not args.errno_summary:
        raise UsageError("offperf trace only sums up system calls", remedy=f"Add -s. {_EACH_CALL}")
    patterns, excludes = name_list(args.event.removeprefix("!")), args.event.startswith("!")

    @cache
    def is_wanted(name: str) -> bool:
        return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns) != excludes

    console.quiet, console.verbose = args.quiet, args.verbose
    query = Query(filters=filters(args))
    profile = load_profile(input_path(args), symbol_options(args), console.progress, read_once=True)
    console.watch(profile.diagnostics)
    choice = CallChoice(is_wanted, args.failure, args.duration, by_thread=args.summary_mode == "thread")
    if not (threads := summarize_calls(profile, query, choice)):
        message = "no system call was recorded that passes the filters"
        profile.diagnostics.add("no-spans", message, path=profile.recording.path)
    machine = profile.recording.features.arch
    lines = summary_lines(threads, machine, errnos=args.errno_summary, most_rows=args.max_summary or None)
    write_result("".join(lines), args, console)
