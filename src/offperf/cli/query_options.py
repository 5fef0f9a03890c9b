"""The options that make up a query: which event, which samples, and what to do to their stacks."""

import argparse

from offperf.cli.filter_options import filters
from offperf.cli.itrace_options import add_itrace_options, itrace
from offperf.cli.parser import whole_number
from offperf.query.query import Query, Transforms
from offperf.sources.choice import SourceOptions

_EVENT_HELP = (
    "only this event; modifiers such as :P may be left out. Three are derived from context switches: off-cpu (waiting),"
    " wall (waiting and running) and critical-path (what the main thread was really waiting for)"
)
_PATTERN_OPTIONS = {
    "focus": "keep only the samples with a matching frame",
    "without": "drop the samples with a matching frame",
    "hide_frames": "remove the matching frames; a removed leaf's Self goes to its nearest remaining caller",
    "only_frames": "remove all the other frames",
    "root_at": "start each stack at its outermost match",
}


def add_query_options(parser: argparse.ArgumentParser) -> None:
    """Each command adds the filters, --inline and --max-stack itself, since perf's commands differ in those."""
    add_event_options(parser)
    parser.add_argument(
        "--weight", metavar="FIELD", help="weigh samples by this field of their tracepoint, in place of their period"
    )
    add_itrace_options(parser)
    add_transform_options(parser)


def add_event_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-e", "--event", metavar="NAME", help=_EVENT_HELP)
    add("--path-of", metavar="TID", type=whole_number, help="the thread whose critical-path is followed")


def add_transform_options(parser: argparse.ArgumentParser) -> None:
    about = "A REGEX is searched for in each frame's function name, binary path and source path. All may be combined."
    add = parser.add_argument_group("stack transforms", about).add_argument
    add("--my-code", action="store_true", help="hide the kernel, libraries and packages, inlined or not; -v lists them")
    for name, meaning in _PATTERN_OPTIONS.items():
        add(f"--{name.replace('_', '-')}", metavar="REGEX", action="append", default=[], help=meaning)
    add("--fold-recursion", action="store_true", help="collapse repeats of a function")
    add("--short-names", action="store_true", help="drop template and generic arguments and parameter lists")


def derivation_options(args: argparse.Namespace) -> SourceOptions:
    return SourceOptions(path_of=args.path_of, itrace=itrace(args))


def transforms(args: argparse.Namespace) -> Transforms:
    patterns = {name: tuple(getattr(args, name)) for name in _PATTERN_OPTIONS}
    return Transforms(
        **patterns, fold_recursion=args.fold_recursion, short_names=args.short_names, my_code=args.my_code
    )


def query(args: argparse.Namespace) -> Query:
    return Query(
        args.event, filters(args), args.inline, args.max_stack, transforms(args), args.weight, derivation_options(args)
    )
