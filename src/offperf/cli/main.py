"""Picks the command, runs it, and turns every failure into a message and an exit status."""

import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from offperf.cli.commands import chosen_command
from offperf.cli.console import Console
from offperf.cli.signals import EXIT_INTERRUPTED, InputVanished, handle_signals, only_exit_is_left
from offperf.cli.streams import reader_has_left
from offperf.cli.tuning import tune_process
from offperf.io.address_space import check_room_to_load
from offperf.io.input_files import vanished_input
from offperf.model.errors import OffperfError, UsageError, is_out_of_memory

COMMANDS = {
    "report": "show where the samples fell, with call graphs",
    "script": "print each sample",
    "annotate": "show the cost of each instruction and source line of a function",
    "diff": "compare recordings, and tell a change from noise",
    "spans": "time what starts and ends: system calls, locks, functions, block I/O, interrupts",
    "trace": "sum up each thread's system calls",
    "lock contention": "show who waited for the kernel's locks",
    "mem report": "show which memory accesses were slow, and where their data came from",
    "c2c report": "find the cache lines that CPUs fight over, as in false sharing",
    "sched latency": "show how long threads waited for a CPU",
    "sched timehist": "print each turn that a thread had on a CPU",
    "view": "open a flame graph, timeline and hot code in a web browser",
    "merge": "sum the recordings of many hosts into one report or export",
    "export": "write a flame graph, or the profile in another tool's format",
    "doctor": "explain missing names and cut stacks, and what to do about them",
    "pack": "put a recording and all the files that it needs into one archive",
    "evlist": "list the recorded events",
    "buildid-list": "list the build ids of the recorded binaries",
    "completion": "print a script that makes a shell complete commands and options",
}
"""Each is a module of this package, with `add_arguments(parser)`, `run(args, console)` and `EXAMPLES`.

A blank or a dash in a name is an underscore in the module's.
"""

EXIT_FAILED = 1
EXIT_USAGE = 2
_MEGABYTES_FOR_NUMPY = 80


def main(argv: Sequence[str]) -> int:
    console = Console()
    try:
        try:
            with console.until_the_end:
                status = _dispatch(list(argv), console)
        finally:
            console.end_output()
        console.print_findings()
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except (Exception, InputVanished) as failure:
        if reader_has_left(failure):
            # Leaving the pager early is no reason to miss a warning; `| head` wants silence.
            if console.on_terminal:
                console.print_findings()
            return 0
        if (error := _explained(failure)) is None:
            raise
        if error is failure:
            console.print_warnings()
        console.tell(f"error: {error}")
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED
    return status


def _explained(failure: BaseException) -> OffperfError | None:
    """None for a fault of offperf's own, which keeps its traceback."""
    # A system call that is given a missing page of a mapped file fails with EFAULT instead of raising SIGBUS.
    if isinstance(failure, InputVanished) or getattr(failure.__cause__ or failure, "errno", None) == errno.EFAULT:
        return vanished_input()
    if isinstance(failure, OffperfError):
        return failure
    if is_out_of_memory(failure):
        remedy = "Narrow the work with --time or --max-stack, raise any ulimit -v, or use a larger machine."
        return OffperfError("out of memory", remedy=remedy)
    if isinstance(failure, ModuleNotFoundError) and (package := str(failure.name).partition(".")[0]) != "offperf":
        cause = f"this needs the Python package {package}, which is not installed"
        return OffperfError(cause, remedy="Install offperf with its dependencies: pip install . in a clone.")
    if isinstance(failure, OSError):
        return OffperfError(str(failure.strerror or failure), path=str(failure.filename or "cannot write the output"))
    return None


def run() -> NoReturn:
    """Runs `main` as the whole of a process."""
    tune_process()
    # Python has no stream for a closed descriptor. Results must then fail to be written, and messages are dropped.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    try:
        handle_signals()
        status = main(sys.argv[1:])
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        status = EXIT_INTERRUPTED
    only_exit_is_left()
    # Leaves the objects to the system, which frees them much sooner than the collector's last pass would.
    gc.freeze()
    sys.exit(status)


def _dispatch(argv: list[str], console: Console) -> int:
    if argv[:1] == ["--no-pager"]:
        console.use_pager = False
        argv = argv[1:]
    name, *arguments = argv or ["--help"]
    if name == "help" and arguments:
        name, arguments = arguments[0], [*arguments[1:2], "--help"]
    if name in ("-h", "--help", "help"):
        console.write_text(_overview())
        return 0
    if name in ("-v", "--version", "version"):
        from importlib.metadata import version

        console.write_text(f"offperf {version('offperf')}\n")
        return 0
    name, arguments = chosen_command(name, arguments, COMMANDS)

    check_room_to_load("numpy", _MEGABYTES_FOR_NUMPY)
    from offperf.cli.parser import HelpRequested, command_module, command_parser
    from offperf.model.parallel import thread_count

    try:
        parser = command_parser(name, COMMANDS[name])
        args = parser.parse(arguments)
    except HelpRequested as request:
        console.write_text(request.text)
        return 0
    if paths := _perfconfig_paths():
        from offperf.cli.perfconfig import configured_defaults

        defaults = configured_defaults(name, paths, parser, args, console)
        console.use_pager &= defaults.pop("use_pager", True)
        parser.set_defaults(**defaults)
        args = parser.parse(arguments)
    thread_count()  # A wrong setting is refused at once, not only when a recording is large enough for threads.
    given = [getattr(args, option, None) or [] for option in ("kallsyms", "vmlinux", "symfs")]
    # diff takes each of these once for every recording.
    named_inputs = [path for value in given for path in (value if isinstance(value, list) else [value])]
    console.protect_inputs(getattr(args, "output", None) or "-", named_inputs)
    return int(command_module(name).run(args, console) or 0)


def _perfconfig_paths() -> list[str]:
    """The files that perf would read, of those that exist."""
    if only := os.environ.get("PERF_CONFIG"):
        return [] if only == os.devnull else [only]
    usual = {"PERF_CONFIG_NOSYSTEM": "/etc/perfconfig", "PERF_CONFIG_NOGLOBAL": os.path.expanduser("~/.perfconfig")}
    wanted = (path for off, path in usual.items() if os.environ.get(off, "").lower() in ("", "0", "false", "no", "off"))
    return list(filter(os.path.exists, wanted))


def _overview() -> str:
    commands = "".join(f"  {name:<17}{summary}\n" for name, summary in COMMANDS.items())
    return (
        "usage: offperf [--no-pager] COMMAND [OPTIONS]\n\n"
        "Analyses Linux perf.data recordings on any machine, with perf's own options.\n\n"
        f"commands:\n{commands}\n"
        "offperf COMMAND --help lists a command's options, with examples.\n"
    )
