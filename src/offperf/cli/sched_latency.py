"""`offperf sched latency`."""

import argparse

from offperf.analysis.sched.delays import SORT_KEYS, scheduling_delays
from offperf.cli.console import Console
from offperf.cli.input_options import add_force_option, add_input_option, input_path
from offperf.cli.parser import CommandParser, whole_number
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.load import load_profile
from offperf.text.sched.latency import latency_text

EXAMPLES = """
offperf sched latency -i perf.data
offperf sched latency --pids --sort max
"""

_NO_SUCH_CPU = 1 << 30


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add = parser.add_argument
    add("-s", "--sort", metavar="KEYS", default="", help=f"the largest first, by {', '.join(SORT_KEYS)} (default: avg)")
    add("-p", "--pids", action="store_true", help="a row for each thread, not for each name")
    add("-C", "--CPU", "--cpu", dest="cpu", metavar="N", type=whole_number, help="only what ran on this CPU")
    add("-v", "--verbose", action="count", default=0, help="show every finding")
    parser.refuse({"-D --dump-raw-trace": "Use offperf script -D."})


def run(args: argparse.Namespace, console: Console) -> None:
    console.verbose = args.verbose > 0
    profile = load_profile(input_path(args), SymbolOptions(), console.progress, read_once=True)
    console.watch(profile.diagnostics)
    sort, cpu = args.sort.replace(",", " ").split(), args.cpu and min(args.cpu, _NO_SUCH_CPU)
    console.write_text(latency_text(scheduling_delays(profile, by_name=not args.pids, sort=sort, cpu=cpu)))
