"""From `--sort` and `--fields` to the keys of a report and the order of its columns."""

import re
from collections.abc import Iterator, Mapping

from offperf.analysis.report.figures import FIGURES, Figure, Form
from offperf.analysis.report.keys import COMMON_KEYS, SORT_KEYS
from offperf.analysis.report.keys.code import FUNCTION
from offperf.analysis.report.keys.key import SortKey
from offperf.analysis.report.keys.scheduling import WAIT_KEYS
from offperf.analysis.report.options import Latency, Mode, ReportOptions
from offperf.analysis.report.table import Layout
from offperf.model.errors import UsageError, unknown_name
from offperf.model.scheduling import TIME_EVENTS
from offperf.perfdata.attr import EventType
from offperf.resolve.profile import ResolvedProfile

DEFAULT_SORT = {
    Mode.SAMPLES: "comm,dso,symbol",
    Mode.BRANCHES: "comm,dso_from,symbol_from,symbol_to,cycles",
    Mode.MEMORY: "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,"
    "local_p_stage_cyc",
}

_MODE_FLAGS = {Mode.BRANCHES: "--branch-stack", Mode.MEMORY: "--mem-mode"}

# A shortened name means the first that starts with it, so the order matters.
_SORT_NAMES: Mapping[str, Figure | SortKey] = {**COMMON_KEYS, **FIGURES, **SORT_KEYS}
_FIELD_NAMES: Mapping[str, Figure | SortKey] = {**FIGURES, **SORT_KEYS, **FIGURES}


def plan_layout(
    profile: ResolvedProfile, options: ReportOptions, *, children: bool
) -> tuple[Layout, dict[str, SortKey]]:
    """The layout, and the keys that it names."""
    keys: dict[str, SortKey] = {}

    def resolve(name: str, names: Mapping[str, Figure | SortKey]) -> list[Figure | str]:
        found = _look_up(profile, options, name, names)
        keys.update((key.name, key) for key in found if isinstance(key, SortKey))
        return [column if isinstance(column, Figure) else column.name for column in found]

    strict = options.fields is not None and not options.fields.startswith("+")
    if options.hierarchy and options.fields is not None:
        raise UsageError("--hierarchy and --fields cannot be used together", remedy="Name the levels with --sort.")
    sort = _sort_order(profile, options, strict=strict)
    sorted_by: list[Figure | str] = []
    shown: list[Figure | str] = []
    if not strict:
        leading = _leading_figures(options, sort, children=children)
        durations = ["duration_children"] * children + ["duration"] if options.query.event in TIME_EVENTS else []
        sorted_by += [FIGURES[name] for name in leading if name not in sort]
        shown += [FIGURES[name] for name in (*leading, *durations, *options.figures)]
    levels: list[list[str]] = []
    for names in _levels(sort + ",parent" * (options.parent is not None or options.exclude_other)):
        level = [column for name in names for column in resolve(name, _SORT_NAMES) if column not in sorted_by]
        sorted_by += level
        levels += filter(None, [[column for column in level if isinstance(column, str)]])
    for name in re.findall(r"[^, ]+", (options.fields or "").removeprefix("+")):
        shown += resolve(name, _FIELD_NAMES)
    if not shown and not sorted_by:
        raise UsageError("--fields names no column", remedy="Give some, as in --fields overhead,symbol.")
    shown, sorted_by = list(dict.fromkeys(shown + sorted_by)), list(dict.fromkeys(sorted_by + shown))
    if children and not strict:
        for name, header in (("overhead", "Self"), ("duration", "Self Time")):
            if FIGURES[name] in shown:
                shown[shown.index(FIGURES[name])] = FIGURES[name]._replace(header=header)
    return Layout(shown, sorted_by, levels, sort), keys


def _leading_figures(options: ReportOptions, sort: str, *, children: bool) -> list[str]:
    kinds = {
        Latency.HIDDEN: ["overhead"],
        Latency.SECOND: ["overhead", "latency"],
        Latency.FIRST: ["latency", "overhead"],
    }[options.latency]
    named = re.findall(r"\w+", sort)
    if options.latency is not Latency.FIRST and "latency" in named and "overhead" not in named:
        kinds = ["latency"]
    return [f"{kind}_children" for kind in kinds if children] + kinds


def _sort_order(profile: ResolvedProfile, options: ReportOptions, *, strict: bool) -> str:
    default = DEFAULT_SORT[options.mode or Mode.SAMPLES]
    if options.default_sort and options.mode in (None, Mode.SAMPLES):
        default = options.default_sort
    if options.mode is Mode.SAMPLES and all(
        event.attr.type == EventType.TRACEPOINT for event in profile.recording.events
    ):
        default = "trace_fields" if options.raw_trace else "trace"
    if options.sort is None:
        return "" if strict else default
    return spelled_out(options.sort, default)


def is_sort_name(name: str) -> bool:
    """Whether it names, or begins the name of, a key or figure that every recording has."""
    return any(known.startswith(name.lower()) for known in (*COMMON_KEYS, *FIGURES))


def spelled_out(sort: str, default: str) -> str:
    """A leading + adds to the default."""
    return f"{default},{sort[1:]}" if sort.startswith("+") else sort


def _levels(sort: str) -> Iterator[list[str]]:
    """Keys in braces share a level of the hierarchy."""
    for braced, single in re.findall(r"\{([^}]*)\}?|([^{}, ]+)", sort):
        yield [single] if single else re.findall(r"[^{, ]+", braced)


def _look_up(
    profile: ResolvedProfile, options: ReportOptions, name: str, names: Mapping[str, Figure | SortKey]
) -> list[Figure | SortKey]:
    found = next((column for full, column in names.items() if full.startswith(name.lower())), None)
    if isinstance(found, SortKey) and found.mode not in (None, options.mode):
        raise UsageError(f"the key '{found.name}' needs {_MODE_FLAGS[found.mode or Mode.BRANCHES]}")
    if isinstance(found, SortKey) and profile.recording.features.arch.startswith("ppc"):
        found = found._replace(header=found.header.replace("Retire Latency", "Pipeline Stage Cycle"))
    is_for_waits = found in WAIT_KEYS or (isinstance(found, Figure) and found.form is Form.DURATION)
    lacks_waits = is_for_waits and options.query.event not in TIME_EVENTS
    if found is not None and found is not FUNCTION and not lacks_waits:
        return [found]
    from offperf.analysis.report.keys.tracepoint import field_keys, field_names

    # Timers and work queues have a field called function, idle CPUs one called state, and perf sorts by those.
    if found is not None and name not in field_names(profile):
        if lacks_waits:
            remedy = "Add --event off-cpu, wall or critical-path."
            raise UsageError(f"'{found.name}' describes time that is derived from context switches", remedy=remedy)
        return [found]
    if fields := field_keys(profile, name, raw=options.raw_trace):
        return [*fields]
    if name in _ABSENT_KEYS:
        raise UsageError(f"offperf does not have perf's key '{name}'", remedy=_ABSENT_KEYS[name])
    raise unknown_name("sort key", name, [*names, *field_names(profile)])


_ABSENT_KEYS = dict.fromkeys(("type", "typeoff", "typecln"), "Data types are not profiled; try symbol_daddr.")
