"""What results that are tables share: they become Arrow tables, and show in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any, TypeVar, overload

from offperf.model.strings import valid_text

if TYPE_CHECKING:
    import pyarrow

NOTEBOOK_ROWS = 25
_Row = TypeVar("_Row")


class Tabular(ABC):
    @abstractmethod
    def _column_sets(self) -> list[dict[str, list[Any]]]:
        """The rows, a part at a time. Parts need not have the same columns."""

    def _shown_columns(self) -> dict[str, list[Any]]:
        return self._all_columns()

    def _all_columns(self) -> dict[str, list[Any]]:
        parts = self._column_sets()
        columns: dict[str, list[Any]] = {name: [] for part in parts for name in part}
        for part in parts:
            size = len(next(iter(part.values())))
            for name, values in columns.items():
                values += part.get(name, [None] * size)
        return columns

    def to_arrow(self) -> "pyarrow.Table":
        """The rows as a table for pandas, Polars or DuckDB. It needs the extra `arrow`."""
        from offperf.export.arrow import table_of_lists

        return table_of_lists(self._all_columns())

    def _repr_html_(self) -> str:
        columns = self._shown_columns()
        size = len(next(iter(columns.values()), ()))
        head = "".join(f"<th>{escape(valid_text(name))}</th>" for name in columns)
        rows = zip(*(values[:NOTEBOOK_ROWS] for values in columns.values()), strict=True)
        body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
        extent = f"The first {NOTEBOOK_ROWS} of {size:,} rows" if size > NOTEBOOK_ROWS else f"Rows: {size}"
        # The classes keep MathJax from reading a name such as `$0x1,$0x2` as a formula.
        table = (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
        )
        return f"{table}<p>{extent}</p>"


class TabularRows(Sequence[_Row], Tabular):
    """A table that is also a sequence of row objects."""

    def __init__(self, parts: list[dict[str, list[Any]]], rows: list[_Row]) -> None:
        self._parts = parts
        self._rows = rows

    def _column_sets(self) -> list[dict[str, list[Any]]]:
        return self._parts

    @overload
    def __getitem__(self, index: int) -> _Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[_Row]: ...
    def __getitem__(self, index: int | slice) -> _Row | list[_Row]:
        return self._rows[index]

    def __len__(self) -> int:
        return len(self._rows)


def _cell(value: Any) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"<td>{value:.2f}</td>" if isinstance(value, float) else f"<td>{value}</td>"
    return f'<td style="text-align:left">{"" if value is None else escape(valid_text(str(value)))}</td>'
