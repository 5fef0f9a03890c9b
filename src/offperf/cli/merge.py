"""`offperf merge`."""

import argparse
import os
from contextlib import AbstractContextManager, suppress

from offperf.cli import report_options
from offperf.cli.console import Console
from offperf.cli.export_formats import FORMATS, STDOUT, Format, check_output, chosen_format, export_file, fitted
from offperf.cli.filter_options import add_filter_options
from offperf.cli.parser import CommandParser, whole_number
from offperf.cli.query_options import add_query_options, query
from offperf.cli.symbol_options import add_symbol_options, symbol_options
from offperf.fleet.discovery import Found, find_recordings
from offperf.fleet.exports import ROOT_KEYS, DatasetWork, StackWork
from offperf.fleet.local import local_workers, usable_cpus
from offperf.fleet.merge import Workers, merge
from offperf.fleet.reports import ReportWork
from offperf.fleet.tasks import Outcome, Sum, Work
from offperf.io.input_files import OutputIsInput
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import OffperfError, UsageError, unknown_name
from offperf.text.report import report_text

EXAMPLES = """
offperf merge packs/ --sort dso,symbol --no-children -g none
offperf merge 'hosts/*/perf.data' --kallsyms '{dir}/kallsyms' --symfs symfs --sort host,symbol
offperf merge packs/ -o fleet.svg
offperf merge /mnt/packs --scheduler tcp://127.0.0.1:8786 -o /mnt/samples.parquet
"""

EXIT_INCOMPLETE = 4

_MAX_JOBS = 1024
_ALSO_FOR_EXPORTS = ("--sort", "--inline", "--max-stack")
_NO_SAMPLES = "no recording has a sample that passes the filters"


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
    if not args.recordings:
        raise UsageError("there is nothing to merge", remedy="Name recordings, packs, folders or patterns.")
    if args.jobs is not None and not 0 < args.jobs <= _MAX_JOBS:
        raise UsageError(f"--jobs takes a number from 1 to {_MAX_JOBS}")
    console.quiet, console.verbose = args.quiet, args.verbose > 0
    fleet = _Fleet(args, console)
    if args.output is None and args.format is None:
        _print_report(fleet, args, console)
    else:
        entry = chosen_format(args.format, (args.output or STDOUT).rstrip("/") or "/")
        _refuse_report_options(args, entry)
        (_write_dataset if entry.name == "parquet" else _write_export)(fleet, entry, args, console)
    return EXIT_INCOMPLETE if fleet.left_out else 0


class _Fleet:
    """Runs work on the recordings that the command line names, and says which were left out."""

    def __init__(self, args: argparse.Namespace, console: Console) -> None:
        self._args, self._console = args, console
        self.found: Found = find_recordings(args.recordings)
        self.merged = self.left_out = 0

    def total(self, work: Work[Sum]) -> Sum | None:
        outcome: Outcome[Sum] = Outcome(None, 0, [], [])
        if self.found.paths:
            with self._workers() as workers:
                outcome = merge(self.found.paths, work, symbol_options(self._args), workers, self._console.progress)
        self._console.watch(Diagnostics(outcome.diagnostics))
        failures = self.found.failures + outcome.failures
        for failure in failures:
            if isinstance(failure, OutputIsInput):
                raise failure
        self.merged, self.left_out = outcome.merged, len(failures)
        if not self.merged and len({failure.cause for failure in failures}) == 1:
            if len(failures) > 1 or isinstance(failures[0], UsageError):
                failures[0].path = None  # An option is at fault, not this recording.
            raise failures[0]
        for failure in failures:
            self._console.tell(f"left out: {failure}".replace("\n", ". "))
        if not self.merged:
            raise OffperfError(f"none of the {len(failures)} recordings could be read")
        if failures:
            self._console.tell(f"merged {self.merged} of {self.merged + len(failures)} recordings")
        return outcome.total

    def _workers(self) -> AbstractContextManager[Workers]:
        if self._args.scheduler is not None:
            from offperf.fleet.cluster import cluster_workers

            return cluster_workers(self._args.scheduler)
        return local_workers(min(self._args.jobs or usable_cpus(), len(self.found.paths)))


def _print_report(fleet: _Fleet, args: argparse.Namespace, console: Console) -> None:
    work = ReportWork.asking(report_options.report_options(args))
    style = report_options.table_style(args, console)
    total = fleet.total(work)
    assert total is not None
    report = work.report(total)
    # A reader such as head must not hide that recordings were left out.
    with suppress(BrokenPipeError):
        if not args.quiet:
            console.write_text(f"# Recordings: {fleet.merged} merged, {fleet.left_out} left out\n#\n")
        for text in report_text(report, style):
            console.write_text(text, colored=style.color)
        console.end_output()
    if not args.quiet and not any(table.size for table in report.tables):
        console.tell(f"warning: {_NO_SAMPLES}")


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


def _write_export(fleet: _Fleet, entry: Format, args: argparse.Namespace, console: Console) -> None:
    write, path, roots = entry.writer(), args.output or STDOUT, tuple((args.sort or "comm").split(","))
    for key in roots:
        if key not in ROOT_KEYS:
            raise unknown_name("sort key for an export", key, ROOT_KEYS)
    check_output(path, entry, fleet.found.paths, console)
    table = fleet.total(StackWork(query(args), entry.detailed, roots))
    if table is None:
        raise UsageError(_NO_SAMPLES, remedy="Check the filters and --event.")
    table.catalog.title = "1 recording" if fleet.merged == 1 else f"{fleet.merged} recordings"
    table = fitted(table, entry, console)
    console.progress(f"Writing {entry.name}", 0, 0)
    with export_file(path, entry, console) as file:
        write(table, file)


def _write_dataset(fleet: _Fleet, entry: Format, args: argparse.Namespace, console: Console) -> None:
    entry.writer()  # Fails here, and not on each worker, if PyArrow is missing.
    folder = args.output
    if folder in (None, STDOUT):
        raise UsageError("merged Parquet is a folder of files", remedy="Name it with -o.")
    if os.path.lexists(folder) and (not os.path.isdir(folder) or os.listdir(folder)):
        remedy = "Name a new or an empty folder: readers would mix in what is there."
        raise UsageError("it already exists", path=folder, remedy=remedy)
    os.makedirs(folder, exist_ok=True)
    if not fleet.total(DatasetWork(query(args), os.path.abspath(folder))):
        raise UsageError(_NO_SAMPLES, remedy="Check the filters and --event.")
