"""The page of a comparison: a differential flame graph, the table of changes, and the lines that changed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import IO

import numpy as np

from offperf.analysis.annotate.source_view import FunctionKey, lasting_name
from offperf.analysis.diff.columns import change_columns
from offperf.analysis.diff.function_lines import LineChange
from offperf.analysis.diff.result import FUNCTION_KEYS, Comparison, DiffTable
from offperf.analysis.diff.stacks import RunStacks
from offperf.analysis.doctor.result import Finding
from offperf.analysis.function_names import whole_function
from offperf.html.command import diff_command, fixed_options
from offperf.html.document import write_document
from offperf.html.payload import Label, Payload, function_labels
from offperf.model.catalog import Catalog
from offperf.model.diagnostics import Diagnostic
from offperf.model.errors import UsageError
from offperf.model.strings import valid_text
from offperf.text.diff.changes import change_summary, match_parts, table_matches, verdicts

_FIGURES = ("base_period", "new_period", "change", "change_low", "change_high")
_NO_SYMBOL = "(no symbol)"
_MOST_COMPARED = 50
"""The page has the lines of so many functions from the top of the table, and as many whose total changed most."""
_MOST_MATCHES = 50


def write(comparison: Comparison, runs: Sequence[RunStacks], warnings: Iterable[Diagnostic], file: IO[bytes]) -> None:
    """The comparison has two sides."""
    runs = [run for run in runs if comparison.tables[run.event].sides[1].change]
    if not runs:
        raise UsageError("there are no samples to compare", remedy="Check the filters, and the events of each side.")
    query, tables = comparison.options.query, [run.stacks.table for run in runs]
    in_order = sorted(runs, key=lambda run: (run.event, -run.side))
    events = {run.event: run.stacks.table.catalog.events[0] for run in in_order}
    payload = Payload([run.stacks for run in runs], [_matched_labels(table.catalog) for table in tables])
    data, columns, nodes = payload.packed([table.rows.stack for table in tables], query)
    sizes = [table.rows.size for table in tables]
    run_counts = np.repeat([comparison.tables[run.event].sides[run.side].runs for run in runs], sizes)
    columns |= dict.fromkeys(("thread", "timeStep", "instruction"), np.zeros(len(nodes), np.uint8)) | {
        "node": nodes,
        "event": np.repeat([list(events).index(run.event) for run in runs], sizes),
        "side": np.repeat([run.side for run in runs], sizes),
        "period": np.concatenate([table.rows.period for table in tables]) / run_counts,
        "samples": np.concatenate([table.rows.count for table in tables]),
    }
    findings = [Finding(found.kind, found.path or "", found.message, found.remedy or "") for found in warnings]
    data |= {
        "title": _title(comparison.paths),
        "facts": list(dict.fromkeys(fact for table in tables for fact in table.catalog.facts.values())),
        "events": [event._asdict() for event in events.values()],
        "findings": [finding._asdict() for finding in findings],
        "hasStacks": any(profile.has_stacks for profile in comparison.runs.profiles),
        "command": {
            "start": valid_text(diff_command(comparison)),
            "fixed": [valid_text(word) for word in fixed_options(query)],
            "namesEvent": len(comparison.tables) > 1 or query.event is not None,
            "lacksInline": not comparison.options.children,
            "tids": query.filters.tids,
            "ranges": [],
        },
        "comparison": [
            _changes(comparison, comparison.tables[event], [run for run in runs if run.event == event], payload)
            for event in events
        ],
    }
    write_document(data, columns, file)


def _matched_labels(catalog: Catalog) -> list[Label]:
    """Processes and offsets differ between runs, so all JIT code has one binary, and all unnamed code in one a name."""
    labels = []
    for label, function in zip(function_labels(catalog), catalog.functions, strict=True):
        binary = lasting_name(catalog.binaries[function.binary])
        labels.append(label._replace(name=label.name if label.is_symbol else f"{binary} {_NO_SYMBOL}", binary=binary))
    return labels


def _title(sides: list[list[str]]) -> str:
    """Each side goes by its first recording's name, and by its folder too if the names are alike."""
    firsts = [PurePath(paths[0]) for paths in sides]
    depth = 1 if firsts[0].name != firsts[1].name else 2
    names = [valid_text("/".join(path.parts[-depth:])) for path in firsts]
    more = [f" and {len(paths) - 1} more" if len(paths) > 1 else "" for paths in sides]
    return " → ".join(map(str.__add__, names, more))


