"""One Parquet row per sample."""

from collections.abc import Mapping
from itertools import chain
from typing import IO

from offperf.analysis.stack_table import StackTable
from offperf.api.arrow import SCHEMA_METADATA, SampleBatches


def write(table: StackTable, file: IO[bytes], constants: Mapping[str, str] = {}) -> None:
    """`constants` are further columns, each with one value."""
    from pyarrow.parquet import ParquetWriter

    batches = iter(SampleBatches(table, constants))
    first = next(batches)
    facts = {f"offperf.{name}": fact for name, fact in table.facts.items()}
    # Without Arrow's own schema in the file, every reader sees plain strings.
    with ParquetWriter(file, first.schema, compression="zstd", store_schema=False) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
        writer.add_key_value_metadata(SCHEMA_METADATA | facts)
