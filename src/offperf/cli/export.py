"""`offperf export`."""

import argparse

from offperf.cli.console import Console
from offperf.cli.export_output import check_output, export_file
from offperf.cli.filter_options import add_filter_options
from offperf.cli.input_options import DEFAULT_INPUT, add_force_option, add_input_option
from offperf.cli.parser import CommandParser, whole_number
from offperf.cli.query_options import add_query_options, query
from offperf.cli.source_options import add_prefix_options, source_options
from offperf.cli.symbol_options import add_symbol_options, open_profile
from offperf.export.formats import FORMAT_NAMES, STDOUT, Format, chosen_format
from offperf.export.recording import check_export, export_recording

EXAMPLES = """
offperf export --symfs symfs --kallsyms kallsyms -o flame.svg
offperf export --inline -o cpu.pb.gz
offperf export --event page-faults --format folded | grep mmap
offperf export --comms nginx --time 20%-60% -o samples.parquet
"""


def add_arguments(parser: CommandParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", default=STDOUT, help="the file to write (default: stdout); .gz compresses")
    add("--format", metavar="FORMAT", help=f"{FORMAT_NAMES}; by default it follows from the file's name")
    add_table_options(parser)


def add_table_options(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add = parser.add_argument
    add("--inline", action=argparse.BooleanOptionalAction, help="expand inlined functions (default: in DWARF stacks)")
    add("--max-stack", type=whole_number, metavar="N", help="keep only this many inner frames")
    add("-q", "--quiet", action="store_true", help="print no warnings")
    add("-v", "--verbose", action="store_true", help="print notes as well as warnings")
    source = parser.add_argument_group("source in the HTML page")
    source.add_argument("--no-source", action="store_true", help="leave the text of source files out")
    add_prefix_options(source)
    add_filter_options(parser)
    add_query_options(parser)
    add_symbol_options(parser)


def run(args: argparse.Namespace, console: Console) -> None:
    export(args, chosen_format(args.format, args.output), args.output, console)


def export(args: argparse.Namespace, entry: Format, path: str, console: Console) -> None:
    console.quiet, console.verbose = args.quiet, args.verbose
    sources = source_options(args)._replace(source=not args.no_source)
    check_export(entry, sources)
    check_output(path, entry, [args.input or DEFAULT_INPUT], console)
    wanted = query(args)
    profile = open_profile(args, console, wanted, read_once=entry.name != "html")
    if entry.name == "html":
        console.muted.add("no-line-information")  # The page shows that where it matters.
    export_recording(profile, wanted, entry, export_file(path, entry, console), sources)
