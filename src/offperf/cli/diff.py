"""`offperf diff`."""

import argparse
import os
import re
from itertools import islice
from typing import TYPE_CHECKING

from offperf.analysis.diff.compare import compare
from offperf.analysis.diff.loading import load_profiles, options_of_each
from offperf.analysis.diff.options import DEFAULT_SORT, Compute, DiffOptions, Gate
from offperf.analysis.diff.result import Comparison
from offperf.cli.console import Console
from offperf.cli.filter_options import add_filter_options
from offperf.cli.input_options import DEFAULT_INPUT, add_force_option
from offperf.cli.parser import CommandParser, percentage, whole_number
from offperf.cli.query_options import add_query_options, query
from offperf.cli.report_options import checked_separator
from offperf.cli.source_options import add_prefix_options, source_options
from offperf.cli.symbol_options import add_symbol_options, symbol_options
from offperf.model.diagnostics import Diagnostic, Diagnostics
from offperf.model.errors import UsageError, unknown_name
from offperf.resolve.profile import ResolvedProfile
from offperf.text.diff.changes import regression_text
from offperf.text.diff.tables import DiffStyle, diff_text
from offperf.text.report_table import TableStyle

if TYPE_CHECKING:
    from offperf.analysis.diff.growth import Growth

EXAMPLES = """
offperf diff --symfs symfs --kallsyms kallsyms before.data after.data
offperf diff --kallsyms kallsyms.boot1 --kallsyms kallsyms.boot2 boot1.data boot2.data
offperf diff -c change --children --sort inline before.data after.data
offperf diff --base main-*.data --new branch-*.data --fail-above 5 --markdown
offperf diff before.data after.data --html diff.html
"""

EXIT_REGRESSION = 3

_NAMED_REGRESSIONS = 5
_ABSENT = {
    "-D --dump-raw-trace": "Use offperf script -D.",
    "--cycles-hist --stream": "Use -c cycles, or compare the recordings' reports with --branch-history.",
    "-i --input": "Name the recordings without it, the baseline first.",
}
_REPEATED = (
    "Give --symfs, --kallsyms and --vmlinux once for all recordings, once for each of --base and --new, or once for\n"
    "each recording, the baseline first; '' stands for none. --time takes such a list with colons in between."
)


