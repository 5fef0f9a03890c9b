"""The options that say what to make of a hardware trace."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from offperf.sources.traces.itrace import Itrace

_HELP = (
    "the samples to make from an Intel PT or Arm SPE trace: i[PERIOD] instructions and y[PERIOD] cycles, with a "
    "PERIOD in ns, us, ms, i or t; b branches, c calls, r returns; x transactions, w ptwrites, p power, I interrupts, "
    "o aux-output; e errors; M memory, f first-level and m last-level cache, t TLB, a remote accesses; g[N] stacks "
    "and l[N] last branches (G, L: for recorded samples); sN skips N; q is quick; A approximates IPC; Z ignores time"
)


def add_itrace_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--itrace", nargs="?", metavar="LETTERS", help=_HELP)
    add("--no-itrace", dest="itrace", action="store_const", const=False, help="do not decode hardware traces")


def itrace(args: argparse.Namespace) -> "Itrace | None":
    """None asks for the defaults."""
    if args.itrace is None:
        return None
    from offperf.sources.traces.itrace import NO_DECODING, parse_itrace

    return NO_DECODING if args.itrace is False else parse_itrace(args.itrace)
