"""Makes the settings in perf's configuration files the defaults of a command's options."""

import argparse
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from offperf.cli.console import Console
from offperf.cli.parser import CommandParser, percentage, whole_number
from offperf.cli.perfconfig_file import variables
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import OffperfError
from offperf.objfile.files import read_stream

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False, "": False}
_GRAPH_SETTINGS = "graph_settings"


class _Setting(NamedTuple):
    commands: tuple[str, ...]
    """Empty for all."""
    dest: str
    convert: Callable[[str], Any]
    """Raises ValueError or ArgumentTypeError with what is wrong."""
    yields_to: tuple[str, ...] = ()
    """Other options that override it when they are given."""


def _boolean(text: str) -> bool:
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ValueError(f"'{text}' is neither true nor false")
    return int(text) != 0


def _negated(text: str) -> bool:
    return not _boolean(text)


def _one_of(*words: str) -> Callable[[str], str]:
    def convert(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"'{text}' is none of {', '.join(words)}")
        return text.lower()

    return convert


def _sort_keys(text: str) -> str:
    from offperf.analysis.report.layout import is_sort_name

    for name in re.findall(r"[^{}, ]+", text) or [""]:
        if not name or not is_sort_name(name):
            raise ValueError(f"'{name}' is no sort key")
    return text


def _graph(field: str, convert: Callable[[str], Any]) -> Callable[[str], dict[str, Any]]:
    def setting(text: str) -> dict[str, Any]:
        from offperf.analysis.report.options import GraphOptions

        value = convert(text)
        return {field: getattr(GraphOptions().updated(value), field) if isinstance(value, str) else value}

    return setting


_REPORT, _ANNOTATE, _DIFF = ("report",), ("annotate",), ("diff",)
_STYLES = _one_of("graph", "fractal", "flat", "folded", "none")
_JUDGING = ("base", "fail_above", "json", "markdown", "html")
_SOURCE_ONLY = ("source_only", "my_code", "diff")
_SETTINGS = {
    "buildid.dir": _Setting((), "own_cache", os.path.expanduser),
    "hist.percentage": _Setting(_REPORT + _DIFF, "percentage", _one_of("relative", "absolute")),
    "report.children": _Setting(_REPORT, "children", _boolean),
    "report.group": _Setting(_REPORT, "group", _boolean),
    "report.percent-limit": _Setting(_REPORT, "percent_limit", percentage),
    "report.skip-empty": _Setting(_REPORT, "skip_empty", _boolean),
    "report.sort_order": _Setting(_REPORT, "default_sort", _sort_keys),
    "call-graph.print-type": _Setting(_REPORT, _GRAPH_SETTINGS, _graph("style", _STYLES), ("tui",)),
    "call-graph.order": _Setting(_REPORT, _GRAPH_SETTINGS, _graph("order", _one_of("caller", "callee"))),
    "call-graph.sort-key": _Setting(_REPORT, _GRAPH_SETTINGS, _graph("key", _one_of("function", "address", "srcline"))),
    "call-graph.threshold": _Setting(_REPORT, _GRAPH_SETTINGS, _graph("threshold", percentage)),
    "call-graph.print-limit": _Setting(_REPORT, _GRAPH_SETTINGS, _graph("print_limit", whole_number), ("tui",)),
    "annotate.hide_src_code": _Setting(_ANNOTATE, "source", _negated, _SOURCE_ONLY),
    "annotate.show_nr_samples": _Setting(_ANNOTATE, "show_nr_samples", _boolean, ("percent_type", "diff")),
    "annotate.show_total_period": _Setting(
        _ANNOTATE, "show_total_period", _boolean, ("show_nr_samples", "percent_type")
    ),
    "annotate.disassembler_style": _Setting(_ANNOTATE, "disassembler_style", _one_of("att", "intel"), _SOURCE_ONLY),
    "annotate.demangle": _Setting(_ANNOTATE + _REPORT, "demangle", _boolean),
    "annotate.demangle_kernel": _Setting(_ANNOTATE + _REPORT, "demangle_kernel", _boolean),
    "diff.compute": _Setting(_DIFF, "compute", _one_of("delta", "delta-abs", "ratio"), _JUDGING),
    "diff.order": _Setting(_DIFF, "order", whole_number),
    "tui.report": _Setting(_REPORT, "stdio", _negated, ("tui",)),
    "tui.annotate": _Setting(_ANNOTATE, "stdio", _negated, ("tui",)),
}


def configured_defaults(
    command: str, paths: list[str], parser: CommandParser, given: argparse.Namespace, console: Console
) -> dict[str, Any]:
    """`given` is the command line as it reads without them. A later setting replaces an earlier one."""
    settings = {name: one for name, one in _SETTINGS.items() if not one.commands or command in one.commands}
    settings[f"pager.{command}"] = _Setting((), "use_pager", _boolean)
    defaults: dict[str, Any] = {}
    findings = Diagnostics()
    console.watch(findings)
    for place, name, text in _variables_in(paths, findings):
        setting = settings.get(name)
        if setting is None or any(getattr(given, dest) != parser.get_default(dest) for dest in setting.yields_to):
            continue
        try:
            if text is None and setting.convert not in (_boolean, _negated):
                raise ValueError("it has no value")
            value = setting.convert("true" if text is None else text)
        except (ValueError, argparse.ArgumentTypeError) as error:
            findings.add("perfconfig-invalid", f"{name} is not used: {error}", path=place, remedy="Correct that line.")
            continue
        findings.add("perfconfig", f"sets {name} to {'true' if text is None else text}", path=place, warn=False)
        if setting.dest != _GRAPH_SETTINGS:
            defaults[setting.dest] = value
        if setting.dest in (_GRAPH_SETTINGS, "percent_limit"):
            defaults.setdefault(_GRAPH_SETTINGS, []).append(value)
    return defaults


def _variables_in(paths: list[str], findings: Diagnostics) -> Iterator[tuple[str, str, str | None]]:
    """Each with its file and line."""
    for path in paths:
        try:
            data = read_stream(path)
        except OffperfError as error:
            findings.add("perfconfig-invalid", f"its settings are not used: {error.cause}", path=path)
            continue
        found = list(variables(data))
        yield from ((f"{path}:{line}", name, value) for line, name, value in found if name)
        if unreadable := [variable.line for variable in found if not variable.name]:
            more = f" (and {len(unreadable) - 1} more)" if len(unreadable) > 1 else ""
            remedy = "Write [section], and below it lines of the form name = value."
            findings.add(
                "perfconfig-invalid", f"this line{more} is no setting", path=f"{path}:{unreadable[0]}", remedy=remedy
            )
