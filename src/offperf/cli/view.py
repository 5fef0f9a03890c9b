"""`offperf view`."""

import argparse
import os
import sys
import tempfile
import webbrowser
from contextlib import nullcontext
from pathlib import Path

from offperf.cli.console import Console
from offperf.cli.export import add_table_options, export
from offperf.cli.parser import CommandParser
from offperf.export.formats import FORMATS, STDOUT
from offperf.io.leftovers import removed_afterwards
from offperf.model.errors import UsageError

EXAMPLES = """
offperf view --symfs symfs --kallsyms kallsyms --inline
offperf view -i night.data --comms postgres -o night.html
"""


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help="where to keep the page (default: a temporary file)")
    add_table_options(parser)


def run(args: argparse.Namespace, console: Console) -> None:
    if args.output == STDOUT:
        raise UsageError("a browser cannot open stdout", remedy="Use offperf export --format html.")
    # The browser reads the page after this program ends, so the file stays. Only its owner can enter the directory.
    path = args.output or os.path.join(tempfile.mkdtemp(prefix="offperf-"), "profile.html")
    with nullcontext() if args.output else removed_afterwards(os.path.dirname(path)):
        export(args, FORMATS["html"], path, console)
    console.use_pager = False
    console.write_text(f"{os.path.abspath(path)}\n")
    console.end_output()
    if not (_has_browser() and webbrowser.open(Path(path).resolve().as_uri())):
        console.tell("no browser is at hand; open the file in one, on any machine")


def _has_browser() -> bool:
    """Without a screen Python would start a text browser, which cannot show the page."""
    return sys.platform != "linux" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
