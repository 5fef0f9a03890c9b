"""The code of the costliest functions, tied to single samples so that a view can weigh any selection of them."""

from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.annotator import annotate_functions
from offperf.analysis.annotate.costs import event_columns, hits_of
from offperf.analysis.annotate.instruction_table import InstructionTable
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.result import Annotation
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID
from offperf.model.errors import OffperfError
from offperf.resolve.profile import ResolvedProfile

MOST_FUNCTIONS = 40
MOST_INSTRUCTIONS = 50_000
"""No further function is added once there are this many, and a longer one keeps only those that have samples."""


class HotFunction(NamedTuple):
    row: int
    """One of the given samples that fell in it."""
    first_instruction: int
    annotation: Annotation | None
    problem: str = ""
    """Why there is no annotation, or only a part of one."""


class HotCode(NamedTuple):
    functions: list[HotFunction]
    instruction_count: int
    instruction_of_row: I32
    """Instructions are numbered through all the functions; -1 for a sample elsewhere."""


def hot_code(profile: ResolvedProfile, samples: SampleBatch, options: AnnotateOptions) -> HotCode:
    locations = samples.location
    function_of_row = profile.symbols.function_of(locations)
    hits, options = (
        hits_of(profile, samples._replace(event=np.full(samples.size, event_columns(profile, True)[0][0], np.uint16))),
        options._replace(group=True),
    )
    # The view weighs the instructions itself, so the listing may count all samples as one event's.
    functions, count, instruction_of_row = [], 0, np.full(samples.size, NO_ID, np.int32)
    for function in _hottest(samples, function_of_row):
        rows = np.flatnonzero(function_of_row == function)
        try:
            annotation = next(annotate_functions(profile, [function], options, hits))
        except OffperfError as error:
            functions.append(HotFunction(rows.item(0), count, None, str(error)))
            continue
        table, problem = InstructionTable.of(annotation), ""
        if len(table) > MOST_INSTRUCTIONS:
            problem = (
                f"Of its {len(table):,} instructions, only those with samples are here. offperf annotate shows all."
            )
            table = table.take(np.flatnonzero(table.cost))
        within = table.code.rows_at(profile.symbols.elf_vaddr_of(locations[rows]))
        instruction_of_row[rows] = np.where(within < 0, NO_ID, count + within)
        functions.append(HotFunction(rows.item(0), count, annotation._replace(instructions=table), problem))
        count += len(table)
        if count >= MOST_INSTRUCTIONS:
            break
    return HotCode(functions, count, instruction_of_row)


def _hottest(samples: SampleBatch, function_of_row: I32) -> list[int]:
    """By the sum of their shares of each event."""
    event, period = samples.event, samples.period.astype(np.float64)
    share = period / np.maximum(np.bincount(event, period), 1)[event]
    shares = np.bincount(function_of_row + 1, share)[1:]
    ranked = np.argsort(-shares, kind="stable")[:MOST_FUNCTIONS]
    return [int(function) for function in ranked[shares[ranked] > 0]]
