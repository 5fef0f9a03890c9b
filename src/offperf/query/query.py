"""The one value that says what is asked of a recording, for the command line, Python, the browser and fleets alike."""

from typing import NamedTuple

from offperf.query.filters import Filters
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.choice import SourceOptions, with_chosen_source


class Transforms(NamedTuple):
    """Changes to every stack. A pattern is searched for in a frame's function name, binary path and source path."""

    focus: tuple[str, ...] = ()
    """Keeps the samples that have a frame for each of these patterns."""
    without: tuple[str, ...] = ()
    """Drops the samples that have a frame for any."""
    hide_frames: tuple[str, ...] = ()
    only_frames: tuple[str, ...] = ()
    root_at: tuple[str, ...] = ()
    """A stack starts at its outermost match. One that has none stays whole."""
    fold_recursion: bool = False
    short_names: bool = False
    my_code: bool = False
    """Hides all frames but the user's own, as `query/my_code.py` tells them, and shows inlined ones by default."""

    @property
    def has_patterns(self) -> bool:
        return any((self.focus, self.without, self.hide_frames, self.only_frames, self.root_at, self.my_code))


class Query(NamedTuple):
    event: str | None = None
    """None means all of them."""
    filters: Filters = Filters()
    inline: bool | None = None
    """None expands DWARF-unwound frames only, as perf does by default."""
    max_stack: int | None = None
    """Keeps only so many inner frames. Recorded and unwound ones count apart, and inlined ones not at all."""
    transforms: Transforms = Transforms()
    weight: str | None = None
    """A tracepoint field that takes the place of the period."""
    source: SourceOptions = SourceOptions()

    def samples_of(self, profile: ResolvedProfile) -> ResolvedProfile:
        """The profile to put this query to. Its samples are derived from the records if the event calls for that."""
        return with_chosen_source(profile, self.event, self.source)

    def filtered(self, **changes: object) -> "Query":
        return self._replace(filters=self.filters._replace(**changes))  # type: ignore[arg-type]
