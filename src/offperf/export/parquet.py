"""One Parquet row per sample."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import IO

from offperf.export.arrow import SCHEMA_METADATA, pa, sample_batch
from offperf.model.aggregate import Aggregate

_ROWS_PER_GROUP = 1 << 16


def write(tables: Iterable[Aggregate], file: IO[bytes], constants: Mapping[str, str] = {}) -> int:
    """Writes one or more tables, and gives the number of rows. `constants` are further columns of one value."""
    from pyarrow.parquet import ParquetWriter

    first = next(others := iter(tables))
    facts = {f"offperf.{name}": fact for name, fact in first.catalog.facts.items()}
    schema, waiting, written = sample_batch(first.take(slice(0)), constants).schema, [], 0
    # Without Arrow's own schema in the file, every reader sees plain strings.
    with ParquetWriter(file, schema, compression="zstd", store_schema=False) as writer:
        for table in chain([first], others):
            waiting.append(sample_batch(table, constants))
            written += table.rows.size
            if sum(map(len, waiting)) >= _ROWS_PER_GROUP:
                writer.write_table(pa.Table.from_batches(waiting).unify_dictionaries())
                waiting.clear()
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting).unify_dictionaries())
        writer.add_key_value_metadata(SCHEMA_METADATA | facts)
    return written
