"""The page of one profile."""

from typing import IO, TYPE_CHECKING

import numpy as np

from offperf.analysis.explore.stacks import WholeStacks
from offperf.html.document import write_document
from offperf.html.payload import Columns, Label, Payload, function_labels
from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID, U64, Mask, distinct_values, group_rows
from offperf.model.scheduling import TIME_EVENTS, ThreadState
from offperf.model.strings import valid_text
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile

if TYPE_CHECKING:
    from offperf.analysis.annotate.result import Annotation
    from offperf.analysis.explore.recording import Explored, States


def write(table: Aggregate, file: IO[bytes]) -> None:
    """For a sum of recordings, which has no times and no code."""
    from offperf.analysis.explore.recording import Explored

    rows = table.rows.with_extra(state=np.zeros(table.rows.size, np.uint8))
    write_document(*_page(Explored(WholeStacks.of_shaped(table._replace(rows=rows))), Query()), file)


def write_recording(profile: ResolvedProfile, query: Query, explored: "Explored", file: IO[bytes]) -> None:
    from offperf.analysis.doctor.checkup import check_up
    from offperf.html.command import fixed_options, report_command
    from offperf.query.time_ranges import time_ranges

    findings = check_up(profile, query.filters).findings
    profile.progress("Writing html", 0, 0)
    data, columns = _page(explored, query)
    filters = query.filters
    ranges = time_ranges(profile, filters.time, relative=filters.time_is_relative) if filters.time.strip() else []
    data |= {
        "findings": [finding._asdict() for finding in findings],
        "hasStacks": profile.has_stacks,
        "command": {
            "start": valid_text(report_command(profile, query)),
            "fixed": [valid_text(word) for word in fixed_options(query)],
            "namesEvent": len(profile.recording.events) > 1 or query.event is not None,
            "tids": filters.tids,
            "ranges": [(str(first_ns), str(last_ns)) for first_ns, last_ns in ranges],
        },
    }
    write_document(data, columns, file)


def _page(explored: "Explored", query: Query) -> tuple[dict[str, object], Columns]:
    table, code, states = explored.stacks.table, explored.code, explored.states
    catalog, comms = table.catalog, list(map(Label, table.catalog.comms))
    payload = Payload([explored.stacks], [function_labels(catalog)], comms)
    waits = [states.rows.stack, states.waker_stack] if states else []
    data, columns, nodes = payload.packed([np.concatenate([table.rows.stack, *waits])], query)
    instruction = np.full(table.rows.size, NO_ID, np.int32) if code is None else code.instruction_of_row
    is_stretch = np.array([event.name in TIME_EVENTS for event in catalog.events])
    rows = _in_time_order(table.rows._replace(stack=nodes[: table.rows.size]), instruction, is_stretch)
    # Running time is shared out among samples, so only a wait is known to have begun one period before its time.
    begins = [_starts(rows.take((rows.extra["state"] != ThreadState.RUNNING) & (rows.count == 1))), rows.time_ns]
    start_ns = np.concatenate([*begins, _starts(states.rows)] if states else begins).min()
    data |= {
        "title": catalog.title,
        "facts": list(catalog.facts.values()),
        "events": [event._asdict() | {"isDerived": event.name in TIME_EVENTS} for event in catalog.events],
        "threads": [thread._asdict() for thread in catalog.thread_names()],
        "stateNames": [state.label for state in ThreadState],
        "startTime": str(start_ns),
        "excerpts": [
            (*payload.label_and_file(frame), list(lines), list(map(valid_text, lines.values())))
            for frame, lines in explored.source
        ],
        "code": [
            {
                "label": payload.label_and_file(_symbol_frame(table, function.row))[0],
                "first": function.first_instruction,
                **(_listing(function.annotation) if function.annotation else {"instructions": []}),
                "problem": valid_text(function.problem),
            }
            for function in (code.functions if code else ())
        ],
        "instructionCount": code.instruction_count if code else 0,
    }
    columns |= {
        "threadLabel": payload.labels(comms)[catalog.threads.comm],
        "node": rows.stack,
        "event": rows.event,
        "thread": rows.thread,
        "side": np.zeros(rows.size, np.uint8),
        "period": rows.period,
        "samples": rows.count,
        "timeStep": np.diff(rows.time_ns, prepend=start_ns),
        **rows.extra,
    }
    if states:
        data["hasAllStates"] = states.are_all
        columns |= _state_columns(states, nodes[table.rows.size :], start_ns)
    return data, columns


def _in_time_order(rows: SampleBatch, instruction: I32, is_stretch: Mask) -> SampleBatch:
    """Rows that the page could not tell apart become one."""
    known = rows.time_ns[rows.time_ns > 0]
    times = np.maximum(rows.time_ns, known.min() if len(known) else np.uint64(0))
    rows = rows._replace(time_ns=times, extra={"state": rows.extra["state"], "instruction": instruction + 1})
    length = rows.period * is_stretch[rows.event]
    groups = group_rows(times, length, rows.event, rows.thread, rows.stack, *rows.extra.values())
    summed = rows.take(groups.first_row)._replace(period=groups.sum(rows.period), count=groups.sum(rows.count))
    return summed.take(np.argsort(summed.time_ns, kind="stable"))


def _starts(stretches: SampleBatch) -> U64:
    return stretches.time_ns - np.minimum(stretches.period, stretches.time_ns)


def _state_columns(states: "States", nodes: I32, start_ns: np.uint64) -> Columns:
    """`nodes` has the stacks of the stretches, and then those of their wakers."""
    rows, (node, waker_node) = states.rows, np.split(nodes, 2)
    columns: Columns = {
        "stretchStart": _starts(rows) - start_ns,
        "stretchLength": rows.period,
        "stretchThread": rows.thread,
        "stretchState": rows.extra["state"],
        "stretchNode": node,
        "wokenBy": rows.extra["woken_by"],
        "waker": states.waker + 1,
        "wakerNode": waker_node + 1,
    }
    order = np.argsort(columns["stretchStart"], kind="stable")
    return {name: column[order] for name, column in columns.items()}


def _symbol_frame(table: Aggregate, row: int) -> int:
    """The frames of a location lie together, and end with its symbol."""
    frame = table.own_frame.item(row)
    while table.catalog.frames.inlined[frame]:
        frame += 1
    return frame


def _listing(annotation: "Annotation") -> dict[str, object]:
    """An instruction's origin is the line that it was compiled from, and the function's own line that leads there."""
    entries = list(annotation.instructions)
    origins, origin = distinct_values(
        (entry.file, entry.line, *(entry.inlined[-1][1:] if entry.inlined else (entry.file, entry.line)))
        for entry in entries
    )
    return {
        "origins": [
            (valid_text(file or ""), line, valid_text(own or ""), own_line) for file, line, own, own_line in origins
        ],
        "instructions": [
            (f"{entry.address:x}", valid_text(entry.text.replace(f"<{annotation.symbol}+", "<+")), number)
            for entry, number in zip(entries, origin.tolist(), strict=True)
        ],
    }
