"""`offperf.merge`."""

import os
from collections.abc import Iterable
from typing import Unpack

from offperf.analysis.report.options import ReportOptions
from offperf.api.keywords import (
    Names,
    QueryKeywords,
    StrPath,
    SymbolKeywords,
    listed,
    query_of,
    sort_text,
    symbol_options_of,
)
from offperf.api.report import ModeName, Report, mode_of
from offperf.export.formats import check_output_path, chosen_format, output_file
from offperf.fleet.fleet import Fleet
from offperf.io.input_files import protecting_inputs
from offperf.model.diagnostics import Diagnostic
from offperf.model.errors import OffperfError, UsageError


class Merged:
    """The sum of many recordings. Each call reads them anew, and none of them stays in memory."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def __repr__(self) -> str:
        return f"<offperf.Merged: {len(self.paths)} recordings>"

    @property
    def paths(self) -> list[str]:
        return list(self._fleet.paths)

    @property
    def left_out(self) -> list[OffperfError]:
        """Why recordings are missing from the latest result. Each error has the `path` of one."""
        return list(self._fleet.left_out)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """What has gone wrong so far in the recordings that were merged."""
        return list(self._fleet.diagnostics)

    def report(
        self,
        sort: Names | None = None,
        *,
        children: bool = True,
        mode: ModeName | None = None,
        parent: str | None = None,
        percent_limit: float = 0.0,
        relative: bool = False,
        full_source_path: bool = False,
        **query: Unpack[QueryKeywords],
    ) -> Report:
        """As `Profile.report`. The keys `host`, `kernel` and `recording` keep origins apart."""
        options = ReportOptions(
            sort=sort_text(sort),
            query=query_of(query),
            relative=relative,
            mode=mode_of(mode),
            children=children,
            parent=parent,
            full_source_path=full_source_path,
        )
        return Report(self._fleet.report(options).tables, percent_limit)

    def export(
        self, path: StrPath, format: str | None = None, *, sort: Names | None = None, **query: Unpack[QueryKeywords]
    ) -> None:
        """As `Profile.export`, but Parquet is a new folder. `sort` names the roots of the stacks, as in `host,comm`."""
        path, wanted = os.path.abspath(path), query_of(query)
        entry = chosen_format(format, path)
        if entry.name == "parquet":
            if sort is not None:
                raise UsageError("Parquet has a row for each sample, and no roots", remedy="Leave out sort.")
            self._fleet.write_dataset(wanted, path)
            return
        check_output_path(path)
        with protecting_inputs(path, self.paths):
            self._fleet.export(wanted, entry, output_file(path, entry), sort_text(sort))


def merge(
    recordings: StrPath | Iterable[StrPath],
    *,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **symbols: Unpack[SymbolKeywords],
) -> Merged:
    """Finds recordings as `offperf merge` does, in files, folders and patterns.

    `jobs` counts processes, and None is one for each CPU. With more than one, a script must do its work under
    `if __name__ == "__main__":`, since each process imports it. `scheduler` is the address of a Dask cluster.
    """
    return Merged(Fleet(list(map(os.fspath, listed(recordings))), symbol_options_of(symbols), jobs, scheduler))
