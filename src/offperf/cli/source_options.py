"""The options that say where source files have been moved to."""

import argparse

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.cli.parser import whole_number
from offperf.model.errors import UsageError


def add_prefix_options(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--prefix", metavar="DIR", help="put this directory before source paths")
    add("--prefix-strip", metavar="N", type=whole_number, help="first remove N directories (default: try each N)")


def source_options(args: argparse.Namespace) -> AnnotateOptions:
    if args.prefix_strip is not None and args.prefix is None:
        raise UsageError("--prefix-strip needs --prefix", remedy="Name the directory that has the sources.")
    return AnnotateOptions(prefix=args.prefix, prefix_strip=args.prefix_strip)
