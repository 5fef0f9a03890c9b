"""`offperf lock contention`."""

import argparse

from offperf.analysis.spans.locks import LockChoice, LockGrouping, lock_contention
from offperf.cli.console import Console
from offperf.cli.filter_options import add_filter_options, filters, name_list
from offperf.cli.input_options import add_force_option, add_input_option
from offperf.cli.parser import CommandParser, whole_number
from offperf.cli.results import add_result_options, write_result
from offperf.cli.symbol_options import add_symbol_options, open_profile
from offperf.model.errors import UsageError, unknown_name
from offperf.query.query import Query
from offperf.sources.spans.kernel import LOCK_TYPES
from offperf.text.locks import FIELDS, separated_lines, table_lines

EXAMPLES = """
offperf lock contention --kallsyms kallsyms
offperf lock contention -t -k wait_max -E 10
offperf lock contention -l -Y rwsem,mutex
"""


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add = parser.add_argument
    add("-t", "--threads", action="store_true", help="a row for each thread, in place of each caller")
    add("-l", "--lock-addr", action="store_true", help="a row for each lock")
    add("-k", "--key", choices=FIELDS, default="wait_total", help="what to sort by (default: wait_total)")
    default = "contended,wait_total,wait_max,avg_wait"
    add("-F", "--field", metavar="FIELDS", default=default, help=f"the columns, of {', '.join(FIELDS)}")
    add("-E", "--entries", metavar="N", type=whole_number, help="at most so many rows")
    add("-Y", "--type-filter", metavar="TYPES", default="", help="only such locks, as in spinlock,rwsem:W")
    add("-L", "--lock-filter", metavar="LOCKS", default="", help="only the locks with these addresses or names")
    add("-S", "--callstack-filter", metavar="NAMES", default="", help="only waits with such a function in their stack")
    add("-x", "--field-separator", metavar="TEXT", help="print nanoseconds, with this between the columns")
    add("--max-stack", metavar="N", type=whole_number, default=8, help="how many frames -v shows (default: 8)")
    add_result_options(parser, verbose=", and the stack of each caller")
    add_filter_options(parser, {"pid": "-p", "cpu": "-C"})
    add_symbol_options(parser)
    parser.refuse(
        {
            "--stack-skip": "The lock's own frames are known by their names, however many there are.",
            "-a --all-cpus -b --use-bpf -o --lock-owner -G --cgroup-filter --lock-cgroup -M --map-nr-entries -J": (
                "That is for a running system: use perf lock contention there, or record with perf lock record."
            ),
        }
    )


def run(args: argparse.Namespace, console: Console) -> None:
    if args.threads and args.lock_addr:
        raise UsageError("-t and -l ask for different rows", remedy="Give one of them.")
    fields, types = list(name_list(args.field)), name_list(args.type_filter)
    known_types = {spelling for name in LOCK_TYPES.values() for spelling in (name, name.partition(":")[0])}
    for kind, given, known in (("field", fields, set(FIELDS)), ("type of lock", types, known_types)):
        for name in given:
            if name not in known:
                raise unknown_name(kind, name, known)
    grouping = LockGrouping.THREAD if args.threads else LockGrouping.ADDRESS if args.lock_addr else LockGrouping.CALLER
    depth = args.max_stack if args.verbose else 0
    choice = LockChoice(grouping, types, name_list(args.lock_filter), name_list(args.callstack_filter), depth)
    console.quiet, console.verbose = args.quiet, args.verbose
    query, profile = Query(filters=filters(args)), open_profile(args, console)
    if not (rows := lock_contention(profile, query, choice)):
        profile.diagnostics.add("no-spans", "no wait was recorded that passes the filters", path=profile.recording.path)
    rows = sorted(rows, key=lambda row: -FIELDS[args.key].value(row.lengths))[: args.entries]
    fields += [] if args.key in fields else [args.key]
    header = not args.quiet
    if args.field_separator:
        lines = separated_lines(rows, fields, grouping, args.field_separator, header=header, depth=depth)
    else:
        lines = table_lines(rows, fields, grouping, header=header, depth=depth)
    write_result("".join(lines), args, console)
