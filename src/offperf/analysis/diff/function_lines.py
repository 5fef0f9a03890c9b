"""One function before and after: its lines, matched across edits, and its callers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.source_view import FunctionKey, FunctionLine, SourceView, SourceViews
from offperf.analysis.diff.compiled import Compiled, same_build
from offperf.analysis.diff.moved_lines import FileVersion, LineMap, line_map

_MOST_HOSTS = 4


class Run(NamedTuple):
    """One recording of a side."""

    views: SourceViews
    event: int


class LineCost(NamedTuple):
    """The mean period of a run."""

    own: int = 0
    calls: int = 0

    @property
    def total(self) -> int:
        return self.own + self.calls


class LineChange(NamedTuple):
    file: str | None
    before_line: int | None
    """None for a line that is new, and 0 for the code that has no line."""
    after_line: int | None
    """None for a line that was removed."""
    text: str | None
    """As it reads now, unless it was removed."""
    before: LineCost
    after: LineCost
    before_text: str | None = None
    """As it read, if it was edited and both versions are at hand."""


class CallerChange(NamedTuple):
    function: FunctionKey
    before: int
    after: int
    own_growth: int = 0
    """How much more of the function's own cost lies under it."""


class FunctionChange(NamedTuple):
    before_function: FunctionKey
    after_function: FunctionKey
    file: str | None
    before: LineCost
    after: LineCost
    lines: tuple[LineChange, ...]
    """In the order of the later source, with each removed line where it was."""
    callers: tuple[CallerChange, ...]
    """The period under each, the one that grew most first. Without stacks, only those that it is inlined into."""
    has_stacks: bool


class _Side(NamedTuple):
    """A function in all the runs of one side."""

    function: FunctionKey
    file: str | None
    cost: LineCost
    lines: dict[tuple[str | None, int], tuple[str | None, LineCost]]
    callers: dict[FunctionKey, int]
    callers_of_own: Counter[str]
    views: SourceViews
    """Of the run in which it has the most samples."""


def function_change(
    before: Sequence[Run], after: Sequence[Run], function: FunctionKey, earlier: FunctionKey | None = None
) -> FunctionChange:
    """Compares one function, which either side may lack. `earlier` is its old name, if that differs."""
    old, new = _side(before, earlier or function), _side(after, function)
    by_name = {key.name: period for key, period in old.callers.items()}
    callers = [CallerChange(key, by_name.pop(key.name, 0), period) for key, period in new.callers.items()]
    callers += [CallerChange(key, period, 0) for key, period in old.callers.items() if key.name in by_name]
    own_growth = {
        name: new.callers_of_own[name] - old.callers_of_own[name] for name in new.callers_of_own | old.callers_of_own
    }
    callers = [caller._replace(own_growth=own_growth.get(caller.function.name, 0)) for caller in callers]
    return FunctionChange(
        old.function,
        new.function,
        new.file or old.file,
        old.cost,
        new.cost,
        tuple(_line_changes(old, new)),
        tuple(sorted(callers, key=lambda caller: caller.before - caller.after)),
        all(run.views.profile.has_stacks for run in (*before, *after)),
    )


def _side(runs: Sequence[Run], function: FunctionKey) -> _Side:
    views = [run.views.view(function, (run.event,)) for run in runs]
    fullest = max(range(len(runs)), key=lambda run: views[run].total.samples)
    of_place: dict[tuple[str | None, int], list[FunctionLine]] = {}
    callers: Counter[FunctionKey] = Counter()
    callers_of_own: Counter[str] = Counter()
    for view in views:
        callers_of_own.update({share.function.name: share.cost.period[0] for share in view.callers_of_own})
        for line in view.lines:
            of_place.setdefault((line.file, line.line) if line.line else (None, 0), []).append(line)
        callers.update({share.function: share.cost.period[0] for share in view.callers})

    def mean(parts: Sequence[FunctionLine | SourceView]) -> LineCost:
        own = sum(part.own.period[0] for part in parts)
        total = sum(
            p.total.period[0] if isinstance(p, SourceView) else p.own.period[0] + p.calls.period[0] for p in parts
        )
        return LineCost(round(own / len(runs)), round((total - own) / len(runs)))

    lines = {place: (parts[0].text, mean(parts)) for place, parts in of_place.items()}
    means = {key: round(period / len(runs)) for key, period in callers.items()}
    own_means = Counter({name: round(period / len(runs)) for name, period in callers_of_own.items()})
    return _Side(function, views[fullest].file, mean(views), lines, means, own_means, runs[fullest].views)


