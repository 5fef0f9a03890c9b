"""What `-c change` says in every format."""

from offperf.analysis.diff.options import DiffOptions
from offperf.analysis.diff.result import DiffTable, Regression
from offperf.analysis.diff.statistics import Change
from offperf.model.escaping import one_line


def verdicts(change: Change) -> list[str]:
    flagged = zip(change.significant.tolist(), change.amount.tolist(), strict=True)
    return [("grew" if amount > 0 else "shrank") if significant else "noise" for significant, amount in flagged]


def change_cells(table: DiffTable, change: Change, *, for_programs: bool = False) -> dict[str, list[str]]:
    """By column title. For programs, each cell holds a bare number."""
    low, high = ([f"{round(bound):+}" for bound in (change.amount + sign * change.margin).tolist()] for sign in (-1, 1))
    if for_programs:
        interval = {"Low": low, "High": high}
    else:
        left, right = (max(map(len, bounds), default=0) for bounds in (low, high))
        interval = {"95% interval": [f"{a:>{left}} .. {b:>{right}}" for a, b in zip(low, high, strict=True)]}
    unit = "" if for_programs else "%"
    return {
        "Change": [f"{round(amount):+}" for amount in change.amount.tolist()],
        **interval,
        "Of total": [f"{share:+.2f}{unit}" for share in table.of_baseline(change.amount).tolist()],
        "Verdict": verdicts(change),
    }


def change_summary(table: DiffTable, options: DiffOptions) -> list[str]:
    """The sentences above a table."""
    base, lines = table.sides[0], []
    for index, change in table.changes():
        side, found = table.sides[index], verdicts(change)
        lead = f"[{index}] " if len(table.sides) > 2 else ""
        growth = f" ({100 * (side.total - base.total) / base.total:+.2f}%)" if base.total else ""
        total = f"Mean total period of {base.runs} and {side.runs} runs" if change.covers_runs else "Total period"
        lines += [
            f"{lead}{total}: {base.total} -> {side.total}{growth}",
            f"{lead}Beyond noise: {found.count('grew')} grew and {found.count('shrank')} shrank, of {table.size} rows",
        ]
    if not lines:
        return ["Only the baseline has this event."]
    if options.children:
        lines.append("Each row includes what it calls.")
    if all(change.covers_runs for _, change in table.changes()):
        return [
            *lines,
            "The intervals hold for all rows at once, and cover sampling noise and the spread between runs.",
        ]
    return [
        *lines,
        "The intervals hold for all rows at once, but cover sampling noise only.",
        "To cover the spread between runs too, give several recordings to --base and --new.",
    ]


def regression_text(regression: Regression) -> str:
    table = regression.table
    where = f" in [{regression.side}]" if len(table.sides) > 2 else ""
    name = table.row_name(regression.row)
    return one_line(f"{name} grew{where} by {regression.percent:.2f}% of the baseline's {table.event}")
