"""Keys that describe a recorded branch."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from offperf.analysis.report.keys import code
from offperf.analysis.report.keys.key import Cells, SortKey, dense_ranks, number_key, ranks_of
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.options import Mode
from offperf.analysis.report.places import Places
from offperf.model.columns import I32, Integers, group_rows
from offperf.model.tables import CpuMode


def _ends(found: Observations, locations: I32, *, lines: bool = False) -> Places:
    """A branch record does not say which mode an end was in; perf calls one in no mapping the hypervisor's."""
    places = Places.at(found.profile, found.options, locations, lines=lines)
    return places._replace(cpu_mode=np.where(places.binary < 0, np.uint8(CpuMode.HYPERVISOR), places.cpu_mode))


def _end_keys(
    name: str,
    headers: tuple[str, str],
    meaning: str,
    ids: Callable[[Places], Sequence[Integers]],
    cells: Callable[[Places], Cells],
    *,
    lines: bool = False,
    align: str = "<",
) -> list[SortKey]:
    def key(end: str, header: str, noun: str, locations_of: Callable[[Observations], I32]) -> SortKey:
        def identify(found: Observations) -> list[Integers]:
            locations = locations_of(found)
            distinct = group_rows(locations)
            places = _ends(found, locations[distinct.first_row], lines=lines)
            return [dense_ranks(ids(places), places.size).astype(np.int32)[distinct.of_row]]

        return SortKey(
            f"{name}_{end}",
            header,
            f"{meaning} of the branch's {noun}",
            lambda found, _: cells(_ends(found, locations_of(found), lines=lines))._replace(order=()),
            identify,
            align=align,
        )

    return [
        key("from", headers[0], "source", lambda found: found.source),
        key("to", headers[1], "target", lambda found: found.location),
    ]


def _symbol_ids(places: Places) -> list[Integers]:
    return [code.function_ranks(places), np.where(places.function < 0, places.runtime_addr.view(np.int64), 0)]


def _dso_ids(places: Places) -> list[Integers]:
    return [~code.dso_ids(places)[0]]


def _dso_cells(places: Places) -> Cells:
    """perf makes room only for the binaries in which it found a symbol (hists__calc_col_len)."""
    cells = code.dso_cells(places)
    named = compress(cells.labels, (places.function >= 0).tolist())
    return cells._replace(width=max(map(len, named), default=0), clipped=True)


def _address_cells(places: Places) -> Cells:
    values = [
        code.long_address(address) if name is None else f"{name}+{offset:#x}" if offset else name
        for name, offset, address in zip(
            code.function_names(places), places.symbol_offset.tolist(), places.shown_addr.tolist(), strict=True
        )
    ]
    return Cells(values, list(map(str.__add__, code.levels(places), values)))


def _line_cells(places: Places) -> Cells:
    labels = code.srcline_labels(places)
    return Cells(labels, labels)


def _predictions(found: Observations) -> Integers:
    return np.where(found.of_branch("predicted"), 0, 2 - found.of_branch("mispredicted"))


def _ipc_cells(found: Observations, places: Places) -> Cells:
    from offperf.analysis.report.ipc import instructions_per_cycle

    functions = places.function.tolist()
    measured = instructions_per_cycle(found, set(functions))
    figures = [measured.get(function, (0.0, 0.0)) if function >= 0 else None for function in functions]
    labels = ["-" if pair is None else f"{pair[0]:<5.2f} [{pair[1]:5.1f}%]" for pair in figures]
    return Cells([pair and pair[0] for pair in figures], labels)


BRANCH_KEYS = [
    key._replace(mode=Mode.BRANCHES)
    for key in (
        *_end_keys("dso", ("Source Shared Object", "Target Shared Object"), "the binary", _dso_ids, _dso_cells),
        *_end_keys(
            "symbol", ("Source Symbol", "Target Symbol"), "the function", _symbol_ids, code.symbol_cells, align=""
        ),
        number_key(
            "mispredict",
            "Branch Mispredicted",
            "whether it was mispredicted",
            _predictions,
            ("N", "Y", "N/A").__getitem__,
            named=True,
        ),
        number_key(
            "in_tx",
            "Branch in transaction",
            "whether it was in a hardware transaction",
            lambda found: found.of_branch("in_transaction"),
            ".T".__getitem__,
        ),
        number_key(
            "abort",
            "Transaction abort",
            "whether it aborted a hardware transaction",
            lambda found: found.of_branch("aborted"),
            ".A".__getitem__,
        ),
        number_key(
            "cycles",
            "Basic Block Cycles",
            "the cycles since the branch before",
            lambda found: found.of_branch("cycles"),
            lambda cycles: str(cycles or "-"),
            descending=True,
        ),
        *_end_keys(
            "srcline",
            ("From Source:Line", "To Source:Line"),
            "the source line",
            lambda places: [ranks_of(code.srcline_labels(places))],
            _line_cells,
            lines=True,
        ),
        SortKey(
            "ipc_lbr",
            code.IPC_NULL.header,
            "instructions per cycle in the target's function",
            _ipc_cells,
            of_places=code.symbol_ids,
            reads=lambda found: [found.rows.extra["block_start"], found.of_branch("cycles")],
        ),
        *_end_keys(
            "addr",
            ("Source Address", "Target Address"),
            "the symbol and offset",
            lambda places: [*_dso_ids(places), places.runtime_addr.view(np.int64)],
            _address_cells,
            align="",
        ),
    )
]
