"""The options that choose samples."""

import argparse
import re
from collections.abc import Mapping

from offperf.io.input_files import note_input
from offperf.model.errors import UsageError
from offperf.query.filters import Filters

_MAX_CPU = 1 << 16
_SHORT_FLAGS = {"comms": "-c", "cpu": "-C", "dsos": "-d", "symbols": "-S"}


def add_filter_options(parser: argparse.ArgumentParser, short_flags: Mapping[str, str] = _SHORT_FLAGS) -> None:
    """perf's commands do not agree on the one-letter forms, so a command may pass its own."""
    group = parser.add_argument_group("filters", "Lists are separated by commas; file://PATH reads one entry a line.")
    for name, metavar, meaning in (
        ("comms", "NAMES", "only threads with these names"),
        ("pid", "PIDS", "only these processes"),
        ("tid", "TIDS", "only these threads"),
        ("cpu", "CPUS", "only these CPUs, as in 0,2-5"),
        ("dsos", "NAMES", "only samples in these binaries"),
        ("symbols", "NAMES", "only samples in these symbols"),
        ("time", "RANGES", "only START,STOP in seconds, or slices such as 10%%/2 and 20%%-60%%"),
    ):
        flags = (short_flags[name], f"--{name}") if name in short_flags else (f"--{name}",)
        group.add_argument(*flags, metavar=metavar, default="", help=meaning)


def filters(args: argparse.Namespace) -> Filters:
    return Filters(
        comms=name_list(args.comms),
        pids=whole_numbers("--pid", args.pid),
        tids=whole_numbers("--tid", args.tid),
        cpus=number_ranges(args.cpu, "CPUs"),
        dsos=name_list(args.dsos),
        symbols=name_list(args.symbols),
        time=args.time,
    )


def name_list(text: str) -> tuple[str, ...]:
    """A comma inside brackets is part of a name, as in `f(int, int)`; its pieces count as names too, as in perf."""
    names = []
    depth = 0
    unfinished: list[str] = []
    for piece in text.split(","):
        names += _read_list(piece.removeprefix("file://")) if piece.startswith("file://") else [piece]
        unfinished.append(piece)
        depth += sum(map(piece.count, "(<")) - sum(map(piece.count, ")>"))
        if depth <= 0:
            names += [",".join(unfinished)] if len(unfinished) > 1 else []
            depth, unfinished = 0, []
    return tuple(name for name in names if name)


def _read_list(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            note_input(path, file.fileno())
            return file.read().splitlines()
    except OSError as error:
        raise UsageError(f"cannot read the list: {error.strerror}", path=path, remedy="Check its path.") from error


def whole_numbers(option: str, text: str) -> tuple[int, ...]:
    entries = name_list(text)
    if not all(re.fullmatch(r"\s*-?[0-9]{1,10}\s*", entry) for entry in entries):
        raise UsageError(f"{option} takes numbers separated by commas, not '{text}'")
    return tuple(map(int, entries))


def number_ranges(text: str, kind: str) -> tuple[int, ...]:
    numbers: list[int] = []
    for entry in name_list(text):
        match = re.fullmatch(r"\s*([0-9]+)(?:-([0-9]+))?\s*", entry)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < _MAX_CPU:
            raise UsageError(f"'{text}' is not a list of {kind}", remedy="Write it as in 0,2-5.")
        numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
    return tuple(numbers)
