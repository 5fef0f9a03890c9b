"""The doctor's findings as text and as JSON."""

import json
import os
import textwrap
from collections.abc import Iterator
from typing import Any

from offperf.analysis.doctor.result import BinaryStatus, Checkup, Finding, TriedPath
from offperf.model.escaping import one_line, one_line_command

JSON_VERSION = 1

_WIDTH = 110
_INDENT = " " * 10
_BINARIES_IF_HEALTHY = 3
_BINARIES_WITH_PROBLEMS = 8
_LISTED_NOTES = 2
_LISTED_PATHS = 3
_WIDEST_NAME = 40


def checkup_text(checkup: Checkup, *, in_full: bool) -> str:
    """Without `in_full` it has the problems, the first binaries and a line for each of the first notes."""
    problems = checkup.problems
    notes = checkup.findings[len(problems) :]
    binaries = checkup.binaries[: None if in_full else _BINARIES_WITH_PROBLEMS if problems else _BINARIES_IF_HEALTHY]
    lines = [f"{checkup.path}: {_counted(checkup.samples, 'sample')}, {checkup.named_percent:.2f}% in named functions"]
    lines += _binary_table(binaries)
    remedies_given: set[tuple[str, tuple[str, ...]]] = set()
    for title, findings in (("Problems", problems), ("Notes", notes if in_full else [])):
        lines += ["", title] if findings else []
        for finding in findings:
            lines += ["", *_finding(finding, (finding.remedy, finding.commands) in remedies_given, in_full)]
            remedies_given.add((finding.remedy, finding.commands))
    verdict = f"{_counted(len(problems), 'problem') if problems else 'No problems'}, {_counted(len(notes), 'note')}."
    if in_full:
        lines += ["", verdict]
    else:
        hint = " -v shows everything." if notes or len(binaries) < len(checkup.binaries) else ""
        lines += ["", *map(_note_in_a_line, notes[:_LISTED_NOTES]), verdict + hint]
    return "\n".join([*map(one_line, lines), ""])


def checkup_json(checkup: Checkup) -> str:
    return json.dumps({"version": JSON_VERSION, **_plain(checkup)}, indent=2) + "\n"


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(field) for name, field in value._asdict().items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return round(value, 4) if isinstance(value, float) else value


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _more(count: int) -> list[str]:
    return [f"{_INDENT}and {count} more; -v lists them"] if count > 0 else []


def _binary_table(shown: list[BinaryStatus]) -> list[str]:
    if not shown:
        return []
    width = min(max(len("Binary"), *(len(one_line(binary.name)) for binary in shown)), _WIDEST_NAME)
    rows = [f"{it.self_percent:7.2f}%  {it.percent:8.2f}%  {one_line(it.name):{width}}  {it.state}" for it in shown]
    return ["", f"    Self  In stacks  {'Binary':{width}}  Symbols", *rows]


def _note_in_a_line(note: Finding) -> str:
    share = "" if note.percent is None else f"{note.percent:.2f}%"
    subject = f"{os.path.basename(note.subject)}: " if note.subject else ""
    gist = one_line(f"Note: {subject}{note.message.partition('. ')[0].rstrip('.')}.")
    return f"{share:>8}  {textwrap.shorten(gist, 2 * _WIDTH, placeholder='...')}"


def _finding(finding: Finding, remedy_is_above: bool, in_full: bool) -> Iterator[str]:
    share = "" if finding.percent is None else f"{finding.percent:.2f}%"
    yield f"{share:>8}  {finding.kind}" + (f": {finding.subject}" if finding.subject else "")
    message = finding.message
    if finding.self_percent == 0 and finding.kind != "stray-frames":
        message += " It appears only as a caller."
    elif finding.self_percent and f"{finding.self_percent:.2f}%" != share:
        message += f" {finding.self_percent:.2f}% was sampled in this code, and the rest in what it called."
    yield from _wrapped("", message)
    if finding.build_id:
        yield f"{_INDENT}Build id  {finding.build_id}"
    # Where a file is in use and nothing is missing, the other places say little.
    lacks_a_file = finding.self_percent is not None or finding.kind == "stack-binary-missing"
    tried = [at for at in finding.tried if in_full or lacks_a_file or at.outcome != "absent"]
    tried.sort(key=lambda at: at.outcome == "absent")
    shown = tried if in_full else tried[:_LISTED_PATHS]
    for number, attempt in enumerate(shown):
        yield f"{_INDENT}{'' if number else 'Tried':10}{attempt.path}: {_outcome(attempt)}"
    yield from (_INDENT + line for line in _more(len(tried) - len(shown)))
    if finding.remedy:
        yield from _wrapped("Remedy    ", "As above." if remedy_is_above else finding.remedy)
        yield from (
            () if remedy_is_above else (f"{_INDENT * 2}  {one_line_command(command)}" for command in finding.commands)
        )


def _outcome(attempt: TriedPath) -> str:
    return f"{attempt.outcome} ({attempt.detail})" if attempt.detail else attempt.outcome


def _wrapped(label: str, text: str) -> list[str]:
    first, later = _INDENT + label, _INDENT + " " * len(label)
    # Without runs of blanks, no wrapped name can pass for a label and its text.
    text = " ".join(one_line(text).split())
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )
