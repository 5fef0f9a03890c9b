"""The options that say where a recording's symbols are."""

import argparse

from offperf.cli.console import Console
from offperf.cli.input_options import input_path
from offperf.query.query import Query
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.load import load_profile


def add_symbol_options(parser: argparse.ArgumentParser, *, repeated: str | None = None) -> None:
    """`repeated` explains what several --symfs, --kallsyms or --vmlinux mean, and makes their values lists."""
    group = parser.add_argument_group("symbols", repeated)
    action = "append" if repeated else "store"
    group.add_argument(
        "--symfs",
        action=action,
        metavar="DIR",
        help="a directory or tar archive with the recording machine's files; DIR,flat if it holds base names only",
    )
    group.add_argument(
        "--symbols-dir",
        metavar="DIR",
        action="append",
        default=[],
        help="a directory or tar archive in which to match files by build id, whatever their names (repeatable)",
    )
    group.add_argument("--buildid-dir", metavar="DIR", help="perf's build-id cache (default: .debug in --symfs or ~)")
    group.add_argument(
        "--kallsyms", action=action, metavar="FILE", help="a copy of the recording machine's /proc/kallsyms"
    )
    # In perf lock, -k is the sort key.
    vmlinux = ["--vmlinux"] if "-k" in parser._option_string_actions else ["-k", "--vmlinux"]
    group.add_argument(*vmlinux, action=action, metavar="FILE", help="the recorded kernel's ELF image")
    group.add_argument("--ignore-vmlinux", action="store_true", help="do not search for a vmlinux")
    group.add_argument(
        "--jit-map",
        metavar="PID=FILE",
        type=_pid_and_file,
        action="append",
        default=[],
        help="the JIT map or jitdump file of a process (repeatable)",
    )
    group.add_argument(
        "--debuginfod",
        metavar="URLS",
        help="download missing files from these servers; '' for none (default: $DEBUGINFOD_URLS)",
    )
    group.add_argument(
        "--group-stripped", action="store_true", help="name code without symbols after its .eh_frame function"
    )
    negatable = argparse.BooleanOptionalAction
    group.add_argument("--repair-stacks", action="store_true", help="always on: stacks are unwound in full")
    group.add_argument("--demangle", action=negatable, default=True, help="demangle function names (default)")
    group.add_argument("--demangle-kernel", action=negatable, default=False, help="demangle kernel names too")


def symbol_options(args: argparse.Namespace) -> SymbolOptions:
    return SymbolOptions(
        symfs=args.symfs,
        kallsyms=args.kallsyms,
        vmlinux=args.vmlinux,
        ignore_vmlinux=args.ignore_vmlinux,
        demangle=args.demangle,
        demangle_kernel=args.demangle_kernel,
        buildid_dir=args.buildid_dir,
        own_cache=getattr(args, "own_cache", None),
        symbols_dirs=tuple(args.symbols_dir),
        jit_maps=tuple(args.jit_map),
        debuginfod_urls=None if args.debuginfod is None else tuple(args.debuginfod.split()),
        group_stripped=args.group_stripped,
    )


def _pid_and_file(text: str) -> tuple[int, str]:
    pid, _, path = text.partition("=")
    if not pid.isdecimal() or not path:
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form PID=FILE, such as 4000=perf-1.map")
    return int(pid), path


def open_profile(
    args: argparse.Namespace,
    console: Console,
    query: Query | None = None,
    *,
    by_time: bool = True,
    read_once: bool = True,
) -> ResolvedProfile:
    """Loads the recording that the options name, with the samples that `query` is about.

    The console prints its findings when the command ends. With `read_once`, the command makes a single pass over the
    samples, and a pipe need not be kept.
    """
    profile = load_profile(
        input_path(args), symbol_options(args), console.progress, by_time=by_time, read_once=read_once
    )
    profile = query.samples_of(profile) if query else profile
    console.watch_profile(profile)
    return profile
