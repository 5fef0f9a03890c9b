"""Code that a JIT compiler wrote into anonymous memory."""

from functools import cached_property

from offperf.model.diagnostics import Cause
from offperf.model.errors import SymbolFileError
from offperf.objfile.jit_map import read_jit_map
from offperf.objfile.symbol_table import SymbolTable
from offperf.resolve.images import Image
from offperf.resolve.search import Place, Role


class JitMapImage(Image):
    """Named by a perf-PID.map, whose addresses are runtime addresses."""

    @cached_property
    def symbols(self) -> SymbolTable:
        places = self.locator.places
        bound = [place for pid, place in places.jit_files if pid == self.binary.pid]
        for place in bound or [places.recorded(self.binary.path), *places.named(self.binary.path)]:
            if (data := self.search.read(place)) is not None and (table := self._parsed(place, data)) is not None:
                return table
        return SymbolTable.of()

    @property
    def gap_cause(self) -> Cause:
        return Cause.NO_SYMBOL if len(self.symbols) else self._cause_of_absence(Cause.JIT_MAP_MISSING)

    @property
    def origin(self) -> str:
        return "j" if len(self.symbols) else "!"

    def _parsed(self, place: Place, data: memoryview) -> SymbolTable | None:
        diagnostics = self.locator.diagnostics
        try:
            table, overlaps, skipped_lines = read_jit_map(data, place.shown)
        except SymbolFileError as error:
            self.search.note_damage(place.shown, error)
            diagnostics.add("jit-map-unusable", error.cause, path=place.shown)
            return None
        self.search.use(Role.JIT_MAP, place, data, asked_as=self.binary.path)
        if overlaps:
            diagnostics.add(
                "jit-map-overlaps",
                f"lines that share addresses with another: {overlaps}. A map has no times, so the later line wins",
                path=place.shown,
                remedy="A jitdump file has times.",
            )
        if skipped_lines:
            diagnostics.add("skipped-lines", f"lines that are no symbol: {skipped_lines}", path=place.shown, warn=False)
        return table
