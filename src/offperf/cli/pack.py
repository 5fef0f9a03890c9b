"""`offperf pack`."""

import argparse
import os
import sys

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.cli.console import Console
from offperf.cli.input_options import add_force_option, add_input_option, input_path
from offperf.cli.parser import CommandParser
from offperf.cli.source_options import add_prefix_options, source_options
from offperf.cli.symbol_options import add_symbol_options, symbol_options
from offperf.io.atomic_file import atomic_file
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import UsageError
from offperf.pack.needed_files import needed_files
from offperf.pack.running_processes import RunningProcesses
from offperf.pack.summary import pack_summary
from offperf.pack.writing import pack_contents, write_pack
from offperf.perfdata.inputs import STDIN, RecordingFiles, open_recording_files
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.load import resolve_files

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
    path, sources = input_path(args), _source_options(args)
    output = args.output or _default_output(path)
    if output == _STDOUT and console.on_terminal and not args.dry_run:
        raise UsageError("a pack is not written to a terminal", remedy="Redirect it, or name a file with -o.")
    console.protect_inputs(output, [path])
    files, profile = _open(path, symbol_options(args), console)
    console.watch_profile(profile)
    contents = pack_contents(files, profile, needed_files(profile, sources))
    headline = f"{'Would write' if args.dry_run else 'Wrote'} {'the pack' if output == _STDOUT else output}"
    summary = pack_summary(contents.entries, profile.recording, profile.symbols.kernel_binary >= 0, headline)
    console.use_pager = False
    if args.dry_run:
        console.write_text(summary)
    elif output == _STDOUT:
        write_pack(contents, sys.stdout.buffer, output, console.progress)
        sys.stdout.buffer.flush()
        if not args.quiet:
            console.tell(summary.rstrip())
    else:
        # As private as the recording, which perf makes readable by its owner only.
        with atomic_file(output, private=True) as stream:
            write_pack(contents, stream, output, console.progress)
        if not args.quiet:
            console.write_text(summary)


def _source_options(args: argparse.Namespace) -> AnnotateOptions | None:
    sources = source_options(args)
    if args.prefix is not None and not args.sources:
        raise UsageError("--prefix needs --sources", remedy="Sources are packed only on request.")
    return sources if args.sources else None


def _default_output(path: str) -> str:
    return f"{'perf.data' if path == STDIN else os.path.basename(os.path.abspath(path))}.pack.tar"


def _open(path: str, options: SymbolOptions, console: Console) -> tuple[RecordingFiles, ResolvedProfile]:
    """On the recording machine, the mappings say which processes still run; their files then come first."""
    of_the_files = Diagnostics()
    console.watch(of_the_files)
    files = open_recording_files(path, of_the_files, console.progress)
    profile = resolve_files(files, Diagnostics(), options, console.progress)
    if not files.pack:
        profile.read_to_end()  # The kernel's build id may be only in its mapping.
    if not files.pack and profile.symbols.locator.machine.runs_this_kernel() and (running := RunningProcesses(profile)):
        profile = resolve_files(files, Diagnostics(), options, console.progress, supplier=running)
    return files, profile
