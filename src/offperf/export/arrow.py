"""Samples and results as Arrow tables. Importing this module needs PyArrow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offperf.io.address_space import check_room_to_load
from offperf.model.aggregate import Aggregate
from offperf.model.catalog import Catalog
from offperf.model.columns import I32, Integers, distinct_values
from offperf.model.errors import OffperfError
from offperf.model.strings import valid_text

check_room_to_load("pyarrow", megabytes=224)
try:
    import pyarrow as pa
except ModuleNotFoundError as error:
    raise OffperfError(
        "data frames and Parquet need PyArrow", remedy='Install it with pip install ".[arrow]" in a clone of offperf.'
    ) from error

__all__ = ["SCHEMA_METADATA", "Dictionary", "function_columns", "null_if", "pa", "sample_batch", "table_of_lists"]

SCHEMA_METADATA = {"offperf.schema_version": "1"}
"""The version rises when a column goes or changes its meaning, not when one is added."""


class Dictionary:
    """Makes dictionary-encoded columns, whose values pandas wants distinct."""

    def __init__(self, names: Sequence[str | None]) -> None:
        known = [number for number, name in enumerate(names) if name is not None]
        values, ids = distinct_values(names[number] for number in known)
        self._values = pa.array(values, pa.string())
        self._index: I32 = np.full(len(names) + 1, -1, np.int32)
        self._index[known] = ids

    def at(self, ids: Integers) -> Any:
        """Null for the id -1."""
        return pa.DictionaryArray.from_arrays(null_if(self._index[ids], -1), self._values)


def null_if(values: NDArray[Any], missing: int) -> Any:
    return pa.array(values, mask=values == missing)


def table_of_lists(columns: Mapping[str, list[Any]]) -> Any:
    return pa.table(
        {valid_text(name): _array(values, is_address=name == "address") for name, values in columns.items()}
    )


def _array(values: list[Any], *, is_address: bool) -> Any:
    """A column of mixed types, such as a field that two tracepoints declare differently, becomes text."""
    types = set(map(type, values)) - {type(None)}
    if types == {int}:
        low, high = (pick(filter(None, values), default=0) for pick in (min, max))
        if low >= 0 or high < 1 << 63:
            return pa.array(values, pa.uint64() if is_address or high >= 1 << 63 else pa.int64())
    elif types and (types <= {int, float} or types in ({bool}, {bytes})):
        return pa.array(values)
    return pa.array([None if value is None else valid_text(str(value)) for value in values], pa.string())


def sample_batch(table: Aggregate, constants: Mapping[str, str] = {}) -> Any:
    """A row for each row of an aggregate that goes by names."""
    catalog, rows, threads = table.catalog, table.rows, table.catalog.threads
    starts, frames = table.tree.flatten(rows.stack)
    names = Dictionary([function.name for function in catalog.functions])
    dsos, symbols = function_columns(catalog, catalog.frames.symbol[table.own_frame])
    columns = {
        "time": null_if(rows.time_ns.view(np.int64), 0),
        "event": Dictionary([event.name for event in catalog.events]).at(rows.event),
        "comm": Dictionary(catalog.comms).at(threads.comm[rows.thread]),
        "pid": threads.pid[rows.thread],
        "tid": threads.tid[rows.thread],
        "cpu": null_if(rows.cpu, -1),
        "period": rows.period.view(np.int64),
        "dso": dsos,
        "symbol": symbols,
        "stack": pa.ListArray.from_arrays(starts.astype(np.int32), names.at(catalog.frames.function[frames])),
    }
    columns |= {name: Dictionary([value]).at(np.zeros(rows.size, np.int32)) for name, value in constants.items()}
    return pa.record_batch(columns).replace_schema_metadata(SCHEMA_METADATA)


def function_columns(catalog: Catalog, functions: I32) -> tuple[Any, Any]:
    """Their binaries, and their names where they have any."""
    dsos = Dictionary([catalog.binaries[function.binary].name for function in catalog.functions])
    symbols = Dictionary([function.name if function.resolved else None for function in catalog.functions])
    return dsos.at(functions), symbols.at(functions)