def add_arguments(parser: CommandParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [BASELINE] [RECORDING...]"
    add = parser.add_argument
    add("recordings", metavar="RECORDING", nargs="*", help="the baseline first (default: perf.data.old perf.data)")
    add("--base", metavar="FILE", nargs="+", action="extend", help="several runs of the baseline")
    add("--new", metavar="FILE", nargs="+", action="extend", help="several runs to compare with them")
    add(
        "-c",
        "--compute",
        metavar="FIGURE",
        help="delta-abs (default), delta, ratio, wdiff:W1,W2, cycles (of each block between recorded branches), or "
        "change: the change in period with a 95%% interval "
        "(default with --base, --fail-above, --json, --markdown and --html)",
    )
    add(
        "--fail-above",
        metavar="PERCENT",
        type=percentage,
        help="exit with status 3 if the total or a row grew, beyond noise, by more than this share of the "
        "baseline's total",
    )
    add("--gate", choices=[gate.value for gate in Gate], help="what --fail-above judges (default: both)")
    add("-q", "--quiet", action="store_true", help="print only rows, and no warnings")
    add("-v", "--verbose", action="count", default=0, help="show addresses and full paths, and every finding")
    add("-m", "--modules", action="store_true", help="load the symbols of kernel modules (always so)")
    add_force_option(parser)

    add = parser.add_argument_group("rows").add_argument
    add("-s", "--sort", metavar="KEYS", help=f"what to match rows by: any keys of report (default {DEFAULT_SORT})")
    add("-o", "--order", metavar="N", type=whole_number, default=1, help="sort by this recording; 0 is the baseline")
    add("-b", "--baseline-only", action="store_true", help="only rows that the baseline shares with another recording")
    add(
        "--percentage", choices=("relative", "absolute"), default="absolute", help="whether hidden rows count in totals"
    )
    negatable = argparse.BooleanOptionalAction
    add("--parent", metavar="REGEX", help="add the key parent: the caller that matches")
    add("--match", action=negatable, default=True, help="for changes, match what was renamed or moved (default)")
    add("--children", action=negatable, default=False, help="credit callers with what they call")
    add("--inline", action=negatable, help="with --children, credit inlined functions (default: in DWARF stacks)")
    add("--max-stack", metavar="N", type=whole_number, help="with --children, use at most this many frames")

    output = parser.add_argument_group("output")
    add = output.add_argument
    add("-p", "--period", action="store_true", help="add the periods")
    add("-F", "--formula", action="store_true", help="add how each figure is computed")
    add("--full-source-path", action="store_true", help="match and show source files with their folders")
    add = output.add_mutually_exclusive_group().add_argument
    add("-t", "--field-separator", metavar="TEXT", help="put this between columns")
    add("--json", action="store_true", help="print every figure of every row as JSON")
    add("--markdown", action="store_true", help="print the changes as Markdown, for a pull request")
    add("--html", action="store_true", help="write a differential flame graph and the changes, to NAME.html or stdout")
    add_prefix_options(parser.add_argument_group("source", "Sources are looked for under --prefix, then --symfs."))
    add_filter_options(parser, {"comms": "-C", "dsos": "-d", "symbols": "-S"})
    add_query_options(parser)
    add_symbol_options(parser, repeated=_REPEATED)
    parser.refuse(_ABSENT)


def run(args: argparse.Namespace, console: Console) -> int:
    options = _diff_options(args)
    table_style = TableStyle(0, checked_separator(args.field_separator), quiet=args.quiet, color=console.on_terminal)
    console.quiet, console.verbose = args.quiet, args.verbose > 0
    page_path = _page_path(args, console) if args.html else None
    sides = _open_sides(args, options, console)
    if args.compute == "cycles":
        from offperf.cli.branch_views import write_cycles_diff

        write_cycles_diff(args, sides, options, table_style, console)
        return 0
    comparison = compare(sides, options)
    findings = Diagnostics(comparison.diagnostics)
    console.watch(findings)
    if args.fail_above is not None:
        comparison.check_can_judge()
    gate = Gate(args.gate or Gate.BOTH)
    regressions = [] if args.fail_above is None else comparison.regressions(args.fail_above, gate)
    try:
        if page_path:
            _write_page(sides, comparison, findings, page_path, console)
        elif args.json or args.markdown:
            from offperf.analysis.diff.growth import Judgement
            from offperf.text.diff.json_document import diff_json
            from offperf.text.diff.markdown import diff_markdown

            judgement = Judgement(args.fail_above, gate, _growths(comparison, args.fail_above))
            warnings = _warnings(sides, findings)
            console.write_text((diff_json if args.json else diff_markdown)(comparison, judgement, warnings))
        else:
            style = DiffStyle(table_style, args.period, args.formula, console.on_terminal and not args.field_separator)
            explains = options.compute is Compute.CHANGE and not (args.quiet or args.field_separator)
            for text in diff_text(comparison, style, _growths(comparison, args.fail_above) if explains else ()):
                console.write_text(text, colored=table_style.color)
        console.end_output()
    except BrokenPipeError:
        # A reader such as head must not turn a failed gate into a pass.
        if not regressions:
            raise
    for regression in regressions[:_NAMED_REGRESSIONS]:
        console.tell(f"regression: {regression_text(regression)}")
    if len(regressions) > _NAMED_REGRESSIONS:
        console.tell(f"regression: {len(regressions) - _NAMED_REGRESSIONS} more rows grew by over {args.fail_above:g}%")
    return EXIT_REGRESSION if regressions else 0


def _growths(comparison: Comparison, fail_above: float | None) -> list["Growth"]:
    from offperf.analysis.diff.growth import explained

    return explained(comparison, fail_above)


def _warnings(sides: list[list[ResolvedProfile]], findings: Diagnostics) -> list[Diagnostic]:
    found = [*findings, *(found for side in sides for profile in side for found in profile.diagnostics)]
    return [one for one in dict.fromkeys(found) if one.warn]


def _page_path(args: argparse.Namespace, console: Console) -> str:
    """Takes the page's name out of the recordings: -o means the order here, and --html may stand before them."""
    from offperf.cli.export_output import check_output
    from offperf.export.formats import FORMATS, STDOUT

    path = next((name for name in args.recordings if name.lower().endswith(FORMATS["html"].suffixes)), STDOUT)
    if path != STDOUT:
        args.recordings.remove(path)
    if len(args.recordings) > 2:
        raise UsageError("--html compares two sides", remedy="Name two recordings, or use --base and --new.")
    check_output(path, FORMATS["html"], args.recordings, console)
    return path


def _write_page(
    sides: list[list[ResolvedProfile]], comparison: Comparison, findings: Diagnostics, path: str, console: Console
) -> None:
    from offperf.analysis.diff.stacks import stacks_of_runs
    from offperf.cli.export_output import export_file
    from offperf.export.formats import FORMATS
    from offperf.html import diff_page

    runs = list(stacks_of_runs(sides, comparison.options, findings))
    with export_file(path, FORMATS["html"], console) as file:
        diff_page.write(comparison, runs, _warnings(sides, findings), file)


def _diff_options(args: argparse.Namespace) -> DiffOptions:
    judges = args.base or args.fail_above is not None or args.json or args.markdown or args.html
    compute, weights = _compute(args.compute or (Compute.CHANGE if judges else Compute.DELTA_ABS))
    if (args.markdown or args.html) and compute is not Compute.CHANGE:
        raise UsageError(
            f"--{'html' if args.html else 'markdown'} shows changes, not -c {compute}", remedy="Leave out -c."
        )
    if (args.json or args.markdown or args.html) and args.formula:
        raise UsageError("--formula is a column of the text table", remedy="Leave out -F.")
    if not (args.children or args.html) and (args.inline or args.max_stack is not None):
        remedy = "Add --children; or, to compare the functions that samples were inlined from, use --sort inline."
        raise UsageError("--inline and --max-stack shape call stacks, which only --children uses", remedy=remedy)
    if args.prefix and not (compute is Compute.CHANGE or args.json or args.fail_above is not None):
        raise UsageError("--prefix finds the sources of changes, which this table lacks", remedy="Add -c change.")
    if args.gate and args.fail_above is None:
        raise UsageError("--gate chooses what --fail-above judges", remedy="Add --fail-above PERCENT.")
    return DiffOptions(
        compute=compute,
        weights=weights,
        order=args.order,
        sort=args.sort,
        query=query(args),
        relative=args.percentage == "relative",
        baseline_only=args.baseline_only,
        children=args.children,
        full_source_path=args.full_source_path,
        verbose=args.verbose > 0,
        tight_columns=bool(args.field_separator),
        judged=args.fail_above is not None or args.json,
        parent=args.parent,
        match=args.match,
        sources=source_options(args),
    )


def _compute(text: str) -> tuple[Compute, tuple[int, int]]:
    name, colon, setting = text.partition(":")
    if name == "cycles":
        name = Compute.DELTA  # Its blocks are listed under the rows of a plain comparison.
    if name not in list(Compute):
        raise unknown_name("computation", name, Compute)
    if name != Compute.WEIGHTED:
        if colon:
            raise UsageError(f"-c {name} takes no setting", remedy=f"Leave out ':{setting}'.")
        return Compute(name), (1, 1)
    match = re.fullmatch(r"([+-]?[0-9]{1,18}), *([+-]?[0-9]{1,18})", setting)
    if not match or not (int(match[1]) and int(match[2])):
        raise UsageError("-c wdiff needs two whole weights other than 0", remedy="Write it as in -c wdiff:1,2.")
    return Compute.WEIGHTED, (int(match[1]), int(match[2]))


def _paths(args: argparse.Namespace) -> list[list[str]]:
    if args.base is None and args.new is None:
        named = args.recordings or [DEFAULT_INPUT]
        if len(named) == 1:
            if not os.path.exists(baseline := f"{DEFAULT_INPUT}.old"):
                remedy = "Name two recordings, as in offperf diff BASELINE RECORDING."
                raise UsageError("the default baseline does not exist", path=baseline, remedy=remedy)
            named = [baseline, *named]
        return [[path] for path in named]
    if args.recordings or not (args.base and args.new):
        remedy = "Write it as in --base A B C --new D E F."
        raise UsageError("--base and --new go together, and name all the recordings", remedy=remedy)
    return [args.base, args.new]


def _open_sides(args: argparse.Namespace, options: DiffOptions, console: Console) -> list[list[ResolvedProfile]]:
    sides = _paths(args)
    runs = [len(side) for side in sides]
    own = options_of_each(symbol_options(args), runs, symfs=args.symfs, kallsyms=args.kallsyms, vmlinux=args.vmlinux)
    requests = list(zip((path for side in sides for path in side), own, strict=True))
    recorded = load_profiles(requests, console.progress, read_once=not options.judges)
    profiles = list(map(query(args).samples_of, recorded))
    for profile in profiles:
        console.watch_profile(profile)
    loaded = iter(profiles)
    return [list(islice(loaded, count)) for count in runs]
