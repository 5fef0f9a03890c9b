"""The options that show a recording itself rather than its samples."""

import argparse


def add_header_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the recording itself").add_argument
    add("--header", action="store_true", help="start with what the recording says about itself")
    add("--header-only", action="store_true", help="print only that")
    add("-I", "--show-info", action="store_true", help="add the CPU, cache and memory topology to it")
    add("-D", "--dump-raw-trace", action="store_true", help="print every record, as bytes and decoded")
