"""`offperf sched timehist`."""

import argparse

from offperf.analysis.sched.history import History, HistoryOptions
from offperf.analysis.sched.summary import Summary
from offperf.cli.console import Console
from offperf.cli.filter_options import number_ranges, whole_numbers
from offperf.cli.input_options import add_force_option, add_input_option
from offperf.cli.parser import CommandParser, whole_number
from offperf.cli.symbol_options import add_symbol_options, open_profile
from offperf.model.errors import UsageError
from offperf.perfdata.attr import SampleField
from offperf.query.filters import Filters
from offperf.sources.scheduling.evidence import RECORD_SCHEDULER_REMEDY, Role, evidence_of, lacking
from offperf.text.sched.names import StackLines
from offperf.text.sched.summary import summary_text
from offperf.text.sched.timehist import TimehistStyle, TimehistWriter

EXAMPLES = """
offperf sched timehist -i perf.data --symfs symfs --kallsyms kallsyms
offperf sched timehist --state --wakeups --pid 4000
offperf sched timehist --summary
"""

_COLUMNS = {
    "wake_ups": ("-w", "--wakeups", "also show who woke whom"),
    "migrations": ("-M", "--migrations", "also show the moves between CPUs"),
    "only_idle": ("-I", "--idle-hist", "only idle time; the summary credits it to the thread that left the CPU"),
    "cpu_visual": ("-V", "--cpu-visual", "mark each line's CPU in a column of its own"),
    "priority": ("--show-prio", "add the thread's priority"),
    "before_migration": ("-P", "--pre-migrations", "add how much of the delay passed before a move to another CPU"),
    "state": ("--state", "add the state that the thread left in; the summary splits waits by it"),
    "next_thread": ("-n", "--next", "add the thread that ran next"),
}


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add = parser.add_argument
    add("-s", "--summary", action="store_true", help="only the sums for each thread and CPU")
    add("-S", "--with-summary", action="store_true", help="every turn, and then the sums")
    for name, (*flags, meaning) in _COLUMNS.items():
        add(*flags, dest=name, action="store_true", help=meaning)
    negatable = argparse.BooleanOptionalAction
    add("-g", "--call-graph", action=negatable, default=True, help="show the stacks, if there are any (default)")
    add("--inline", action=negatable, default=True, help="show inlined functions in them (default)")
    add("--max-stack", metavar="N", type=whole_number, default=5, help="show so many frames (default 5)")
    add("-v", "--verbose", action="count", default=0, help="show every finding")
    add = parser.add_argument_group("filters").add_argument
    add("-p", "--pid", metavar="PIDS", default="", help="only these processes")
    add("-t", "--tid", metavar="TIDS", default="", help="only these threads")
    add("-C", "--cpu", metavar="CPUS", default="", help="only these CPUs, as in 0,2-5")
    add("--prio", metavar="LEVELS", default="", help="only these priorities, as in 0,120-129")
    add("--time", metavar="RANGE", default="", help="only START,STOP in seconds")
    add_symbol_options(parser)
    parser.refuse({"-D --dump-raw-trace": "Use offperf script -D."})


def run(args: argparse.Namespace, console: Console) -> None:
    style = TimehistStyle(**{name: getattr(args, name) for name in _COLUMNS})
    if args.summary and (style.wake_ups or style.next_thread):
        raise UsageError("--wakeups and --next add to lines that --summary leaves out", remedy="Use --with-summary.")
    filters = Filters(
        pids=whole_numbers("--pid", args.pid),
        tids=whole_numbers("--tid", args.tid),
        cpus=number_ranges(args.cpu, "CPUs"),
        time=args.time.strip(),
    )
    priorities = number_ranges(args.prio, "priorities")
    console.verbose = args.verbose > 0
    profile = open_profile(args, console)
    evidence = evidence_of(profile)
    attrs = [profile.recording.events[event].attr for event in evidence.events(Role.SWITCH)]
    has_stacks = args.call_graph and any(attr.has(SampleField.CALLCHAIN) for attr in attrs)
    has_stacks &= style.only_idle or not args.summary
    history = History(profile, HistoryOptions(filters, priorities, has_stacks))
    if style.wake_ups and not evidence.events(Role.WAKE, Role.WAKE_NEW):
        raise lacking(profile, "--wakeups shows sched:sched_waking", RECORD_SCHEDULER_REMEDY)
    if (style.migrations or style.before_migration) and not evidence.events(Role.MIGRATE):
        message = "it holds no sched:sched_migrate_task, so the moves between CPUs have no times"
        profile.diagnostics.add("moves-missing", message, path=profile.recording.path, remedy=RECORD_SCHEDULER_REMEDY)
    stacks = StackLines(profile, args.max_stack, args.inline) if has_stacks else None
    writer = None if args.summary else TimehistWriter(history, style, stacks)
    summary = Summary(history, of_idle_time=style.only_idle) if args.summary or args.with_summary else None
    console.write_text(writer.heading() if writer else "")
    for turns in history:
        for text in writer.lines(turns) if writer else ():
            console.write(text)
        if summary:
            summary.add(turns)
    if summary:
        console.write_text(summary_text(history, summary, stacks, by_state=style.state))
