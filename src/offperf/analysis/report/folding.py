"""Reads a report's samples, and sums those that none of its columns could tell apart."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offperf.analysis.report.figures import own_quantities
from offperf.analysis.report.keys.key import SortKey
from offperf.analysis.report.keys.sample import sockets
from offperf.analysis.report.keys.scheduling import PARALLELISM, WAIT_KEYS
from offperf.analysis.report.observations import MODE_OF_QUANTITY, Observations
from offperf.analysis.report.options import Mode, ReportOptions
from offperf.analysis.report.table import Layout
from offperf.model.aggregate import Fold
from offperf.model.batch import SampleBatch
from offperf.model.columns import Integers
from offperf.model.tables import CPU_MODE_MASK
from offperf.query.samples import folded
from offperf.resolve.profile import ResolvedProfile

_LATENCY_STEPS = 1024
"""Sums are whole numbers, and a tracepoint's period of 1 must still be shared among many threads."""


def observe(
    profile: ResolvedProfile, options: ReportOptions, layout: Layout, keys: Sequence[SortKey], *, stacks: bool
) -> Observations:
    """Sums the samples in the time ranges and on the CPUs asked for.

    Each quantity that is shown besides the period and the count becomes an extra column.
    """
    reading_keys = [key for key in keys if key.reads is not None]
    quantities = (own_quantities(layout.shown) - {"period", "samples"}) | ({"squares"} if options.squares else set())
    if options.parallelism:
        reading_keys.append(PARALLELISM)
    parallelism = "latency" in quantities or PARALLELISM in reading_keys
    start = Observations(profile, options, SampleBatch.joined([]), {})

    def fold_all(batches: Iterable[SampleBatch]) -> SampleBatch:
        fold = Fold(keep_records=bool(reading_keys))
        # The empty batch gives the result its columns, even if there are no samples.
        for batch in chain([start.rows], (batch for batch in batches if batch.size)):
            found = _counted(start._replace(rows=batch))
            amounts = {name: _quantity(found, name) for name in quantities}
            fold.add(found.rows, _distinctions(found, reading_keys), amounts)
        rows = fold.rows()
        if "latency" in quantities:
            steps = np.minimum(rows.extra["latency"] * _LATENCY_STEPS, 2.0**63)  # A damaged period can be any number.
            return rows.with_extra(latency=np.rint(steps).astype(np.uint64))
        return rows

    settings = (options.mode, options.hide_unresolved, options.socket, options.time_quantum_ns, options.raw_trace)
    fold_key = (settings, tuple(key.name for key in reading_keys), frozenset(quantities))
    may_sum = not options.squares and all(key in WAIT_KEYS for key in reading_keys)
    rows = folded(
        profile,
        options.query,
        stacks=stacks,
        fold=fold_all,
        fold_key=fold_key,
        parallelism=parallelism,
        may_sum=may_sum,
    )
    return start._replace(rows=rows, everything=rows)


def _counted(found: Observations) -> Observations:
    options, function_of = found.options, found.profile.symbols.function_of
    if options.hide_unresolved:
        found = found.take(function_of(found.location) >= 0)
    if options.mode is Mode.MEMORY:
        return found._replace(rows=found.rows._replace(period=np.maximum(found.weight(), np.uint64(1))))
    if options.mode is not Mode.BRANCHES:
        return found
    from offperf.sources.branches import branches_of

    found = found._replace(rows=branches_of(found.profile, found.rows))
    if options.hide_unresolved:
        return found.take((function_of(found.source) >= 0) & (function_of(found.location) >= 0))
    return found


def _distinctions(found: Observations, keys: Sequence[SortKey]) -> list[Integers]:
    columns = [column for key in keys if key.reads for column in key.reads(found)]
    if found.options.mode is Mode.BRANCHES:
        columns += [found.source, found.of_branch("type"), found.of_branch("new_type")]
    return columns if found.options.socket is None else [*columns, sockets(found)]


def _quantity(found: Observations, name: str) -> NDArray[Any]:
    period = found.rows.period
    if name in MODE_OF_QUANTITY:
        return np.where(found.rows.misc & CPU_MODE_MASK == MODE_OF_QUANTITY[name], period, np.uint64(0))
    if name == "latency":
        return period / found.rows.extra.get("parallelism", 1)
    if name == "squares":
        return np.square(period, dtype=np.float64)
    if name == "weight1":
        return found.weight()
    return found.fields.ins_lat if name == "weight2" else found.fields.retire_lat
