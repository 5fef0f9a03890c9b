"""Picks the command, runs it, and turns every failure into a message and an exit status."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from offperf.cli.console import Console
from offperf.model.errors import OffperfError, UsageError, unknown_name

COMMANDS = {
    "report": "show where the samples fell, with call graphs",
    "script": "print each sample",
    "annotate": "show the cost of each instruction and source line of a function",
    "diff": "compare recordings, and tell a change from noise",
    "view": "open a flame graph, timeline and hot code in a web browser",
    "merge": "sum the recordings of many hosts into one report or export",
    "export": "write a flame graph, or the profile in another tool's format",
    "doctor": "explain missing names and cut stacks, and what to do about them",
    "pack": "put a recording and all the files that it needs into one archive",
    "evlist": "list the recorded events",
    "buildid-list": "list the build ids of the recorded binaries",
    "completion": "print a script that makes a shell complete commands and options",
}
"""Each is a module of this package, with `add_arguments(parser)`, `run(args, console)` and `EXAMPLES`."""

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130

_RECORDING_COMMANDS = ("record", "stat", "top", "trace", "probe", "inject", "list", "mem", "c2c", "sched", "lock")


def main(argv: Sequence[str]) -> int:
    console = Console()
    try:
        try:
            status = _dispatch(list(argv), console)
        finally:
            console.end_output()
        console.print_findings()
    except BrokenPipeError:
        # Leaving the pager early is no reason to miss a warning; `| head` wants silence.
        if console.on_terminal:
            console.print_findings()
        return 0
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except OffperfError as error:
        console.print_warnings()
        console.tell(f"error: {error}")
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED
    except MemoryError:
        console.tell("error: out of memory\nNarrow the work with --time or --max-stack, or use a larger machine.")
        return EXIT_FAILED
    except OSError as error:
        console.tell(f"error: {error.filename or 'cannot write the output'}: {error.strerror or error}")
        return EXIT_FAILED
    return status


def run() -> NoReturn:
    """The `offperf` program."""
    # Nothing here does linear algebra, and starting NumPy's BLAS threads is a noticeable part of a short run.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000, 50, 50)
    # Python has no stream for a closed descriptor. Results must then fail to be written, and messages are dropped.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    status = main(sys.argv[1:])
    # Leaves the objects to the system, which frees them much sooner than the collector's last pass would.
    gc.freeze()
    sys.exit(status)


def _dispatch(argv: list[str], console: Console) -> int:
    if argv[:1] == ["--no-pager"]:
        console.use_pager = False
        argv = argv[1:]
    name, *arguments = argv or ["--help"]
    if name == "help" and arguments:
        name, arguments = arguments[0], ["--help"]
    if name in ("-h", "--help", "help"):
        console.write_text(_overview())
        return 0
    if name in ("-v", "--version", "version"):
        from importlib.metadata import version

        console.write_text(f"offperf {version('offperf')}\n")
        return 0
    if name in _RECORDING_COMMANDS:
        raise UsageError(f"offperf has no '{name}' command", remedy=f"Use perf {name}; offperf analyses recordings.")
    if name not in COMMANDS:
        raise unknown_name("command", name, COMMANDS)

    from offperf.cli.parser import HelpRequested, command_module, command_parser

    try:
        args = command_parser(name, COMMANDS[name]).parse(arguments)
    except HelpRequested as request:
        console.write_text(request.text)
        return 0
    return int(command_module(name).run(args, console) or 0)


def _overview() -> str:
    commands = "".join(f"  {name:<14}{summary}\n" for name, summary in COMMANDS.items())
    return (
        "usage: offperf [--no-pager] COMMAND [OPTIONS]\n\n"
        "Analyses Linux perf.data recordings on any machine, with perf's own options.\n\n"
        f"commands:\n{commands}\n"
        "offperf COMMAND --help lists a command's options, with examples.\n"
    )
