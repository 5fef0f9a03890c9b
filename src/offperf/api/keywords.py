"""The keywords that many calls share, and how they become a query or symbol options.

A keyword has the name of the field that it sets, so a new field needs only a line in one of the classes here.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from offperf.model.errors import UsageError
from offperf.perfdata.units import seconds
from offperf.query.filters import Filters
from offperf.query.query import Query, Transforms
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.choice import SourceOptions
from offperf.sources.traces.itrace import NO_DECODING, parse_itrace

StrPath: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
"""A lone string is one name, or a list as on the command line."""
Patterns: TypeAlias = str | Sequence[str]
"""One regular expression, or several as when the option is repeated."""
Numbers: TypeAlias = int | Sequence[int]
Span: TypeAlias = tuple[int | None, int | None]
"""The first and the last nanosecond. None leaves that end open."""


class FilterKeywords(TypedDict, total=False):
    comms: Names
    pids: Numbers
    tids: Numbers
    cpus: Numbers
    dsos: Names
    symbols: Names
    time: str | Span | Sequence[Span]


class SampleKeywords(FilterKeywords, total=False):
    """Which samples count, and for how much."""

    event: str | None
    path_of: int | None
    itrace: str | Literal[False] | None
    weight: str | None
    focus: Patterns
    without: Patterns


class QueryKeywords(SampleKeywords, total=False):
    """Also what their stacks show."""

    inline: bool | None
    max_stack: int | None
    hide_frames: Patterns
    only_frames: Patterns
    root_at: Patterns
    fold_recursion: bool
    short_names: bool
    my_code: bool


class SymbolKeywords(TypedDict, total=False):
    symfs: StrPath | None
    kallsyms: StrPath | None
    vmlinux: StrPath | None
    ignore_vmlinux: bool
    buildid_dir: StrPath | None
    symbols_dirs: StrPath | Iterable[StrPath]
    jit_maps: Mapping[int, StrPath] | None
    debuginfod_urls: str | Iterable[str] | None
    group_stripped: bool
    demangle: bool
    demangle_kernel: bool


def query_of(keywords: Mapping[str, Any], allowed: type = QueryKeywords) -> Query:
    _check_known(keywords, allowed)
    if (keywords.get("max_stack") or 0) < 0:
        raise UsageError("max_stack cannot be negative")
    filters: dict[str, Any] = {name: _filter(name, keywords[name]) for name in Filters._fields if name in keywords}
    transforms: dict[str, Any] = {
        name: listed(keywords[name]) if default == () else keywords[name]
        for name, default in Transforms._field_defaults.items()
        if keywords.get(name) is not None
    }
    source = {name: keywords[name] for name in SourceOptions._fields if name in keywords}
    if (itrace := source.get("itrace")) is not None:
        source["itrace"] = NO_DECODING if itrace is False else parse_itrace(itrace)
    others = {name: keywords[name] for name in Query._fields if name in keywords}
    return Query(
        filters=Filters(**filters), transforms=Transforms(**transforms), source=SourceOptions(**source), **others
    )


def symbol_options_of(keywords: Mapping[str, Any]) -> SymbolOptions:
    _check_known(keywords, SymbolKeywords)
    given = {name: _symbol_option(name, value) for name, value in keywords.items() if value is not None}
    return SymbolOptions(**given)


def listed(given: Any) -> tuple[Any, ...]:
    """For a keyword that takes one text or path, or several."""
    return (given,) if isinstance(given, str | os.PathLike) else tuple(given)


def words_of(names: Names) -> list[str]:
    return [word for text in listed(names) for word in text.split(",")]


def sort_text(sort: Names | None) -> str | None:
    return None if sort is None else ",".join(listed(sort))


def path_text(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)


def _check_known(keywords: Mapping[str, Any], allowed: type) -> None:
    if unknown := keywords.keys() - allowed.__annotations__.keys():
        raise TypeError(f"unexpected keyword {min(unknown)!r}; there are {', '.join(allowed.__annotations__)}")


def _symbol_option(name: str, value: Any) -> Any:
    match name:
        case "symbols_dirs":
            return tuple(map(os.fspath, listed(value)))
        case "jit_maps":
            return tuple((pid, os.fspath(file)) for pid, file in dict(value).items())
        case "debuginfod_urls":
            return tuple(value.split() if isinstance(value, str) else value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _filter(name: str, given: Any) -> Any:
    if name == "time":
        return given if isinstance(given, str) else _time_text(given)
    if name in ("pids", "tids", "cpus"):
        return integers(name, given)
    return tuple(filter(None, dict.fromkeys([given, *given.split(",")]))) if isinstance(given, str) else tuple(given)


def integers(keyword: str, given: Any) -> tuple[int, ...]:
    numbers = np.atleast_1d(given if np.isscalar(given) else list(given))
    if numbers.size and numbers.dtype.kind not in "iu":
        raise UsageError(f"{keyword} takes integers, not {given!r}")
    return tuple(numbers.tolist())


def _time_text(given: Any) -> str:
    """Spans of nanoseconds, as `--time` spells them."""
    spans = np.atleast_2d(np.array(given, object))
    if spans.shape[1:] != (2,) or not all(
        end is None or (isinstance(end, int | np.integer) and end >= 0) for end in spans.flat
    ):
        remedy = "Give (first, last) in whole nanoseconds, or text such as '12.5,13' or '10%-30%'."
        raise UsageError(f"time cannot be {given!r}", remedy=remedy)
    # In that spelling, a last time of 0 would leave the end open.
    ends = ((int(first or 0), None if last is None else int(last or 1)) for first, last in spans)
    return " ".join(f"{seconds(first, 9)},{'' if last is None else seconds(last, 9)}" for first, last in ends)
