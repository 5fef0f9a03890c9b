"""The options that say which recording to read and where its symbols are."""

import argparse

from offperf.cli.console import Console
from offperf.resolve.load import load_profile
from offperf.resolve.options import SymbolOptions
from offperf.resolve.profile import ResolvedProfile

DEFAULT_INPUT = "perf.data"


def add_input_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-i", "--input", metavar="FILE", help="the recording, or - for stdin (default: perf.data)")


def input_path(args: argparse.Namespace) -> str:
    """As in perf, a pipe on stdin comes before perf.data."""
    import os
    import stat

    if args.input:
        return str(args.input)
    try:
        piped = stat.S_ISFIFO(os.fstat(0).st_mode)
    except OSError:
        piped = False
    return "-" if piped and _stdin_has_data() else DEFAULT_INPUT


def _stdin_has_data() -> bool:
    """CI systems and ssh leave an empty pipe on stdin, which perf would take for the recording."""
    import os
    import select
    import sys

    if not os.path.exists(DEFAULT_INPUT) or os.name != "posix":
        return True
    # The writer may be a perf record that is still starting.
    return bool(select.select([0], [], [], 2)[0]) and bool(sys.stdin.buffer.peek(1))  # type: ignore[union-attr]


def add_symbol_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("symbols")
    group.add_argument("--symfs", metavar="DIR", help="look for files under this copy of the recording machine's root")
    group.add_argument("--kallsyms", metavar="FILE", help="a copy of the recording machine's /proc/kallsyms")
    group.add_argument("-k", "--vmlinux", metavar="FILE", help="the recorded kernel's ELF image")
    group.add_argument("--ignore-vmlinux", action="store_true", help="do not search for a vmlinux")
    negatable = argparse.BooleanOptionalAction
    group.add_argument("--demangle", action=negatable, default=True, help="demangle C++ and Rust names (default)")
    group.add_argument("--demangle-kernel", action=negatable, default=False, help="demangle kernel names too")


def symbol_options(args: argparse.Namespace) -> SymbolOptions:
    return SymbolOptions(
        symfs=args.symfs,
        kallsyms=args.kallsyms,
        vmlinux=args.vmlinux,
        ignore_vmlinux=args.ignore_vmlinux,
        demangle=args.demangle,
        demangle_kernel=args.demangle_kernel,
    )


def open_profile(args: argparse.Namespace, console: Console, *, by_time: bool = True) -> ResolvedProfile:
    """Loads the recording that the options name. The console prints its findings when the command ends."""
    profile = load_profile(input_path(args), symbol_options(args), console.progress, by_time=by_time)
    console.watch_profile(profile)
    return profile
