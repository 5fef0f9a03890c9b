"""`offperf doctor`."""

import argparse

from offperf.analysis.doctor.checkup import DEFAULT_PERCENT_LIMIT, check_up
from offperf.cli.console import Console
from offperf.cli.filter_options import add_filter_options, filters
from offperf.cli.input_options import add_force_option, add_input_option
from offperf.cli.main import EXIT_FAILED
from offperf.cli.parser import CommandParser
from offperf.cli.symbol_options import add_symbol_options, open_profile
from offperf.model.errors import UsageError
from offperf.text.doctor import checkup_json, checkup_text

EXAMPLES = """
offperf doctor -i perf.data --symfs symfs --kallsyms kallsyms
offperf doctor -i profile.tar --strict --percent-limit 5
offperf doctor --json --comms myserver
"""


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add = parser.add_argument
    add("--json", action="store_true", help="print all findings as one JSON object")
    add("--strict", action="store_true", help="exit with status 1 if there is a problem")
    add(
        "--percent-limit",
        metavar="PERCENT",
        type=float,
        default=DEFAULT_PERCENT_LIMIT,
        help="what harms a smaller share of the profile is a note, not a problem (default: %(default)g)",
    )
    add("-v", "--verbose", action="store_true", help="show every binary, note and path tried")
    add_filter_options(parser)
    add_symbol_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    if not 0 <= args.percent_limit <= 100:
        raise UsageError(f"--percent-limit takes a number from 0 to 100, not {args.percent_limit:g}")
    checkup = check_up(open_profile(args, console), filters(args), args.percent_limit)
    console.quiet = True  # The warnings are among the findings.
    console.write_text(checkup_json(checkup) if args.json else checkup_text(checkup, in_full=args.verbose))
    return EXIT_FAILED if args.strict and checkup.problems else 0
