"""Chooses the functions whose source `annotate --source-only` shows."""

from collections.abc import Iterator, Sequence

from offperf.analysis.annotate.binaries import named_binaries
from offperf.analysis.annotate.costs import event_columns
from offperf.analysis.annotate.names import bare_name, matching_names
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.source_view import FunctionKey, SourceView, SourceViews, binary_name
from offperf.analysis.function_names import whole_function
from offperf.model.errors import OffperfError, UsageError
from offperf.query.events import events_named
from offperf.resolve.profile import ResolvedProfile

_LISTED = 10
_HOW_TO_GET_LINES = "Build with -g, or supply the debug files. For JIT code, have the runtime write a jitdump file."


def annotated_source(profile: ResolvedProfile, options: AnnotateOptions) -> Iterator[SourceView]:
    """The source views to show, event by event.

    Without a name, they are of the functions that have lines and cost of their own, the costliest first.
    """
    dsos, wanted = options.query.filters.dsos, set(events_named(profile.recording.events, options.query.event))
    # The binaries choose functions here. As a filter they would take away what those call in other binaries.
    views = SourceViews(profile, options._replace(query=options.query.filtered(dsos=())))
    known = views.functions()
    if not known:
        remedy = "offperf report -s comm,dso,symbol shows what has samples, and offperf doctor why names are missing."
        raise OffperfError(
            "no sample that passes the filters lies in a known function", path=profile.recording.path, remedy=remedy
        )
    _check_is_not_hidden(profile, options, known)
    named = chosen_functions(profile, known, options.symbol, dsos)
    is_empty = True
    for events in filter(wanted.intersection, event_columns(profile, options.group)):
        shares = views.own_shares(events)
        for function in sorted(named, key=lambda function: -shares.get(function, 0)):
            if options.symbol or 100 * shares.get(function, -1) >= options.percent_limit:
                view = views.view(function, events)
                if any(view.total.samples) and (view.file or options.symbol):
                    is_empty = False
                    _check_has_lines(profile, view)
                    yield view
    if views.sources:
        views.sources.report_missing()
    if is_empty:
        reaches = f" reaches {options.percent_limit:g}% and" if options.percent_limit else ""
        remedy = "Lower --percent-limit." if reaches else _HOW_TO_GET_LINES
        raise OffperfError(f"no function{reaches} has source lines", path=profile.recording.path, remedy=remedy)


def _check_is_not_hidden(profile: ResolvedProfile, options: AnnotateOptions, known: Sequence[FunctionKey]) -> None:
    """A function that has samples must not be said to have none."""
    transforms, typed = options.query.transforms, whole_function(options.symbol or "")
    if not (typed and transforms.has_patterns) or matching_names(typed, (function.name for function in known)):
        return
    unhidden = transforms._replace(my_code=False, hide_frames=(), only_frames=())
    query = options.query.filtered(dsos=())._replace(transforms=unhidden)
    if matching_names(typed, (key.name for key in SourceViews(profile, options._replace(query=query)).functions())):
        raise OffperfError(
            f"'{options.symbol}' has samples, but its frames are hidden",
            path=profile.recording.path,
            remedy="Use --source-only, without --my-code, --hide-frames and --only-frames.",
        )


def _check_has_lines(profile: ResolvedProfile, view: SourceView) -> None:
    if not view.file:
        message = f"no line information was found for {view.function.name}"
        profile.diagnostics.add("no-line-information", message, path=view.function.binary, remedy=_HOW_TO_GET_LINES)


def chosen_functions(
    profile: ResolvedProfile, known: Sequence[FunctionKey], typed: str | None, dsos: tuple[str, ...]
) -> list[FunctionKey]:
    """Those of `known` that are in the binaries and have the name. A template's instances are all chosen."""
    if dsos:
        binaries = {binary_name(profile, binary) for binary in named_binaries(profile, dsos)}
        known = [function for function in known if function.binary in binaries]
    if typed is None and known:
        return list(known)
    every = [function.name for function in known]
    names = matching_names(whole_function(typed or ""), every)
    found = [function for function in known if function.name in names]
    if not found:
        place = f" in {', '.join(dsos)}" if dsos else ""
        similar = [function for function in known if (typed or "").lower() in function.name.lower()]
        title = "Similar functions" if similar else "The functions with the most samples"
        raise OffperfError(
            f"no function{f' named {typed!r}' if typed else ''} has samples{place}",
            path=profile.recording.path,
            remedy=[f"{title}:", *_listing(similar or known)] if known else "offperf report -s dso lists the binaries.",
        )
    if len({bare_name(name) for name in names}) > 1:
        raise UsageError(
            f"'{typed}' fits {len(found)} functions", remedy=["Name one of them in full:", *_listing(found)]
        )
    return found


def _listing(functions: Sequence[FunctionKey]) -> list[str]:
    import shlex

    lines = [f"  {shlex.quote(name)}  ({binary})" for binary, name in functions[:_LISTED]]
    return [*lines, f"  and {len(functions) - _LISTED} more"] if len(functions) > _LISTED else lines
