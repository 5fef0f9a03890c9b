"""The insn, insnlen, disasm and srccode fields."""

from functools import cache

import numpy as np

from offperf.analysis.sampled_code import CodeReader
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, GrowingTable, RowGrouper
from offperf.model.escaping import one_tabbed_line
from offperf.model.strings import Text, decode_name
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.parts import per_distinct

_CR = "\r"


def instruction_fields(code: CodeReader, samples: SampleBatch, fields: frozenset[str]) -> Text:
    found, of_sample = code.instructions(samples)

    def spell(index: int) -> str:
        entry = found[index]
        text = f" ilen: {len(entry[0].code) if entry else 0}" if "insnlen" in fields else ""
        text += f" insn: {entry[0].code.hex(' ')}" if entry and "insn" in fields else ""
        return text + (f"\t\t{one_tabbed_line(entry[1])}" if entry and "disasm" in fields else "")

    return per_distinct(spell, of_sample)


class _LastPlaces(GrowingTable):
    place: I64


class SourceCode:
    """A sample's line of source, printed when it differs from the last one printed for its thread."""

    def __init__(self, profile: ResolvedProfile) -> None:
        self._profile = profile
        self._last_of_thread = _LastPlaces(place="i8")
        self._thread_ids = RowGrouper()
        self._lines_of = cache(self._read)

    def line(self, binary: int, file: int, line: int) -> str | None:
        lines = self._lines_of(binary, file) if file >= 0 else []
        return lines[line - 1] if 0 < line <= len(lines) else None

    def places(self, samples: SampleBatch) -> tuple[I32, I32, I32]:
        """The binary, file and line of each sample."""
        frames = self._profile.symbols.frames_of(samples.location, inline=False, lines=True)
        return self._profile.symbols.binary_of(samples.location), frames.file, frames.line

    def parts(self, samples: SampleBatch) -> Text:
        binaries, files, lines = self.places(samples)
        text = per_distinct(self._spell, binaries, files, lines)
        assert text.ids is not None
        rows = np.flatnonzero(np.diff(text.table.starts)[text.ids])
        threads, new = self._thread_ids.add(self._profile.threads.tid[samples.thread])
        self._last_of_thread.extend(len(new), place=-1)
        rows = rows[np.argsort(threads[rows], kind="stable")]
        place, thread = files[rows].astype(np.int64) << 32 | lines[rows], threads[rows]
        starts_thread = np.diff(thread, prepend=-1) != 0
        before = np.where(starts_thread, self._last_of_thread.place[thread], np.roll(place, 1))
        self._last_of_thread.place[thread] = place
        shown = np.zeros(samples.size, bool)
        shown[rows[place != before]] = True
        return per_distinct(self._spell, binaries, np.where(shown, files, -1), lines)

    def _spell(self, binary: int, file: int, line: int) -> str:
        text = self.line(binary, file, line)
        return "" if text is None else f"|{line:<8} {one_tabbed_line(text.removesuffix(_CR))}\n"

    def _read(self, binary: int, file: int) -> list[str]:
        symbols = self._profile.symbols
        path = symbols.source_files[file]
        found = symbols.locator.source(self._profile.binaries[binary], path)
        if found is None:
            remedy = "Put it under --symfs."
            self._profile.diagnostics.add("source-missing", "the source file was not found", path=path, remedy=remedy)
            return []
        return [decode_name(line) for line in bytes(found.data).split(b"\n")]
