"""Collapses what a report counts to the few items that it can tell apart, and applies the filters to them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offperf.analysis.report.call_graph import ChainItems
from offperf.analysis.report.keys.key import SortKey
from offperf.analysis.report.keys.sample import sockets
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.places import Places
from offperf.analysis.report.stacks import ReportStacks
from offperf.model.columns import I32, NO_ID, Groups, Integers, Mask, group_rows
from offperf.query.filters import Filters, locations_match, threads_match


class Items(NamedTuple):
    """An item stands for the observations that agree in their event, keys, location and stack."""

    groups: Groups
    first: Observations
    """Each item's first observation."""
    chains: ChainItems
    frames: Places
    places: Places
    """What can have a row: the items' own places, and with Children then each of `frames`."""
    own_place: I32

    @property
    def first_frame_place(self) -> int:
        return self.places.size - len(self.chains.key_of_frame)


def collapse(
    found: Observations, stacks: ReportStacks, keys: Sequence[SortKey], *, children: bool, several_events: bool
) -> Items:
    profile, options = found.profile, found.options
    contexts = [column for key in keys for column in key.of_samples(found)]
    wanted = _wanted_samples(found)
    distinctions: list[Integers | Mask] = [*contexts, *([] if wanted is None else [wanted])]
    distinctions += [column for column in (found.stack, found.source) if len(column)]
    distinctions += [found.of(profile.samples.event)] if several_events else []
    groups = group_rows(found.location, *distinctions)
    first = found.take(groups.first_row)

    by_innermost = any(key.name == "inline" for key in keys)
    locations = group_rows(first.location)
    places = own = Places.at(
        profile,
        options,
        first.location[locations.first_row],
        lines=any(key.needs_lines for key in keys),
        inlines=by_innermost,
    )
    if children:
        places = own.followed_by(stacks.frames.with_symbols() if by_innermost else stacks.frames)
    place_keys = _ids([column for key in keys for column in key.of_places(places)], places.size)
    shown_places = _wanted_places(places, by_innermost=by_innermost)
    shown = shown_places[locations.of_row]
    if len(first.source):
        shown |= _wanted_places(Places.at(profile, options, first.source), by_innermost=False)
    stack = first.stack if len(first.stack) else np.full(first.size, NO_ID, np.int32)
    if wanted is not None:
        shown &= wanted[groups.first_row]
        stack = np.where(wanted[groups.first_row], stack, NO_ID)
    chains = ChainItems(
        stacks.starts,
        stacks.frame_ids,
        key_of_frame=np.where(shown_places, place_keys, NO_ID)[own.size :],
        stack=stack,
        context=_ids([column[groups.first_row] for column in contexts], first.size),
        own_key=np.where(shown, place_keys[locations.of_row], NO_ID),
        period=groups.sum(found.period),
        samples=groups.row_counts().astype(np.uint64),
    )
    return Items(groups, first, chains, stacks.frames, places, locations.of_row)


def _ids(columns: Sequence[Integers], size: int) -> I32:
    return group_rows(*columns).of_row if columns else np.zeros(size, np.int32)


def _wanted_samples(found: Observations) -> Mask | None:
    """Which pass the filters that hide whole samples; None when there is no such filter."""
    profile, options = found.profile, found.options
    masks = []
    in_threads = threads_match(profile, options.filters, profile.samples.thread, profile.samples.comm)
    if in_threads is not None:
        masks.append(found.of(in_threads))
    if options.socket is not None:
        masks.append(sockets(found) == options.socket)
    if options.exclude_other:
        masks.append(found.parent >= 0)
    return np.all(masks, axis=0) if masks else None


def _wanted_places(places: Places, *, by_innermost: bool) -> Mask:
    """Which pass the filters on binaries and symbols. An inlined frame goes by its own name."""
    profile, filters, part = places.profile, places.options.filters, places.options.symbol_filter
    wanted = np.ones(places.size, bool)
    if (in_dsos := locations_match(profile, Filters(dsos=filters.dsos), places.location)) is not None:
        wanted &= in_dsos
    views = [places, places.with_innermost()] if by_innermost else [places]
    if (in_symbols := locations_match(profile, filters._replace(dsos=()), places.location)) is not None:
        in_symbols &= places.function == places.with_symbols().function
        names = {name.removesuffix(" (inlined)") for name in filters.symbols}
        wanted &= np.any([in_symbols, *(view.named(names.__contains__) for view in views)], axis=0)
    if part is not None:
        wanted &= np.any([view.named(lambda name: part in name) for view in views], axis=0)
    return wanted
