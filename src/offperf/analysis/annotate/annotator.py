"""Puts the cost of the samples beside each instruction and line."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.binaries import named_binaries, unknown_binary_hint
from offperf.analysis.annotate.code import FunctionCode
from offperf.analysis.annotate.costs import LocationHits, count_hits, event_columns, rows_of_functions
from offperf.analysis.annotate.instruction_table import Origin
from offperf.analysis.annotate.listing import listed_instructions, listed_lines, origins_of
from offperf.analysis.annotate.names import bare_name
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.result import Annotation, Cost
from offperf.analysis.annotate.selection import Selection, named_functions, unnamed_code_hints
from offperf.analysis.annotate.sources import Sources
from offperf.analysis.annotate.targets import Describer
from offperf.model.columns import I32, U64_MASK, distinct_values, group_rows, starts_of
from offperf.model.errors import OffperfError, SymbolFileError
from offperf.model.scheduling import NO_STACK
from offperf.objfile.code_references import GotSlots
from offperf.perfdata.attr import SampleField
from offperf.query.filters import Filters
from offperf.resolve.profile import ResolvedProfile

_FUNCTIONS_PER_LOOKUP = 64
"""A DWARF look-up walks whole units, so functions share one; not all do, so that output starts early."""


class _Task(NamedTuple):
    function: int
    events: tuple[int, ...]
    hits: LocationHits
    cost: Cost
    selected_cost: Cost
    recording_cost: Cost


def annotate(profile: ResolvedProfile, options: AnnotateOptions) -> Iterator[Annotation]:
    """The chosen functions, event by event and the costliest first. Raises OffperfError if there are none."""
    add_branches = branch_adder(profile, options)
    hits = count_hits(profile, options.query)
    for name in options.query.filters.dsos:
        if not named_binaries(profile, (name,)):
            cause, path = f"no binary is named '{name}'", profile.recording.path
            if not named_binaries(profile, options.query.filters.dsos):
                raise OffperfError(cause, path=path, remedy=unknown_binary_hint(profile, name))
            profile.diagnostics.add("unknown-binary", cause, path=path, remedy=unknown_binary_hint(profile, name))
    if options.symbol is None:
        selection = Selection(list(rows_of_functions(profile, hits)), hits)
    else:
        selection = named_functions(profile, hits, options.symbol, options.query.filters)
    return map(add_branches, _annotations(profile, selection, options))


def branch_adder(profile: ResolvedProfile, options: AnnotateOptions) -> Callable[[Annotation], Annotation]:
    """Reads any recorded branches, in a pass of its own. What it returns fills in `Annotation.branches`."""
    if not profile.recording.has(SampleField.BRANCH_STACK):
        return lambda annotation: annotation
    from offperf.analysis.annotate.branches import FunctionBranches

    return FunctionBranches(profile, options.query).added_to


def annotate_functions(
    profile: ResolvedProfile, functions: list[int], options: AnnotateOptions, hits: LocationHits | None = None
) -> Iterator[Annotation]:
    """Annotates functions that are given by their ids in `profile.symbols.functions`."""
    hits = count_hits(profile, options.query) if hits is None else hits
    own = hits.take(np.isin(profile.symbols.function_of(hits.location), functions))
    return _annotations(profile, Selection(functions, own), options)


def _annotations(profile: ResolvedProfile, selection: Selection, options: AnnotateOptions) -> Iterator[Annotation]:
    functions, hits, inlined = selection
    tasks = _tasks(profile, hits, functions, options)
    if not tasks:
        raise _nothing_to_annotate(profile, hits, functions, options)
    sources = Sources(profile, options)
    time_ns = _shown_time_ns(profile, options.query.filters)
    slots_of = cache(GotSlots)
    failures: list[SymbolFileError] = []
    for first in range(0, len(tasks), _FUNCTIONS_PER_LOOKUP):
        profile.progress("Disassembling", first, len(tasks))
        batch = []
        for task in tasks[first : first + _FUNCTIONS_PER_LOOKUP]:
            function = profile.symbols.functions[task.function]
            try:
                batch.append((task, FunctionCode(profile, function, time_ns, intel=options.intel)))
            except SymbolFileError as error:
                failures.append(error)
        origins = _origins(profile, [code for _, code in batch], options) if options.lines or inlined else {}
        for task, code in batch:
            describer = Describer(
                code, slots_of(code.image.runtime_elf) if code.image.runtime_elf else None, task.hits.location
            )
            places = origins.get(code) or (np.zeros(len(code.instructions), np.int32), [Origin()])
            yield _annotation(task, code, describer, *places, inlined, sources if options.source else None)
    sources.report_missing()
    if len(failures) == len(tasks) and not options.skip_missing:
        cause = f"{profile.symbols.functions[tasks[0].function].name} cannot be annotated: {failures[0].cause}"
        raise SymbolFileError(cause, path=failures[0].path, remedy=failures[0].remedy)
    for failure in failures:
        message, warn = f"not annotated: {failure.cause}", not options.skip_missing
        profile.diagnostics.add("code-missing", message, path=failure.path, remedy=failure.remedy, warn=warn)


def _tasks(profile: ResolvedProfile, hits: LocationHits, functions: list[int], options: AnnotateOptions) -> list[_Task]:
    rows_of, no_rows = rows_of_functions(profile, hits), np.empty(0, np.int64)
    functions = [function for function in functions if profile.symbols.functions[function].name != NO_STACK]
    tasks = []
    for number, events in enumerate(event_columns(profile, options.group)):
        totals = hits.total(events), _recording_cost(profile, events)
        found = []
        for function in functions:
            own = hits.take(rows_of.get(function, no_rows))
            cost = own.total(events)
            # A function that was asked for by name is shown once even if it has no samples at all.
            is_shown = any(cost.samples) or (number == 0 and not rows_of)
            if is_shown and 100 * cost.period[0] >= options.percent_limit * totals[0].period[0]:
                found.append(_Task(function, events, own, cost, *totals))
        tasks += sorted(found, key=lambda task: task.cost.period, reverse=True)
    return tasks


def _recording_cost(profile: ResolvedProfile, events: tuple[int, ...]) -> Cost:
    tally, chosen = profile.tally, list(events)
    return Cost(tuple(tally.samples_of_event[chosen].tolist()), tuple(tally.period_of_event[chosen].tolist()))


def _nothing_to_annotate(
    profile: ResolvedProfile, hits: LocationHits, functions: list[int], options: AnnotateOptions
) -> OffperfError:
    path = profile.recording.path
    if functions:
        return OffperfError(
            f"no function reaches {options.percent_limit:g}%", path=path, remedy="Lower --percent-limit."
        )
    if len(hits.location):
        hints = unnamed_code_hints(profile, hits)
        return OffperfError("no sample lies in a known function", path=path, remedy=hints)
    if not profile.tally.total:
        return OffperfError("it has no samples", path=path, remedy="Record for longer, or at a higher rate.")
    remedy = "offperf report -s comm,dso shows the threads and binaries that have samples."
    return OffperfError("no sample passes the filters", path=path, remedy=remedy)


def _shown_time_ns(profile: ResolvedProfile, filters: Filters) -> int:
    """The start of the time range or, when only its end is given, that end."""
    if not filters.time.strip():
        return 0
    from offperf.query.time_ranges import time_ranges

    first_ns, last_ns = min(time_ranges(profile, filters.time, relative=filters.time_is_relative))
    return first_ns or (0 if last_ns == U64_MASK else last_ns)


def _origins(
    profile: ResolvedProfile, codes: list[FunctionCode], options: AnnotateOptions
) -> dict[FunctionCode, tuple[I32, list[Origin]]]:
    origins = {}
    for binary in dict.fromkeys(code.compiled_in[0] for code in codes):
        own, image = [code for code in codes if code.compiled_in[0] == binary], profile.symbols.image(binary)
        addresses = [code.instructions.addresses - np.uint64(code.compiled_in[1]) for code in own]
        stacks = image.source_stacks(np.concatenate(addresses), inline=True, lines=True)
        ids, distinct = origins_of(stacks, demangled=image.demangles)
        for code, own_ids in zip(own, np.split(ids, starts_of([*map(len, addresses)])[1:-1]), strict=True):
            origins[code] = own_ids, distinct
        if not stacks.line.any():
            profile.diagnostics.add(
                "no-line-information",
                "no source is shown, because no line information was found for its code",
                path=profile.symbols.binary_path(binary),
                remedy="Pass the vmlinux of its debug package with --vmlinux."
                if binary == profile.symbols.kernel_binary
                else "Supply its debug file, or build it with -g.",
                warn=bool(options.symbol or options.query.filters.dsos),
            )
    return origins


def _annotation(
    task: _Task,
    code: FunctionCode,
    describer: Describer,
    origin: I32,
    origins: list[Origin],
    inlined: frozenset[str],
    sources: Sources | None,
) -> Annotation:
    profile, function = code.profile, code.function
    used = group_rows(origin)
    origins = [origins[number] for number in origin[used.first_row].tolist()]
    instructions = listed_instructions(code, describer, used.of_row, origins, task.hits, task.events)
    last = instructions.code[-1]
    is_shown = [not inlined or any(call.function in inlined for call in place.inlined) for place in origins]
    if inlined:
        instructions = instructions.take(
            np.flatnonzero(np.array(is_shown)[instructions.origin] | (instructions.cost > 0))
        )

    places, line_of = distinct_values(
        place[:2] if shown else (None, 0) for place, shown in zip(origins, is_shown, strict=True)
    )
    rows = instructions.code.rows_at(profile.symbols.elf_vaddr_of(task.hits.location))
    line_costs = zip(places, task.hits.by_id(line_of[instructions.origin[rows]], len(places), task.events), strict=True)
    lines = listed_lines(code, origins, {(file, line): cost for (file, line), cost in line_costs if file}, sources)
    events = [profile.recording.events[event] for event in task.events]
    is_one_group = len(events) > 1 and len({event.leader for event in events}) == 1
    return Annotation(
        symbol=function.name,
        binary=profile.symbols.binary_path(function.binary),
        code_path=code.path,
        section=code.section,
        start=function.start,
        end=last.address + len(last.code),
        events=tuple(event.name for event in events),
        group_name=events[0].group_title if is_one_group else "",
        cost=task.cost,
        selected_cost=task.selected_cost,
        recording_cost=task.recording_cost,
        instructions=instructions,
        lines=lines,
        missing_sources=tuple(dict.fromkeys(file for file, _ in lines if sources and sources.is_missing(file))),
        inlined_function=bare_name(min(inlined)) if inlined else "",
        frequency_hz=events[0].attr.sample_period if events[0].attr.flag("freq") else 0,
    )
