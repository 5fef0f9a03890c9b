"""`offperf mem report`: `offperf report --mem-mode -n`, with the options that perf gives that command."""

import argparse

from offperf.cli import report
from offperf.cli.console import Console
from offperf.cli.filter_options import name_list
from offperf.cli.parser import CommandParser
from offperf.cli.query_options import query
from offperf.cli.report_options import checked_separator
from offperf.cli.symbol_options import open_profile
from offperf.model.errors import unknown_name
from offperf.sources.traces.itrace import Itrace

EXAMPLES = """
offperf mem report --stdio --symfs symfs --kallsyms kallsyms
offperf mem report --stdio --sort mem,snoop,tlb
offperf mem report -D -x , --phys-data
"""

_OPERATIONS = ("load", "store")
_SORT_OF_STORES = "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked"
_SORT_BEFORE_ADDITIONS = "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked"


def add_arguments(parser: CommandParser) -> None:
    report.add_arguments(parser)
    # These take their letters from options of report, which keep their long names.
    group = parser.add_argument_group("memory accesses")
    group.conflict_handler = "resolve"
    add = group.add_argument
    add("-t", "--type", metavar="KINDS", default="load,store", help="what was recorded; store alone has no latencies")
    add("-p", "--phys-data", action="store_true", help="add the data's physical address")
    add("--data-page-size", action="store_true", help="add the size of the data's page")
    add("-D", "--dump-raw-samples", action="store_true", help="print each access on a line")
    add("-x", "--field-separator", metavar="TEXT", help="put this between columns")
    parser.refuse({"-T --type-profile": "Data-type profiling needs perf itself."})
    parser.set_defaults(mem_mode=True, show_nr_samples=True)


def run(args: argparse.Namespace, console: Console) -> int:
    operations = name_list(args.type.lower())
    for operation in operations:
        if operation not in _OPERATIONS:
            raise unknown_name("memory operation", operation, _OPERATIONS)
    if args.dump_raw_samples:
        _dump(args, console)
        return 0
    if "load" not in operations:
        args.sort = args.sort or _SORT_OF_STORES
    for key, is_added in (("phys_daddr", args.phys_data), ("data_page_size", args.data_page_size)):
        if is_added:
            args.sort = f"{args.sort or _SORT_BEFORE_ADDITIONS},{key}"
    return report.run(args, console)


def _dump(args: argparse.Namespace, console: Console) -> None:
    from offperf.text.memory_samples import memory_sample_lines

    console.quiet, console.verbose = args.quiet, args.verbose > 0
    wanted, separator = query(args), checked_separator(args.field_separator)
    wanted = wanted._replace(source=wanted.source._replace(itrace=wanted.source.itrace or Itrace(memory=True)))
    profile = open_profile(args, console, wanted)
    extras = {"physical": args.phys_data, "page_size": args.data_page_size, "hide_unresolved": args.hide_unresolved}
    for block in memory_sample_lines(profile, wanted, separator, **extras):
        console.write(block)
