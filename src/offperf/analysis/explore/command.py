"""The options that a view's user cannot change, as they are written on a command line."""

from offperf.analysis.doctor.commands import Commands
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile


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
    symbols = profile.symbols.options
    flags = {
        "--no-demangle": not symbols.demangle,
        "--demangle-kernel": symbols.demangle_kernel,
        "--group-stripped": symbols.group_stripped,
        "--ignore-vmlinux": symbols.ignore_vmlinux,
    }
    given = [flag for flag, is_given in flags.items() if is_given]
    return Commands(profile).offperf("report", *given, "-s", "dso,symbol", *fixed_options(query))
