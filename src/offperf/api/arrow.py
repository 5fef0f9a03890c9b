"""Stack tables and results as Arrow tables. Importing this module needs PyArrow."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offperf.analysis.stack_table import StackTable, Weights
from offperf.model.columns import I32, Integers, distinct_values
from offperf.model.errors import OffperfError
from offperf.model.strings import valid_text

try:
    import pyarrow as pa
except ModuleNotFoundError as error:
    raise OffperfError(
        "data frames and Parquet need PyArrow", remedy='Install it with pip install ".[arrow]" in a clone of offperf.'
    ) from error

__all__ = ["SCHEMA_METADATA", "Dictionary", "SampleBatches", "null_if", "pa", "table_of_lists"]

SCHEMA_METADATA = {"offperf.schema_version": "1"}
"""The version rises when a column goes or changes its meaning, not when one is added."""

_ROWS_PER_BATCH = 1 << 16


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


class SampleBatches:
    """A row for each row of a table's weights."""

    def __init__(self, table: StackTable, constants: Mapping[str, str] = {}) -> None:
        self._constants = {name: Dictionary([value]) for name, value in constants.items()}
        self._table = table
        self._stacks = table.function_stacks()
        self._sampled = table.sampled_functions()
        functions = table.functions
        self._events = Dictionary([event.name for event in table.events])
        self._comms = Dictionary([thread.comm for thread in table.threads])
        self._pids = np.array([thread.pid for thread in table.threads], np.int32)
        self._tids = np.array([thread.tid for thread in table.threads], np.int32)
        self._dsos = Dictionary([table.binaries[function.binary].name for function in functions])
        self._symbols = Dictionary([function.name if function.resolved else None for function in functions])
        self._frames = Dictionary([function.name for function in functions])

    def __iter__(self) -> Iterator[Any]:
        """There is always a batch, so that there is a schema."""
        weights = self._table.weights
        for first in range(0, max(weights.size, 1), _ROWS_PER_BATCH):
            yield self._batch(weights.take(slice(first, first + _ROWS_PER_BATCH)))

    def _batch(self, weights: Weights) -> Any:
        stacks, sampled = self._stacks.take(weights.stack), self._sampled[weights.stack]
        columns = {
            "time": null_if(weights.time_ns.view(np.int64), 0),
            "event": self._events.at(weights.event),
            "comm": self._comms.at(weights.thread),
            "pid": self._pids[weights.thread],
            "tid": self._tids[weights.thread],
            "cpu": null_if(weights.cpu, -1),
            "period": weights.period.view(np.int64),
            "dso": self._dsos.at(sampled),
            "symbol": self._symbols.at(sampled),
            "stack": pa.ListArray.from_arrays(stacks.starts.astype(np.int32), self._frames.at(stacks.items)),
        }
        columns |= {name: value.at(np.zeros(weights.size, np.int32)) for name, value in self._constants.items()}
        return pa.record_batch(columns).replace_schema_metadata(SCHEMA_METADATA)