def _line_changes(old: _Side, new: _Side) -> Iterator[LineChange]:
    later_files = {_base_name(file): file for file, _ in new.lines if file}
    counterpart = {file: later_files.get(_base_name(file)) for file, _ in old.lines if file}
    if old.file and new.file and not counterpart[old.file]:
        counterpart[old.file] = new.file
    for file in sorted(later_files.values(), key=lambda file: (file != new.file, file)):
        earlier = next((path for path, later in counterpart.items() if later == file), None)
        counterpart.pop(earlier or "", None)
        yield from _in_file(old, earlier, new, file)
    for file in counterpart:
        yield from _in_file(old, file, new, None)
    if (None, 0) in old.lines or (None, 0) in new.lines:
        before, after = (side.lines.get((None, 0), (None, LineCost()))[1] for side in (old, new))
        yield LineChange(None, 0, 0, None, before, after)


def _in_file(old: _Side, old_file: str | None, new: _Side, new_file: str | None) -> list[LineChange]:
    olds, news = (
        {line: found for (file, line), found in side.lines.items() if path and file == path}
        for side, path in ((old, old_file), (new, new_file))
    )
    old_text = old.views.text(old.function, old_file) if old_file else []
    new_text = new.views.text(new.function, new_file) if new_file else []
    moved: LineMap = dict[int, int]().get
    if old_file and new_file:
        moved = line_map(FileVersion(old_file, old_text), FileVersion(new_file, new_text), _hosts(old, new))
    # One file that stands for both builds is taken to be the later one's.
    has_old_text = old_text != new_text or old_file != new_file
    changes: dict[tuple[int, int], LineChange] = {}
    position = min(news, default=1) - 1
    for line, (text, cost) in sorted(olds.items()):
        if (later := moved(line)) is None or (later, 0) in changes:
            if cost.total or has_old_text:
                changes[position, line] = LineChange(
                    old_file, line, None, text if has_old_text else None, cost, LineCost()
                )
        elif cost.total or later in news:
            position = later
            now = new_text[later - 1] if later <= len(new_text) else None
            was = text if has_old_text and now is not None and (text or "").split() != now.split() else None
            after = news.get(later, (None, LineCost()))[1]
            changes[later, 0] = LineChange(new_file, line, later, text if now is None else now, cost, after, was)
    origin = {moved(line): line for line in range(max(len(old_text), *olds, *(() if old_text else news), 0), 0, -1)}
    for line, (text, cost) in news.items():
        changes.setdefault((line, 0), LineChange(new_file, origin.get(line), line, text, LineCost(), cost))
    return [changes[place] for place in sorted(changes)]


def _hosts(old: _Side, new: _Side) -> Iterator[tuple[Compiled, Compiled]]:
    """The code that holds the function, before and after."""
    found = []
    for side in (old, new):
        symbols, frames = side.views.profile.symbols, side.views.shaped.catalog.frames
        numbers, counts = np.unique(
            symbols.function_of(frames.location[side.views.frames_of(side.function)]), return_counts=True
        )
        found.append([symbols.functions[at] for at in numbers[np.argsort(-counts)][:_MOST_HOSTS].tolist() if at >= 0])
    for before in found[0]:
        for after in [function for function in found[1] if function.name == before.name] or found[1][:1]:
            profiles = old.views.profile, new.views.profile
            if not same_build(profiles[0].symbols.image(before.binary), profiles[1].symbols.image(after.binary)):
                yield Compiled(profiles[0], before), Compiled(profiles[1], after)


def _base_name(path: str) -> str:
    return path.rpartition("/")[2]
