"""The source of the costliest functions, for a view that works out the cost of each line by itself."""

from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.extent import lines_to_show
from offperf.analysis.annotate.source_view import function_key
from offperf.analysis.annotate.sources import Sources
from offperf.model.aggregate import Aggregate
from offperf.model.columns import I64, Mask, distinct_values, group_rows, rows_by_id
from offperf.resolve.profile import ResolvedProfile

MOST_OWN_FUNCTIONS = 1000
MOST_OTHER_FUNCTIONS = 100


class Excerpt(NamedTuple):
    frame: int
    """One that has the function and the file."""
    lines: dict[int, str]


def excerpts(profile: ResolvedProfile, shaped: Aggregate, is_mine: Mask, sources: Sources) -> list[Excerpt]:
    """A function's own file comes before any other that some of its instructions are ascribed to."""
    frames, found = shaped.catalog.frames, []
    texts: dict[int, list[str]] = {}
    for own in _frames_of_costliest(profile, shaped, is_mine):
        name = function_key(profile, frames.function.item(own[0])).name
        files = [own[rows] for _, rows in rows_by_id(frames.file[own])]
        files.sort(key=lambda rows: (not is_mine[rows[0]], -len(np.unique(frames.line[rows]))))
        for rows in files:
            file, sampled = frames.file.item(rows[0]), np.unique(frames.line[rows]).tolist()
            if file not in texts:
                image = profile.symbols.image(profile.symbols.binary_of(frames.location[rows[:1]]).item())
                texts[file] = sources.lines(image, profile.symbols.source_files[file])
            if text := texts[file]:
                sources.check_length(profile.symbols.source_files[file], sampled[-1])
                shown = lines_to_show(name, text, sampled) if rows is files[0] else sampled
                found.append(Excerpt(rows.item(0), {line: text[line - 1] for line in shown if line <= len(text)}))
    return found


def _frames_of_costliest(profile: ResolvedProfile, shaped: Aggregate, is_mine: Mask) -> list[I64]:
    """The frames with lines of each function. Every event counts alike."""
    frames, tree, rows = shaped.catalog.frames, shaped.tree, shaped.rows
    share = rows.period / np.maximum(np.bincount(rows.event, rows.period.astype(np.float64)), 1)[rows.event]
    weight = np.bincount(tree.frame, tree.inclusive(rows.stack, (share * 1e12).astype(np.uint64)), len(frames))
    lined = np.flatnonzero((frames.file >= 0) & (frames.line > 0) & (frames.function >= 0) & (weight > 0))
    functions = group_rows(frames.function[lined])
    _, key = distinct_values(function_key(profile, at) for at in frames.function[lined[functions.first_row]].tolist())
    ranked = sorted((lined[own] for _, own in rows_by_id(key[functions.of_row])), key=lambda own: -weight[own].sum())
    mine, others = ([own for own in ranked if is_mine[own].any() == wanted] for wanted in (True, False))
    return mine[:MOST_OWN_FUNCTIONS] + others[:MOST_OTHER_FUNCTIONS]
