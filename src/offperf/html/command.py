"""The start of the command line that prints what a page shows: the part that its reader cannot change."""

import shlex
from typing import TYPE_CHECKING

from offperf.analysis.diff.options import DEFAULT_SORT
from offperf.analysis.doctor.commands import Commands
from offperf.perfdata.attr import SampleField
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile

if TYPE_CHECKING:
    from offperf.analysis.diff.result import Comparison


def fixed_options(query: Query) -> list[str]:
    """All but the event, the threads' ids, the time, inlining and the transforms that change stacks."""
    filters, words = query.filters, []
    lists = {
        "comms": filters.comms,
        "pid": filters.pids,
        "cpu": filters.cpus,
        "dsos": filters.dsos,
        "symbols": filters.symbols,
    }
    values = {name: ",".join(map(str, listed)) or None for name, listed in lists.items()}
    for name, value in (
        values | {"max-stack": query.max_stack, "weight": query.weight, "path-of": query.source.path_of}
    ).items():
        words += [] if value is None else [f"--{name}={value}"]
    words += [f"--focus={pattern}" for pattern in query.transforms.focus]
    return words + [f"--without={pattern}" for pattern in query.transforms.without]


def report_command(profile: ResolvedProfile, query: Query) -> str:
    """The report whose rows are functions, with the recording, its symbols and the fixed options."""
    of_samples = ["--no-branch-stack"] if profile.recording.has(SampleField.BRANCH_STACK) else []
    flags = [*_naming_flags(profile), *of_samples, "-s", "dso,symbol", *fixed_options(query)]
    return Commands(profile).offperf("report", *flags)


def diff_command(comparison: "Comparison") -> str:
    """The table of changes, for two sides."""
    options, (before, after) = comparison.options, comparison.paths
    profiles, words = comparison.runs.profiles, ["offperf", "diff", "-c", "change"]
    for name in ("symfs", "kallsyms", "vmlinux"):
        paths = [getattr(profile.symbols.options, name) or "" for profile in profiles]
        words += [f"--{name}={path}" for path in (paths if len(set(paths)) > 1 else filter(None, paths[:1]))]
    symbols = profiles[0].symbols.options
    words += [f"--symbols-dir={path}" for path in symbols.symbols_dirs]
    words += [f"--jit-map={pid}={path}" for pid, path in symbols.jit_maps]
    values = {"buildid-dir": symbols.buildid_dir, "time": options.query.filters.time, "parent": options.parent}
    values |= {"sort": None if options.sort == DEFAULT_SORT else options.sort}
    words += [f"--{name}={value}" for name, value in values.items() if value]
    flags = {"--children": options.children, "--no-match": not options.match, "--percentage=relative": options.relative}
    words += [*(flag for flag, is_given in flags.items() if is_given), *_naming_flags(profiles[0])]
    words += fixed_options(options.query if options.children else options.query._replace(max_stack=None))
    return shlex.join([*words, *([*before, *after] if len(profiles) == 2 else ["--base", *before, "--new", *after])])


def _naming_flags(profile: ResolvedProfile) -> list[str]:
    symbols = profile.symbols.options
    flags = {
        "--no-demangle": not symbols.demangle,
        "--demangle-kernel": symbols.demangle_kernel,
        "--group-stripped": symbols.group_stripped,
        "--ignore-vmlinux": symbols.ignore_vmlinux,
    }
    return [flag for flag, is_given in flags.items() if is_given]
