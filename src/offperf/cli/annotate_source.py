"""The forms of `offperf annotate` that show only source: `--source-only` and `--diff`."""

import argparse
from typing import Any

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.cli.browser_options import run_browser, wants_browser
from offperf.cli.console import Console
from offperf.cli.input_options import input_path
from offperf.cli.symbol_options import open_profile, symbol_options
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import OffperfError, UsageError
from offperf.resolve.profile import ResolvedProfile
from offperf.text.annotate import AnnotateLayout

_FORMS = ("diff", "source_only", "my_code", "hide_frames", "only_frames")
_OF_BASELINE = ("symfs", "kallsyms", "vmlinux")


def add_source_forms(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "source only", "Each line has the cost of all that is inlined or called at it."
    ).add_argument
    add("--source-only", action="store_true", help="show a function's own lines, and no instructions")
    add("--my-code", action="store_true", help="the same, hiding the kernel, libraries and packages; -v lists them")
    add("--hide-frames", metavar="REGEX", action="append", default=[], help="the same, hiding the matching frames")
    add("--only-frames", metavar="REGEX", action="append", default=[], help="the same, hiding all other frames")
    add("--diff", metavar="BASELINE", action="append", help="the same, before and after (repeatable for several runs)")
    for name in _OF_BASELINE:
        add(f"--base-{name}", metavar="PATH", help=f"the baseline's --{name}, if it differs")


def source_form(args: argparse.Namespace) -> str | None:
    """The option that asks for one, if any does."""
    if not args.diff and (name := next((name for name in _OF_BASELINE if getattr(args, f"base_{name}")), None)):
        raise UsageError(f"--base-{name} is for the recording that --diff names", remedy="Add --diff BASELINE.")
    form = next((f"--{name.replace('_', '-')}" for name in _FORMS if getattr(args, name)), None)
    unusable = {
        "--stdio2": args.stdio2,
        "--print-line": args.print_line,
        "--asm-raw": args.asm_raw,
        "--no-source": not args.source,
        "--disassembler-style": args.disassembler_style != "att",
    }
    if args.diff:
        unusable |= {
            "--tui": args.tui,
            "--show-nr-samples": args.show_nr_samples,
            "--percent-type": args.percent_type != "local-period",
            "--percent-limit": args.percent_limit,
            "--group": args.group,
        }
    if form and (given := [flag for flag, value in unusable.items() if value]):
        raise UsageError(f"{form} cannot be used together with {given[0]}", remedy="Leave one of them out.")
    return form


def run_source_form(
    args: argparse.Namespace, options: AnnotateOptions, layout: AnnotateLayout, console: Console
) -> int:
    transforms = options.query.transforms._replace(
        my_code=args.my_code, hide_frames=tuple(args.hide_frames), only_frames=tuple(args.only_frames)
    )
    options = options._replace(query=options.query._replace(transforms=transforms))
    if args.diff:
        _show_changes(args, options, layout, console)
        return 0
    return _show_source(args, options, layout, console)


def browse_source(
    profile: ResolvedProfile, options: AnnotateOptions, layout: AnnotateLayout, console: Console
) -> int | None:
    """Opens the browser on the first function's source. None if that has nothing to read but instructions."""
    from offperf.analysis.annotate.annotated_source import annotated_source
    from offperf.tui.app import source_browser
    from offperf.tui.functions import Functions, is_worth_opening

    functions = Functions(profile, options)
    views = annotated_source(profile, options) if options.symbol else functions.costliest(options)
    try:
        first = next(views, None)
    except OffperfError:
        # Annotating the instructions finds more, such as a function without samples, or says what is wrong.
        return None
    if first is None or not is_worth_opening(first):
        return None
    return run_browser(source_browser(functions, first, views, layout), console)


def _show_source(args: argparse.Namespace, options: AnnotateOptions, layout: AnnotateLayout, console: Console) -> int:
    from offperf.analysis.annotate.annotated_source import annotated_source
    from offperf.text.source_listing import SourceListing

    browses = wants_browser(args, console, {"--stdio-color": args.stdio_color != "auto"})
    profile = open_profile(args, console, options.query)
    views = annotated_source(profile, options)
    for view in views:
        if browses:
            from offperf.tui.app import source_browser
            from offperf.tui.functions import Functions

            return run_browser(source_browser(Functions(profile, options), view, views, layout), console)
        console.write_text(SourceListing(view, layout).text(), colored=layout.color)
    return 0


def _show_changes(args: argparse.Namespace, options: AnnotateOptions, layout: AnnotateLayout, console: Console) -> None:
    from offperf.analysis.diff.compare import compare
    from offperf.analysis.diff.loading import load_profiles
    from offperf.analysis.diff.named_changes import named_changes
    from offperf.analysis.diff.options import DiffOptions
    from offperf.text.diff.function_lines import ChangeListing

    files = symbol_options(args)
    own: dict[str, Any] = {
        name: path or None for name in _OF_BASELINE if (path := getattr(args, f"base_{name}")) is not None
    }
    requests = [*((path, files._replace(**own)) for path in args.diff), (input_path(args), files)]
    *before, after = profiles = list(map(options.query.samples_of, load_profiles(requests, console.progress)))
    for profile in profiles:
        console.watch_profile(profile)
    # With a name, the binaries only choose among the functions that have it.
    query = options.query.filtered(dsos=()) if options.symbol else options.query
    comparison = compare([before, [after]], DiffOptions(query=query, sources=options))
    console.watch(Diagnostics(comparison.diagnostics))
    is_empty = True
    for table, change in named_changes(comparison, options.symbol, options.query.filters.dsos):
        listing, is_empty = ChangeListing(table, change, layout, in_units=console.on_terminal), False
        console.write_text(listing.text(), colored=layout.color)
    if is_empty:
        console.tell("no function changed beyond noise; name one to see it")
    comparison.runs.report_missing_sources()
