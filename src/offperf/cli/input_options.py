"""The options that say which recording to read."""

import argparse
import os
import stat
import sys
from io import BufferedReader
from typing import cast

from offperf.perfdata.inputs import STDIN

DEFAULT_INPUT = "perf.data"


def add_input_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-i", "--input", metavar="FILE", help="the recording, or - for stdin (default: perf.data)")


def add_force_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--force", action="store_true", help="read the file whoever owns it (always done)")


def input_path(args: argparse.Namespace) -> str:
    """As in perf, a pipe on stdin comes before perf.data."""

    if args.input:
        return str(args.input)
    try:
        piped = stat.S_ISFIFO(os.fstat(0).st_mode)
    except OSError:
        piped = False
    return STDIN if piped and _stdin_has_data() else DEFAULT_INPUT


def _stdin_has_data() -> bool:
    """CI systems and ssh leave an empty pipe on stdin, which perf would take for the recording."""
    import select

    if not os.path.exists(DEFAULT_INPUT) or os.name != "posix":
        return True
    # The writer may be a perf record that is still starting.
    return bool(select.select([0], [], [], 2)[0]) and bool(cast(BufferedReader, sys.stdin.buffer).peek(1))
