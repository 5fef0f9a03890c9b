"""The options that say which recording to read."""

import argparse
import os

from offperf.cli.streams import is_pipe, stdin_gets_data
from offperf.perfdata.inputs import STDIN

DEFAULT_INPUT = "perf.data"
_WRITER_START_SECONDS = 2
"""The writer of a pipe may be a perf record that is still starting."""


def add_input_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-i", "--input", metavar="FILE", help="the recording, or - for stdin (default: perf.data)")


def add_force_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--force", action="store_true", help="read the file whoever owns it (always done)")


def input_path(args: argparse.Namespace) -> str:
    """As in perf, a pipe on stdin comes before perf.data."""

    if args.input:
        return str(args.input)
    # CI systems and ssh leave an empty pipe on stdin, which perf would take for the recording.
    if is_pipe(0) and (not os.path.exists(DEFAULT_INPUT) or stdin_gets_data(_WRITER_START_SECONDS)):
        return STDIN
    return DEFAULT_INPUT