def _changes(comparison: Comparison, table: DiffTable, runs: list[RunStacks], payload: Payload) -> dict[str, object]:
    ((side, change),) = table.changes()
    columns, total_change = change_columns(table, side, change), table.sides[side].total_change
    assert total_change
    keys = sorted(table.keys.values(), key=lambda key: key.name not in FUNCTION_KEYS)
    texts = [
        [valid_text(name or _NO_SYMBOL) for name in key.values]
        if key.name in FUNCTION_KEYS
        else [valid_text(label.strip()) for label in key.labels]
        for key in keys
    ]
    labels = _labels_of_rows(table, payload)
    _, total, counts, *rest = change_summary(table, comparison.options, in_units=True)
    matches = map(match_parts, table_matches(table, comparison.matches)[:_MOST_MATCHES])
    return {
        "headers": [key.header for key in keys],
        "notes": [
            counts,
            f"{total}.",
            " ".join(rest),
            *(valid_text(f"{title}: {before} → {after}") for title, before, after in matches),
        ],
        "runs": [own.runs for own in table.sides],
        "wholeBefore": table.sides[0].total,
        "verdict": verdicts(total_change)[0],
        "rows": [
            {"keys": names, "label": label and payload.numbers[label], "verdict": verdict}
            | dict(zip(_FIGURES, figures, strict=True))
            for names, label, verdict, *figures in zip(
                zip(*texts, strict=True), labels, verdicts(change), *(columns[name] for name in _FIGURES), strict=True
            )
        ],
        "functions": [
            {"label": payload.numbers[label], "lines": list(map(_line, _lines(comparison, table, label)))}
            for label in _worth_comparing(labels, runs, table)
        ],
    }


def _labels_of_rows(table: DiffTable, payload: Payload) -> list[Label | None]:
    """A row leads to its boxes by its function's name, and by its binary's if it has that too."""
    known = sorted(payload.numbers, key=lambda label: label.kind != "inlined")
    by_name = {(whole_function(label.name), binary): label for label in known for binary in (label.binary, None)}
    binaries = table.keys["dso"].values if "dso" in table.keys else [None] * table.size
    is_of_functions = any(key in table.keys for key in FUNCTION_KEYS)
    return [
        by_name.get((whole_function(valid_text(name or f"{binary} {_NO_SYMBOL}")), binary)) if is_of_functions else None
        for name, binary in zip(table.function_names(), binaries, strict=True)
    ]


def _worth_comparing(of_rows: list[Label | None], runs: list[RunStacks], table: DiffTable) -> list[Label]:
    """Only functions that have lines."""
    growth: Counter[Label] = Counter()
    for run in runs:
        own = run.stacks.table
        frames, labels = own.catalog.frames, _matched_labels(own.catalog)
        period = own.tree.inclusive(own.rows.stack, own.rows.period) * (frames.line[own.tree.frame] > 0)
        totals = np.bincount(frames.function[own.tree.frame], period.astype(np.float64))
        for function in np.flatnonzero(totals).tolist():
            growth[labels[function]] += (1 if run.side else -1) * int(totals[function]) // table.sides[run.side].runs
    listed = [label for label in of_rows if label in growth][:_MOST_COMPARED]
    others = sorted(growth, key=lambda label: -abs(growth[label]))[:_MOST_COMPARED]
    return list({label.function(): label for label in (*listed, *others) if label and label.is_symbol}.values())


def _lines(comparison: Comparison, table: DiffTable, label: Label) -> tuple[LineChange, ...]:
    function = FunctionKey(label.binary, whole_function(label.name))
    return comparison.runs.function_change(function, table.recorded_event).lines


def _line(line: LineChange) -> dict[str, object]:
    texts = {"file": line.file, "text": line.text, "beforeText": line.before_text}
    return {name: text and valid_text(text) for name, text in texts.items()} | {
        "beforeLine": line.before_line,
        "afterLine": line.after_line,
        "before": line.before.total,
        "after": line.after.total,
    }
