"""The options of `script` that stand for a choice of fields and `--itrace` letters."""

import argparse
from typing import NamedTuple

from offperf.model.errors import UsageError
from offperf.sources.traces.itrace import SCRIPT_DEFAULT, Itrace, parse_itrace


class TraceView(NamedTuple):
    letters: str = ""
    fields: tuple[str, ...] = ()
    dso_width: int = 0

    def itrace(self, given: Itrace | None) -> Itrace:
        """As in perf, the letters of `--itrace` add to the view's."""
        if self.letters:
            if given and not given.decodes:
                raise UsageError("--no-itrace leaves no calls or instructions to print", remedy="Leave it out.")
            given = parse_itrace(f"{self.letters} {given.text if given else ''}".strip())
        return (given or SCRIPT_DEFAULT)._replace(is_for_listing=True)


_CALL_FIELDS = "-ip,-addr,-event,-period,+callindent"
_CALLS = TraceView("cewp", (_CALL_FIELDS,), dso_width=50)
_CALLS_AND_RETURNS = TraceView("crewp", (f"{_CALL_FIELDS},+flags",), dso_width=50)
_INSTRUCTIONS = {
    "raw": TraceView("i0nse", ("+insn,-event,-period",)),
    "disasm": TraceView("i0nse", ("+disasm,-event,-period",)),
}


def add_trace_views(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("Intel PT")
    add = group.add_mutually_exclusive_group().add_argument
    add("--call-trace", action="store_true", help="print every call, indented by its depth")
    add("--call-ret-trace", action="store_true", help="print every call and return")
    add(
        "--insn-trace",
        nargs="?",
        const="raw",
        choices=_INSTRUCTIONS,
        help="print every instruction, as bytes (the default) or disassembled",
    )
    meaning = "print only what happens within calls of these functions"
    group.add_argument("--graph-function", default="", metavar="NAMES", help=meaning)


def trace_view(args: argparse.Namespace) -> TraceView:
    view = _CALLS if args.call_trace else _CALLS_AND_RETURNS if args.call_ret_trace else None
    if view and args.json:  # An object has no column for the name, so it keeps both ends of the branch.
        return view._replace(fields=("+addr,+callindent,+flags",))
    return view or _INSTRUCTIONS.get(args.insn_trace, TraceView())
