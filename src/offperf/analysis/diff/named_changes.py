"""The functions of a comparison that a user asks to see before and after."""

from collections.abc import Iterator

from offperf.analysis.annotate.annotated_source import chosen_functions
from offperf.analysis.annotate.names import matching_names
from offperf.analysis.diff.function_lines import FunctionChange
from offperf.analysis.diff.growth import function_of_row
from offperf.analysis.diff.result import Comparison, DiffTable
from offperf.analysis.function_names import whole_function
from offperf.model.errors import OffperfError


def named_changes(
    comparison: Comparison, typed: str | None, dsos: tuple[str, ...] = ()
) -> Iterator[tuple[DiffTable, FunctionChange]]:
    """The function that was `typed`, under its old or new name, for each event.

    With no name, all the functions that changed beyond noise.
    """
    runs, tables = comparison.runs, [table for table in comparison.tables if table.size and table.sides[1].change]
    if not tables:
        remedy = "Check the filters, and record each side the same way."
        raise OffperfError("there are no samples to compare", path=comparison.paths[1][0], remedy=remedy)
    if typed is None:
        for table in tables:
            for side, change in table.changes():
                rows = (row for row, changed in enumerate(change.significant.tolist()) if changed)
                for function in dict.fromkeys(
                    filter(None, (function_of_row(comparison, table, side, row) for row in rows))
                ):
                    yield table, runs.function_change(function, table.recorded_event)
        return
    views = [run.views for side in (1, 0) for run in runs.with_lines(side, tables[0].recorded_event)]
    known = list(dict.fromkeys(function for one in views for function in one.functions()))
    later = {name: whole_function(match.after[0]) for match in comparison.matches for name in match.before}
    if not matching_names(typed, (function.name for function in known)):
        typed = next((later[name] for name in sorted(matching_names(typed, later))), typed)
    functions = chosen_functions(views[0].profile, known, typed, dsos)
    changes = ((table, runs.function_change(one, table.recorded_event)) for table in tables for one in functions)
    sampled = [(table, change) for table, change in changes if change.before.total or change.after.total]
    if not sampled:
        cause = f"'{typed}' has no samples of {', '.join(table.event for table in tables)}"
        raise OffperfError(cause, path=comparison.paths[1][0], remedy="Choose another event.")
    yield from sampled
