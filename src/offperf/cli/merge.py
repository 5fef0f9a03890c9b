"""`offperf merge`."""

import argparse
from contextlib import suppress

from offperf.cli import report_options
from offperf.cli.console import Console
from offperf.cli.export_output import check_output, export_file
from offperf.cli.filter_options import add_filter_options
from offperf.cli.parser import CommandParser, whole_number
from offperf.cli.query_options import add_query_options, query
from offperf.cli.symbol_options import add_symbol_options, symbol_options
from offperf.export.formats import FORMATS, STDOUT, Format, chosen_format
from offperf.fleet.fleet import NO_SAMPLES, Fleet
from offperf.model.errors import UsageError
from offperf.text.report import report_text

EXAMPLES = """
offperf merge packs/ --sort dso,symbol --no-children -g none
offperf merge 'hosts/*/perf.data' --kallsyms '{dir}/kallsyms' --symfs symfs --sort host,symbol
offperf merge packs/ -o fleet.svg
offperf merge /mnt/packs --scheduler tcp://127.0.0.1:8786 -o /mnt/samples.parquet
"""

EXIT_INCOMPLETE = 4

_ALSO_FOR_EXPORTS = ("--sort", "--inline", "--max-stack")


def add_arguments(parser: CommandParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] RECORDING..."
    add = parser.add_argument
    add(
        "recordings",
        metavar="RECORDING",
        nargs="*",
        help="recordings, packs, folders of them, or patterns; in the symbol options, {dir} is each one's folder",
    )
    add("--stdio", action="store_true", help="print the report, as is done without -o and --format")
    add("-o", "--output", metavar="FILE", help="write an export in place of the report; Parquet makes a folder")
    add("--format", metavar="FORMAT", help=f"{', '.join(FORMATS)}; by default it follows from the file's name")
    add("-q", "--quiet", action="store_true", help="print only rows, and no warnings")
    add("-v", "--verbose", action="count", default=0, help="show addresses and full paths, and every finding")
    add = parser.add_argument_group("workers").add_mutually_exclusive_group().add_argument
    add("-j", "--jobs", metavar="N", type=whole_number, help="how many local processes (default: one for each CPU)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, whose workers must see the same files")
    _add_report_options(parser)
    add_filter_options(parser)
    add_query_options(parser)
    add_symbol_options(parser)
    parser.refuse({"-i --input": "Name the recordings without it.", "--group": "Each event has its own table."})


def _add_report_options(parser: argparse.ArgumentParser) -> None:
    report_options.add_row_options(parser, one_recording=False)
    report_options.add_graph_options(parser)
    report_options.add_column_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    console.quiet, console.verbose = args.quiet, args.verbose > 0
    fleet = Fleet(args.recordings, symbol_options(args), args.jobs, args.scheduler, console.progress, console.tell)
    console.watch(fleet.diagnostics)
    if args.output is None and args.format is None:
        _print_report(fleet, args, console)
    else:
        _export(fleet, args, console)
    return EXIT_INCOMPLETE if fleet.left_out else 0


def _print_report(fleet: Fleet, args: argparse.Namespace, console: Console) -> None:
    options, style = report_options.report_options(args), report_options.table_style(args, console)
    report = fleet.report(options)
    # A reader such as head must not hide that recordings were left out.
    with suppress(BrokenPipeError):
        if not args.quiet:
            console.write_text(f"# Recordings: {fleet.merged} merged, {len(fleet.left_out)} left out\n#\n")
        for text in report_text(report, style):
            console.write_text(text, colored=style.color)
        console.end_output()
    if not args.quiet and not any(table.size for table in report.tables):
        console.tell(f"warning: {NO_SAMPLES}")


def _refuse_report_options(args: argparse.Namespace, entry: Format) -> None:
    probe = CommandParser("merge", "the options of its report", "")
    _add_report_options(probe)
    probe.add_argument("--stdio", action="store_true")
    defaults = probe.parse([])
    allowed = [name for name in _ALSO_FOR_EXPORTS if (name, entry.name) != ("--sort", "parquet")]
    for action in probe.options.values():
        flag = next(name for name in action.option_strings if name.startswith("--"))
        if flag not in allowed and getattr(args, action.dest, None) != getattr(defaults, action.dest, None):
            raise UsageError(f"{flag} shapes the report, not {entry.name}", remedy="Leave it out, or leave out -o.")


def _export(fleet: Fleet, args: argparse.Namespace, console: Console) -> None:
    path = args.output or STDOUT
    entry = chosen_format(args.format, path.rstrip("/") or "/")
    _refuse_report_options(args, entry)
    if entry.name == "parquet":
        fleet.write_dataset(query(args), path)
    else:
        check_output(path, entry, fleet.paths, console)
        fleet.export(query(args), entry, export_file(path, entry, console), args.sort)
