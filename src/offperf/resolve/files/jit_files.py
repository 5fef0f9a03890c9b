"""Finds and reads the JIT maps and dumps of a recording's processes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offperf.model.columns import U64, Mask
from offperf.model.errors import SymbolFileError
from offperf.model.tables import Binary
from offperf.objfile.files import uncompressed
from offperf.objfile.jit_map import JitMap, read_jit_map
from offperf.objfile.jitdump import Jitdump, is_jitdump
from offperf.resolve.files.jit_owners import CodeOwners
from offperf.resolve.files.search import FileRole, Outcome, Place, Search

if TYPE_CHECKING:
    from offperf.resolve.files.locator import Locator

_MAP_NAME = re.compile(r"perf-[0-9]{1,10}\.map")


class FoundMap(NamedTuple):
    place: Place
    data: memoryview
    contents: JitMap


class JitFiles:
    def __init__(self, locator: "Locator") -> None:
        self._recording = locator.recording
        self._locator = locator
        self._known_owners: tuple[int, CodeOwners] | None = None
        self._bound = [(pid, place, _holds_jitdump(place)) for pid, place in locator.places.jit_files]

    def bound_dumps(self) -> dict[int, list[Place]]:
        """Those that the user or a pack gave for each pid."""
        found: dict[int, list[Place]] = {}
        for pid, place, is_dump in self._bound:
            if is_dump:
                found.setdefault(pid, []).append(place)
        return found

    def maps(self, binary: Binary) -> list[FoundMap]:
        """All that are bound to the binary's process, or else the one that is its own."""
        search = self._locator.search(binary)
        if bound := [place for pid, place, is_dump in self._bound if pid == binary.pid and not is_dump]:
            return list(self._read_maps(search, bound))
        named = list(self._read_maps(search, list(self._locator.places.recorded_or_named(binary.path))))
        places = {found.place for found in named}
        if len(named) < 2 and places.issuperset(self._brought_maps):
            return named
        if own := [found for found in named if binary.pid in self._hits(found)]:
            return [max(own, key=lambda found: self._hits(found)[binary.pid])]
        return self._map_of_another_name(binary) or named[:1]

    def lists_code_in(self, binary: Binary, start: U64, end: U64) -> Mask:
        """For each range of addresses, whether a function in the map of the binary's process starts there."""
        listed = np.zeros(len(start), np.bool_)
        for found in self.maps(binary):
            starts = np.sort(found.contents.symbols.start)
            listed |= np.searchsorted(starts, start) < np.searchsorted(starts, end)
        return listed

    def dump(self, binary: Binary, bound: Place | None) -> Jitdump | None:
        search, diagnostics = self._locator.search(binary), self._locator.diagnostics
        places = [bound] if bound else self._locator.places.recorded_or_named(binary.path)
        found = dict(self._read_dumps(search, places))
        if not bound and (len(found) > 1 or (found and binary.name != f"jit-{binary.pid}.dump")):
            found = self._best_fitting(binary, found)
        for place, dump in found.items():
            search.use(FileRole.JITDUMP, place, dump.data, asked_as=binary.path)
            if dump.whole_bytes < len(dump.data):
                problem = f"it is cut short or damaged at offset {dump.whole_bytes:#x}"
                diagnostics.add("jitdump-cut", f"{problem}; the code logged before that is used", path=place.shown)
            return dump
        diagnostics.add(
            "jitdump-missing",
            f"the jitdump of process {binary.pid} is missing or unreadable",
            path=binary.path,
            remedy=f"Copy it from the recorded machine and pass --jit-map {binary.pid}=FILE.",
            warn=False,
        )
        return None

    def parsed_dump(self, place: Place, data: memoryview) -> Jitdump:
        return self._locator.cache.get(("jitdump", place.shown), lambda: Jitdump(data, place.shown))

    @property
    def _owners(self) -> CodeOwners:
        """A stream that is still arriving may have brought more mappings."""
        side = self._recording.side
        if self._known_owners is None or self._known_owners[0] < side.size:
            self._known_owners = side.size, CodeOwners(side)
        return self._known_owners[1]

    @cached_property
    def _brought_maps(self) -> list[Place]:
        return self._locator.places.brought_files("/tmp", _MAP_NAME)

    @cached_property
    def _maps_by_owner(self) -> dict[int, list[tuple[int, FoundMap]]]:
        """Each brought map, with its hits, under the one process whose code it lists best, unless its name fits."""
        by_owner: dict[int, list[tuple[int, FoundMap]]] = {}
        for place in self._brought_maps:
            with suppress(SymbolFileError):
                found = self._parsed_map(place, _contents(place))
                hits = self._hits(found)
                named_pid = int(re.sub(r"\D", "", place.path.rpartition("/")[2]))
                most = max(hits.values(), default=0) if named_pid not in hits else 0
                if len(best := [pid for pid, count in hits.items() if count == most]) == 1:
                    by_owner.setdefault(best[0], []).append((most, found))
        return by_owner

    def _map_of_another_name(self, binary: Binary) -> list[FoundMap]:
        if binary.pid not in self._maps_by_owner:
            return []
        hits, found = max(self._maps_by_owner[binary.pid], key=lambda pair: pair[0])
        message = f"taken as the map of process {binary.pid}, whose generated code holds {hits} of its functions"
        self._locator.diagnostics.add("jit-map-matched", message, path=found.place.shown, warn=False)
        return [found]

    def _hits(self, found: FoundMap) -> dict[int, int]:
        return self._owners.hits(found.contents.symbols.start)

    def _best_fitting(self, binary: Binary, dumps: dict[Place, Jitdump]) -> dict[Place, Jitdump]:
        """The best first. Where addresses do not tell, a dump is of the process that mapped one when it began."""
        mappers, misfit_of = self._owners.dump_mappers[binary.name], {}
        for place, dump in dumps.items():
            hits = self._owners.hits(np.array([load.runtime_addr for load in dump.loads], np.uint64))
            began = dump.loads[0].timestamp if dump.loads and not dump.counts_cycles else None
            misfits = {pid: (pid not in hits, abs(began - at) if began else 0) for pid, at in mappers.items()}
            if (own := misfits.get(binary.pid, (True, 0))) == min(misfits.values(), default=own):
                misfit_of[place] = own
            else:
                detail = f"it is the dump of process {min(misfits, key=misfits.__getitem__)}"
                self._locator.search(binary).note(place.shown, Outcome.NOT_USEFUL, detail)
        return {place: dumps[place] for place in sorted(misfit_of, key=misfit_of.__getitem__)}

    def _read_maps(self, search: Search, places: list[Place]) -> Iterator[FoundMap]:
        for place in places:
            try:
                if (data := search.read(place)) is not None:
                    yield self._parsed_map(place, data)
            except SymbolFileError as error:
                search.note_damage(place.shown, error)
                self._locator.diagnostics.add("jit-map-unusable", error.cause, path=place.shown)

    def _parsed_map(self, place: Place, data: memoryview) -> FoundMap:
        contents = self._locator.cache.get(("jit map", place.shown), lambda: read_jit_map(data, place.shown))
        return FoundMap(place, data, contents)

    def _read_dumps(self, search: Search, places: Iterable[Place]) -> Iterator[tuple[Place, Jitdump]]:
        for place in places:
            try:
                if (data := search.read(place)) is not None:
                    yield place, self.parsed_dump(place, data)
            except SymbolFileError as error:
                search.note_damage(place.shown, error)


def _contents(place: Place) -> memoryview:
    return uncompressed(place.tree.read(place.path) or memoryview(b""), place.shown)


def _holds_jitdump(place: Place) -> bool:
    with suppress(SymbolFileError):
        return is_jitdump(_contents(place))
    return False
