"""The syntax of perf's configuration files, which is that of git's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from offperf.model.strings import decode_name
from offperf.objfile.files import as_utf8

_SECTION = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"((?:[^"\\]|\\.)*)")?\s*\]')
_VARIABLE = re.compile(r'\s*([A-Za-z][\w-]*)\s*(?:=((?:[^"\\#;]|\\.|"(?:[^"\\]|\\.)*+")*+))?(?:[#;].*)?')
_COMMENT = re.compile(r"\s*(?:[#;].*)?")
_QUOTING = re.compile(r'\\(.)|"')
_ESCAPES = {"n": "\n", "t": "\t", "b": "\b"}


class Variable(NamedTuple):
    line: int
    name: str
    """As in `report.children`. Empty for a line that cannot be read."""
    value: str | None
    """None for a name that stands alone, which means true."""


def variables(data: memoryview) -> Iterator[Variable]:
    section = ""
    for number, line in _lines(decode_name(bytes(as_utf8(data)))):
        if head := _SECTION.match(line):
            section, line = ".".join(filter(None, [head[1].lower(), head[2]])), line[head.end() :]
        if _COMMENT.fullmatch(line):
            continue
        if section and (found := _VARIABLE.fullmatch(line)):
            value = found[2] and _QUOTING.sub(lambda mark: _ESCAPES.get(mark[1], mark[1] or ""), found[2].strip())
            yield Variable(number, f"{section}.{found[1].lower()}", value)
        else:
            # What follows a broken heading must not count for the section before it.
            section = "?" if line.lstrip().startswith("[") else section
            yield Variable(number, "", line)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """A backslash at the end of a line joins the next one to it."""
    begun: list[str] = []
    for number, line in enumerate([*re.split(r"\r\n|\r|\n", text), ""], 1):
        if (len(line) - len(line.rstrip("\\"))) % 2 and not _COMMENT.fullmatch(line):
            begun.append(line[:-1])
        else:
            yield number - len(begun), "".join([*begun, line])
            begun.clear()
