"""`offperf script`."""

import argparse

from offperf.cli.console import Console
from offperf.cli.filter_options import add_filter_options, name_list
from offperf.cli.header_options import add_header_options, write_dump, write_header_only
from offperf.cli.input_options import add_force_option, add_input_option
from offperf.cli.parser import CommandParser, whole_number
from offperf.cli.query_options import add_query_options, query
from offperf.cli.symbol_options import add_symbol_options, open_profile
from offperf.cli.trace_views import add_trace_views, trace_view
from offperf.model.errors import UsageError
from offperf.perfdata.records import RecordType
from offperf.query.event_switch import EventSwitch
from offperf.sources.traces.itrace import NO_DECODING
from offperf.text.script.fields import FIELDS, FieldChoice
from offperf.text.script.options import Clock, ScriptOptions
from offperf.text.script.stream import Script

EXAMPLES = """
offperf script --symfs symfs --kallsyms kallsyms
offperf script -F comm,tid,time,ip,sym,symoff,dso --inline
offperf script --show-text-poke-events -F +disasm
offperf script --call-trace --graph-function handle_request
offperf script --json | jq .symbol
"""

_SHOWN_RECORDS = {
    "task": (RecordType.COMM, RecordType.FORK, RecordType.EXIT),
    "mmap": (RecordType.MMAP, RecordType.MMAP2),
    "switch": (RecordType.SWITCH, RecordType.SWITCH_CPU_WIDE),
    "namespace": (RecordType.NAMESPACES,),
    "cgroup": (RecordType.CGROUP,),
    "lost": (RecordType.LOST,),
    "bpf": (RecordType.BPF_EVENT, RecordType.KSYMBOL),
    "text-poke": (RecordType.TEXT_POKE, RecordType.KSYMBOL),
    "round": (RecordType.FINISHED_ROUND,),
}
_ABSENT = {
    "-s --script -g --gen-script -l --list -a --all-cpus": "Use the Python API (offperf.open) or --json instead.",
    "--dlfilter --dlarg --list-dlfilters": "Use the Python API (offperf.open) or --json instead.",
    "--xed": "offperf disassembles by itself: use --insn-trace=disasm, or -F +disasm.",
    "--guest-code --guestkallsyms --guestmodules --guestmount --guestvmlinux": "Guests are not resolved; use perf kvm.",
    "--addr2line": "offperf reads DWARF itself.",
    "--per-event-dump": "Run it once for each kind of event, hiding the others as in -F trace:",
    "--stitch-lbr --debug-mode": "",
    "-d": "In perf script it is --debug-mode. To choose binaries, use --dsos.",
}


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    parser.with_value_means["-f"] = "-F"
    add = parser.add_argument
    add(
        "-F",
        "--fields",
        action="append",
        default=[],
        metavar="LIST",
        help="fields to print; +FIELD adds, -FIELD removes, and hw:, sw:, trace:, raw: or break: in front picks the "
        f"events; -f LIST, as in older perfs, is the same. Fields: {', '.join(FIELDS)}",
    )
    add("--max-blocks", type=whole_number, default=0, metavar="N", help="blocks before a sample that brstackinsn shows")
    add("--json", action="store_true", help="one JSON object a line")
    add("-L", "--Latency", action="store_true", help="narrower comm and cpu fields")
    add("--full-source-path", action="store_true", help="print source files with their directories")
    add("--show-kernel-path", action="store_true", help="print the files that kernel symbols came from")
    add("-v", "--verbose", action="store_true", help="also print findings that are no warnings")
    add("--dump-unsorted-raw-trace", action="store_true", help="like -D, in file order")

    add = parser.add_argument_group("call chains").add_argument
    add("-G", "--hide-call-graph", action="store_true", help="print only the sampled address")
    add("--max-stack", type=whole_number, metavar="N", help="frames to print (default 127)")
    add("--inline", action=argparse.BooleanOptionalAction, help="expand inlined functions (default: in DWARF stacks)")
    add("--stop-bt", default="", metavar="NAMES", help="end each chain at the first of these functions")

    times = parser.add_argument_group("time")
    times.add_argument("--ns", action="store_true", help="print nanoseconds")
    add = times.add_mutually_exclusive_group().add_argument
    add("--reltime", dest="clock", action="store_const", const=Clock.SINCE_FIRST_LINE, help="count from the first line")
    add(
        "--deltatime",
        dest="clock",
        action="store_const",
        const=Clock.SINCE_LAST_LINE,
        help="count from the line before",
    )

    add = parser.add_argument_group("other records").add_argument
    for name, types in _SHOWN_RECORDS.items():
        meaning = f"print {' and '.join(kind.name for kind in types)} records{', in file order' * (name == 'round')}"
        add(f"--show-{name}-events", dest="records", action="append_const", const=types, default=[], help=meaning)

    add_trace_views(parser)
    add_filter_options(parser, {"comms": "-c", "cpu": "-C", "symbols": "-S"})
    add = parser.add_argument_group("more filters").add_argument
    add("--addr-range", type=whole_number, default=1, metavar="N", help="bytes that each address in -S covers")
    add("--switch-on", metavar="EVENT", help="print samples only after this event")
    add("--switch-off", metavar="EVENT", help="stop printing samples after this event")
    add("--show-on-off-events", action="store_true", help="print the samples that switch as well")
    add_query_options(parser)
    add_header_options(parser)
    add_symbol_options(parser)
    parser.refuse(_ABSENT)


