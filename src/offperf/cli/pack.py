"""`offperf pack`."""

import argparse
import os
import sys

from offperf.cli.console import Console
from offperf.cli.input_options import add_force_option, add_input_option, input_path
from offperf.cli.parser import CommandParser
from offperf.cli.source_options import add_prefix_options, source_options
from offperf.cli.symbol_options import add_symbol_options, symbol_options
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import UsageError
from offperf.pack.needed_files import needed_files, profile_to_pack, sources_to_pack
from offperf.pack.summary import pack_summary
from offperf.pack.writing import pack_contents, save_pack, write_pack
from offperf.perfdata.inputs import STDIN, open_recording_files

EXAMPLES = """
sudo offperf pack -i perf.data -o profile.tar.zst
offperf pack --sources --symfs symfs --kallsyms kallsyms
offperf pack --dry-run
ssh server sudo offperf pack -i /tmp/perf.data -o - > profile.tar
"""

_STDOUT = "-"


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="the pack, or - for stdout; .gz, .xz, .zst or .bz2 compresses it (default: ./INPUT.pack.tar)",
    )
    add("-n", "--dry-run", action="store_true", help="say what the pack would hold, and write nothing")
    add("-q", "--quiet", action="store_true", help="print neither the contents nor warnings")
    source = parser.add_argument_group("source")
    source.add_argument(
        "--sources", action="store_true", help="include the source files of the functions that were hit"
    )
    add_prefix_options(source)
    add_symbol_options(parser)


def run(args: argparse.Namespace, console: Console) -> None:
    console.quiet = args.quiet
    path, sources = input_path(args), sources_to_pack(args.sources, source_options(args))
    output = args.output or _default_output(path)
    if output == _STDOUT and console.on_terminal and not args.dry_run:
        raise UsageError("a pack is not written to a terminal", remedy="Redirect it, or name a file with -o.")
    console.protect_inputs(output, [path])
    console.watch(diagnostics := Diagnostics())
    files = open_recording_files(path, diagnostics, console.progress)
    profile = profile_to_pack(files, symbol_options(args), console.progress)
    console.watch_profile(profile)
    contents = pack_contents(files, profile, needed_files(profile, sources))
    headline = f"{'Would write' if args.dry_run else 'Wrote'} {'the pack' if output == _STDOUT else output}"
    summary = pack_summary(contents.entries, profile, headline)
    console.use_pager = False
    if args.dry_run:
        console.write_text(summary)
    elif output == _STDOUT:
        write_pack(contents, sys.stdout.buffer, output, console.progress)
        sys.stdout.buffer.flush()
        if not args.quiet:
            console.tell(summary.rstrip())
    else:
        save_pack(contents, output, console.progress)
        if not args.quiet:
            console.write_text(summary)


def _default_output(path: str) -> str:
    return f"{'perf.data' if path == STDIN else os.path.basename(os.path.abspath(path))}.pack.tar"
