"""`offperf evlist`."""

import argparse

from offperf.cli.console import Console
from offperf.cli.input_options import add_force_option, add_input_option, input_path
from offperf.cli.parser import CommandParser
from offperf.model.errors import UsageError
from offperf.perfdata.reader import read_header
from offperf.text.evlist import EvlistDetails, evlist_text

EXAMPLES = """
offperf evlist -i perf.data
offperf evlist -v
offperf evlist --trace-fields
"""


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    parser.add_argument("-F", "--freq", action="store_true", help="show each event's sampling frequency or period")
    parser.add_argument("-v", "--verbose", action="store_true", help="show all of each event's settings")
    parser.add_argument("-g", "--group", action="store_true", help="show the events in their groups")
    parser.add_argument("--trace-fields", action="store_true", help="show each tracepoint's fields")


def run(args: argparse.Namespace, console: Console) -> None:
    if args.group and (args.verbose or args.freq or args.trace_fields):
        raise UsageError("--group cannot be combined with --verbose, --freq or --trace-fields")
    recording = read_header(input_path(args), console.progress)
    console.watch(recording.diagnostics)
    console.write_text(evlist_text(recording, EvlistDetails(args.verbose, args.freq, args.group, args.trace_fields)))