def run(args: argparse.Namespace, console: Console) -> None:
    view = trace_view(args)
    options = ScriptOptions(
        fields=FieldChoice([*view.fields, *args.fields], also=["pid"] if args.json else []),
        records=tuple(kind for types in args.records for kind in types),
        call_chains=not args.hide_call_graph,
        stop_at=name_list(args.stop_bt),
        clock=args.clock or Clock.RECORDED,
        nanoseconds=args.ns or bool(view.letters),
        latency_layout=args.Latency,
        full_source_path=args.full_source_path,
        show_kernel_path=args.show_kernel_path,
        json=args.json,
        max_blocks=args.max_blocks,
        dso_width=view.dso_width,
        within=name_list(args.graph_function),
    )
    chosen = query(args).filtered(
        time_is_relative=options.clock is Clock.SINCE_FIRST_LINE, address_range=args.addr_range
    )
    dumps = args.dump_raw_trace or args.dump_unsorted_raw_trace
    itrace = NO_DECODING if dumps else view.itrace(chosen.source.itrace)
    chosen = chosen._replace(source=chosen.source._replace(itrace=itrace))
    if args.json and (args.header or args.header_only or dumps):
        raise UsageError("--json cannot be combined with --header, --header-only or -D, which print plain text")
    console.verbose = args.verbose
    if args.itrace is False:
        console.muted.add("aux-trace")
    if args.header_only:
        write_header_only(args, console)
        return
    in_file_order = args.dump_unsorted_raw_trace or RecordType.FINISHED_ROUND in options.records
    profile = open_profile(args, console, chosen, by_time=not in_file_order)
    switch = None
    if args.switch_on or args.switch_off:
        switch = EventSwitch(
            profile.recording.events, args.switch_on, args.switch_off, keep_switches=args.show_on_off_events
        )
    script = Script(profile, chosen, options, switch)
    if args.header:
        from offperf.text.header import header_text

        console.write_text(header_text(profile.recording, full=args.show_info))
    if dumps:
        write_dump(profile, console, chosen, script)
        return
    for block in script.blocks():
        if block is None:
            console.flush()
        else:
            console.write(block)
    if RecordType.TEXT_POKE in options.records and RecordType.TEXT_POKE not in profile.recording.record_counts:
        remedy = "Record with perf record --kcore, on Linux 5.9 or later."
        profile.diagnostics.add("no-text-pokes", "it holds no text pokes", path=profile.recording.path, remedy=remedy)
    if chosen.inline:
        from offperf.analysis.missing_inlines import explain_missing_inlines

        explain_missing_inlines(profile)
