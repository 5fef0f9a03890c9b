"""The options that say where source files have been moved to."""

import argparse

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.moved_sources import moved_sources
from offperf.cli.parser import whole_number


def add_prefix_options(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--prefix", metavar="DIR", help="put this directory before source paths")
    add("--prefix-strip", metavar="N", type=whole_number, help="first remove N directories (default: try each N)")


def source_options(args: argparse.Namespace) -> AnnotateOptions:
    return moved_sources(args.prefix, args.prefix_strip)
