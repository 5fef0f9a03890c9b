"""From the keywords that programs pass to the options of the analyses."""

import os
from collections.abc import Sequence
from numbers import Integral
from typing import TypeAlias, cast

import numpy as np

from offperf.model.errors import UsageError
from offperf.query.filters import Filters

StrPath: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
"""A lone string is one name, or a list as on the command line."""
Numbers: TypeAlias = int | Sequence[int]


def filters_of(
    comms: Names, pids: Numbers, tids: Numbers, cpus: Numbers, dsos: Names, symbols: Names, time: str
) -> Filters:
    if not isinstance(time, str):
        raise UsageError(f"time takes a string, not {time!r}", remedy="Write it as in '12.5,13' or '10%-30%'.")
    ids = _numbers("pids", pids), _numbers("tids", tids), _numbers("cpus", cpus)
    return Filters(_names(comms), *ids, _names(dsos), _names(symbols), time)


def sort_text(sort: Names | None) -> str | None:
    return sort if sort is None or isinstance(sort, str) else ",".join(sort)


def path_text(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)


def _names(given: Names) -> tuple[str, ...]:
    return tuple(filter(None, dict.fromkeys([given, *given.split(",")]))) if isinstance(given, str) else tuple(given)


def _numbers(keyword: str, given: Numbers) -> tuple[int, ...]:
    listed = np.atleast_1d(given if isinstance(given, Integral | str) else list(cast(Sequence[int], given)))
    if listed.size and listed.dtype.kind not in "iu":
        raise UsageError(f"{keyword} takes integers, not {given!r}")
    return tuple(listed.tolist())
