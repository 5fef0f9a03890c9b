"""The options that show a recording itself rather than its samples."""

import argparse
from typing import TYPE_CHECKING

from offperf.cli.console import Console
from offperf.cli.input_options import input_path
from offperf.perfdata.reader import read_header
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile

if TYPE_CHECKING:
    from offperf.text.script.stream import Script


def add_header_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the recording itself").add_argument
    add("--header", action="store_true", help="start with what the recording says about itself")
    add("--header-only", action="store_true", help="print only that")
    add("-I", "--show-info", action="store_true", help="add the CPU, cache and memory topology to it")
    add("-D", "--dump-raw-trace", action="store_true", help="print every record, as bytes and decoded")


def write_header_only(args: argparse.Namespace, console: Console) -> None:
    from offperf.text.header import header_text

    recording = read_header(input_path(args), console.progress)
    console.watch(recording.diagnostics)
    console.write_text(header_text(recording, full=args.show_info))


def write_dump(profile: ResolvedProfile, console: Console, query: Query, script: "Script | None" = None) -> None:
    from offperf.text.dump.stream import Dump

    for text in Dump(profile, query, script).blocks():
        console.write_text(text)
