"""What `-c change` says in every format."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from offperf.analysis.diff.matches import Match, MatchKind
from offperf.analysis.diff.options import DiffOptions
from offperf.analysis.diff.result import DiffTable, Regression
from offperf.analysis.diff.statistics import Change
from offperf.model.escaping import one_line
from offperf.text.amounts import readable

if TYPE_CHECKING:
    from offperf.analysis.diff.growth import Growth

_MOST_NAMES = 3
_MATCH_TITLES = {
    MatchKind.BINARY: "Same binary",
    MatchKind.RENAMED: "Renamed",
    MatchKind.POSITION: "Same function",
    MatchKind.VERSIONS: "Compiled versions",
    MatchKind.LINES: "Renumbered",
    MatchKind.INLINING: "Moved by inlining",
    MatchKind.MOVED: "Cost moved",
    MatchKind.REPLACED: "Replaced",
}


def verdicts(change: Change) -> list[str]:
    """Each row's verdict. One that gained more than it took from others grew; one that gave them under half shrank."""
    rows = zip(change.significant.tolist(), change.amount.tolist(), change.moved.tolist(), strict=True)
    return [_verdict(amount, moved) if significant else "noise" for significant, amount, moved in rows]


def _verdict(amount: float, moved: float) -> str:
    if amount > 0:
        return "grew" if moved < amount else "moved"
    return "shrank" if moved > amount / 2 else "moved"


def amount_text(table: DiffTable, amount: float, *, in_units: bool, signed: bool = True) -> str:
    if in_units:
        return readable(amount, in_nanoseconds=table.in_nanoseconds, signed=signed)
    return f"{round(amount):{'+' if signed else ''}}"


def change_cells(
    table: DiffTable, change: Change, *, for_programs: bool = False, in_units: bool = False, aligned: bool = True
) -> dict[str, list[str]]:
    """The cells of each row's change, by column title. `for_programs`, each holds a bare number."""
    low, amounts, high = (
        [amount_text(table, one, in_units=in_units) for one in (change.amount + sign * change.margin).tolist()]
        for sign in (-1, 0, 1)
    )
    if for_programs:
        interval = {"Low": low, "High": high}
    else:
        left, right = (max(map(len, bounds), default=0) if aligned else 0 for bounds in (low, high))
        interval = {"95% interval": [f"{a:>{left}} .. {b:>{right}}" for a, b in zip(low, high, strict=True)]}
    unit = "" if for_programs else "%"
    return {
        "Change": amounts,
        **interval,
        "Of total": [f"{share:+.2f}{unit}" for share in table.of_baseline(change.amount).tolist()],
        "Verdict": verdicts(change),
    }


def change_summary(table: DiffTable, options: DiffOptions, *, in_units: bool = False) -> list[str]:
    """The sentences above a table."""
    base, lines = table.sides[0], []
    for index, change in table.changes():
        side, found = table.sides[index], verdicts(change)
        assert side.total_change
        lead = f"[{index}] " if len(table.sides) > 2 else ""
        growth = f" ({100 * (side.total - base.total) / base.total:+.2f}%)" if base.total else ""
        total = f"Mean total period of {base.runs} and {side.runs} runs" if change.covers_runs else "Total period"
        before, after = (amount_text(table, one.total, in_units=in_units, signed=False) for one in (base, side))
        (amount,), (interval,), _, (verdict,) = change_cells(table, side.total_change, in_units=in_units).values()
        subject = "The total that passes the filters" if table.is_filtered else "The total"
        verdict = "is within noise" if verdict == "noise" else verdict
        moved = f", {found.count('moved')} only moved" if "moved" in found else ""
        counts = f"{found.count('grew')} grew and {found.count('shrank')} shrank{moved}"
        lines += [
            f"{lead}{total}: {before} -> {after}{growth}",
            f"{lead}{subject} {verdict}: {amount}, with a 95% interval of {interval}",
            f"{lead}Beyond noise: {counts}, of {table.size} rows",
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


def table_matches(table: DiffTable, of_names: Iterable[Match]) -> list[Match]:
    """The matches to list with a table. Those that bear most on a verdict come first."""
    moves = (move for side in table.sides for move in side.moves)
    return sorted(dict.fromkeys((*moves, *of_names)), key=lambda match: match.kind is MatchKind.VERSIONS)


def match_parts(match: Match) -> tuple[str, str, str]:
    """A title, and the names before and after."""

    def listed(names: tuple[str, ...]) -> str:
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        return one_line(", ".join(names[:_MOST_NAMES]) + more) or "no samples"

    return _MATCH_TITLES[match.kind], listed(match.before), listed(match.after)


def growth_parts(growth: "Growth", *, in_units: bool) -> list[tuple[str, str, str]]:
    """An amount, where it arose, and the source or name that goes with that."""
    table = growth.regression.table
    lines = (
        (
            amount,
            f"at {(line.file or '').rpartition('/')[2]}:{line.after_line}",
            (line.text or "").strip().expandtabs(1),
        )
        for line, amount in growth.lines
    )
    parts = [*lines, *((amount, "called from", name) for name, amount in growth.callers)]
    return [(amount_text(table, amount, in_units=in_units), one_line(at), one_line(text)) for amount, at, text in parts]


def regression_text(regression: Regression) -> str:
    table = regression.table
    where = f" in [{regression.side}]" if len(table.sides) > 2 else ""
    name = "the total" if regression.row is None else table.row_name(regression.row)
    return one_line(f"{name} grew{where} by {regression.percent:.2f}% of the baseline's {table.event}")
