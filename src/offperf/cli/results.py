"""For the commands that print one table, which perf lets them write to a file."""

import argparse

from offperf.cli.console import Console
from offperf.io.atomic_file import atomic_file
from offperf.model.strings import encode_name


def add_result_options(parser: argparse.ArgumentParser, *short_flags: str, verbose: str = "") -> None:
    """`verbose` is what -v does besides printing notes."""
    add = parser.add_argument
    add(*short_flags, "--output", metavar="FILE", default="-", help="the file to write (default: stdout)")
    add("-q", "--quiet", action="store_true", help="print no warnings")
    add("-v", "--verbose", action="store_true", help=f"print notes as well as warnings{verbose}")


def write_result(text: str, args: argparse.Namespace, console: Console) -> None:
    if args.output == "-":
        console.write_text(text)
        return
    with atomic_file(args.output) as file:
        file.write(encode_name(text))
