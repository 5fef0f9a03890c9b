"""The page of one profile."""

from collections.abc import Sequence
from typing import IO, TYPE_CHECKING

import numpy as np

from offperf.analysis.stack_table import StackTable, Weights
from offperf.html.document import write_document
from offperf.html.payload import Label, Labels, function_labels
from offperf.model.columns import I32, distinct_values, group_rows
from offperf.model.strings import valid_text

if TYPE_CHECKING:
    from offperf.analysis.annotate.result import Annotation
    from offperf.analysis.doctor.result import Finding
    from offperf.analysis.hot_code import HotCode

MOST_TIMED_ROWS = 1_000_000
"""With more samples than this, those in one of TIME_SLICES slices share a time."""
TIME_SLICES = 2000


def write(
    table: StackTable, file: IO[bytes], code: "HotCode | None" = None, findings: "Sequence[Finding] | None" = None
) -> None:
    instruction = np.full(table.weights.size, -1, np.int32) if code is None else code.instruction_of_row
    weights, instruction = _in_time_order(table.weights, instruction)
    functions = function_labels(table)
    comms, comm_of_thread = distinct_values(Label(thread.comm) for thread in table.threads)
    labels = Labels(functions + comms)
    label_of_function, comm = labels.of(functions), labels.of(comms)[comm_of_thread[weights.thread]]
    rooted = group_rows(comm, weights.stack)
    stacks = table.stacks.take(weights.stack[rooted.first_row]).mapped(label_of_function[table.frames.function])
    data, columns, nodes = labels.call_tree(stacks.ending_in(comm[rooted.first_row]))
    listings = [] if code is None else _listings(code, label_of_function[table.sampled_functions()], table.weights)
    data |= {
        "title": table.title,
        "facts": list(table.facts.values()),
        "events": [event._asdict() for event in table.events],
        "threads": [thread._asdict() for thread in table.threads],
        "startTime": str(weights.time_ns[0]),
        "code": listings,
        "instructionCount": 0 if code is None else code.instruction_count,
        "findings": None if findings is None else [finding._asdict() for finding in findings],
    }
    columns |= {
        "node": nodes[rooted.of_row],
        "event": weights.event,
        "thread": weights.thread,
        "side": np.zeros(weights.size, np.uint8),
        "period": weights.period,
        "samples": weights.samples,
        "timeStep": np.diff(weights.time_ns, prepend=weights.time_ns[:1]),
        "instruction": instruction + 1,
    }
    write_document(data, columns, file)


def _in_time_order(weights: Weights, instruction: I32) -> tuple[Weights, I32]:
    """Rows that the page could not tell apart become one."""
    known = weights.time_ns[weights.time_ns > 0]
    start = known.min() if len(known) else np.uint64(0)
    times = np.maximum(weights.time_ns, start)
    if weights.size > MOST_TIMED_ROWS:
        times -= (times - start) % ((times.max() - start) // np.uint64(TIME_SLICES) + np.uint64(1))
    groups = group_rows(times, weights.event, weights.thread, weights.stack, instruction)
    summed = weights.take(groups.first_row)._replace(
        period=groups.sum(weights.period), samples=groups.sum(weights.samples), time_ns=times[groups.first_row]
    )
    order = np.argsort(summed.time_ns, kind="stable")
    return summed.take(order), instruction[groups.first_row[order]]


def _listings(code: "HotCode", label_of_stack: I32, weights: Weights) -> list[dict[str, object]]:
    return [
        {
            "label": label_of_stack.item(weights.stack[function.row]),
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
