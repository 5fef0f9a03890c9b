"""The page of one profile."""

from collections.abc import Sequence
from typing import IO, TYPE_CHECKING

import numpy as np

from offperf.html.document import write_document
from offperf.html.payload import Label, Labels, function_labels
from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, group_rows
from offperf.model.strings import valid_text

if TYPE_CHECKING:
    from offperf.analysis.annotate.result import Annotation
    from offperf.analysis.doctor.result import Finding
    from offperf.analysis.hot_code import HotCode


def write(
    table: Aggregate, file: IO[bytes], code: "HotCode | None" = None, findings: "Sequence[Finding] | None" = None
) -> None:
    catalog = table.catalog
    instruction = np.full(table.rows.size, -1, np.int32) if code is None else code.instruction_of_row
    weights, instruction = _in_time_order(table.rows, instruction)
    functions, comms = function_labels(catalog), list(map(Label, catalog.comms))
    labels = Labels(functions + comms)
    label_of_function = labels.of(functions)
    tree, stacks = table.tree.relabelled(weights.stack, label_of_function[catalog.frames.function])
    data, columns, nodes = labels.call_tree(*tree.under(stacks, labels.of(comms)[catalog.threads.comm[weights.thread]]))
    listings = [] if code is None else _listings(code, label_of_function[catalog.frames.symbol[table.own_frame]])
    data |= {
        "title": catalog.title,
        "facts": list(catalog.facts.values()),
        "events": [event._asdict() for event in catalog.events],
        "threads": [thread._asdict() for thread in catalog.thread_names()],
        "startTime": str(weights.time_ns[0]),
        "code": listings,
        "instructionCount": 0 if code is None else code.instruction_count,
        "findings": None if findings is None else [finding._asdict() for finding in findings],
    }
    columns |= {
        "node": nodes,
        "event": weights.event,
        "thread": weights.thread,
        "side": np.zeros(weights.size, np.uint8),
        "period": weights.period,
        "samples": weights.count,
        "timeStep": np.diff(weights.time_ns, prepend=weights.time_ns[:1]),
        "instruction": instruction + 1,
    }
    write_document(data, columns, file)


def _in_time_order(rows: SampleBatch, instruction: I32) -> tuple[SampleBatch, I32]:
    """Rows that the page could not tell apart become one."""
    known = rows.time_ns[rows.time_ns > 0]
    times = np.maximum(rows.time_ns, known.min() if len(known) else np.uint64(0))
    groups = group_rows(times, rows.event, rows.thread, rows.stack, instruction)
    summed = rows.take(groups.first_row)._replace(
        period=groups.sum(rows.period), count=groups.sum(rows.count), time_ns=times[groups.first_row]
    )
    order = np.argsort(summed.time_ns, kind="stable")
    return summed.take(order), instruction[groups.first_row[order]]


def _listings(code: "HotCode", label_of_row: I32) -> list[dict[str, object]]:
    return [
        {
            "label": label_of_row.item(function.row),
            "first": function.first_instruction,
            **(_listing(function.annotation) if function.annotation else {"instructions": []}),
            "problem": valid_text(function.problem),
        }
        for function in code.functions
    ]


def _listing(annotation: "Annotation") -> dict[str, object]:
    """Lines are in order within each file, and the function's own file comes first."""
    own = next((entry.file for entry in annotation.instructions if not entry.inlined and entry.file), None)
    places = sorted(annotation.lines, key=lambda place: (place[0] != own, place))
    numbers: dict[tuple[str | None, int], int] = {place: number for number, place in enumerate(places)}
    return {
        "lines": [
            {"file": line.file, "number": line.line, "text": line.text, "leadIn": line.lead_in}
            for line in map(annotation.lines.__getitem__, places)
        ],
        "instructions": [
            (
                f"{entry.address:x}",
                entry.text.replace(f"<{annotation.symbol}+", "<+"),
                numbers.get((entry.file, entry.line), -1),
            )
            for entry in annotation.instructions
        ],
    }
