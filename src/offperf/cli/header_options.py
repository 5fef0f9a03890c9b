"""The options that show a recording itself rather than its samples."""

import argparse
from collections.abc import Iterator

from offperf.cli.console import Console
from offperf.resolve.profile import ResolvedProfile


def add_header_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the recording itself").add_argument
    add("--header", action="store_true", help="start with what the recording says about itself")
    add("--header-only", action="store_true", help="print only that")
    add("-I", "--show-info", action="store_true", help="add the CPU, cache and memory topology to it")
    add("-D", "--dump-raw-trace", action="store_true", help="print every record, as bytes and decoded")


def write_dump(
    profile: ResolvedProfile, console: Console, script_lines: Iterator[tuple[int, str]] | None = None
) -> None:
    from offperf.text.dump.stream import Dump

    for text in Dump(profile, script_lines).blocks():
        console.write_text(text)
