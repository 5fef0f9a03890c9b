"""Collapses what a report counts to the few items that it can tell apart, and applies the filters to them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offperf.analysis.report.call_graph import KeyedStacks
from offperf.analysis.report.keys.key import SortKey
from offperf.analysis.report.keys.sample import sockets
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.options import Mode
from offperf.analysis.report.places import Places
from offperf.model.aggregate import Aggregate
from offperf.model.columns import I32, NO_ID, Groups, Integers, Mask, group_rows
from offperf.query.filters import Filters, locations_match, threads_match


class Items(NamedTuple):
    """An item stands for the observations that agree in their event, keys, own frame and stack."""

    groups: Groups
    first: Observations
    """Each item's first observation."""
    stacks: KeyedStacks
    places: Places
    """What can have a row: the items' own places, and with Children then each frame of the catalog."""
    own_place: I32
    own_places: int


def collapse(found: Observations, shaped: Aggregate, keys: Sequence[SortKey], *, children: bool) -> Items:
    """Groups the observations into items. `shaped` has the same rows as `found`, with their frames."""
    profile, options, rows = found.profile, found.options, found.rows
    contexts = [column for key in keys for column in key.of_samples(found)]
    wanted, is_branches = _wanted_samples(found), options.mode is Mode.BRANCHES
    sources = [found.source] if is_branches else []
    groups = group_rows(shaped.own_frame, rows.stack, rows.event, wanted, *contexts, *sources)
    first, wanted = found.take(groups.first_row), wanted[groups.first_row]

    by_innermost = any(key.name == "inline" for key in keys)
    frames = Places.of_frames(profile, options, shaped.catalog.frames)
    as_symbols = frames._replace(function=shaped.catalog.frames.symbol)
    own_frames = group_rows(own_frame := shaped.own_frame[groups.first_row])
    places = as_symbols.take(own_frame[own_frames.first_row])._replace(is_frame=np.zeros(own_frames.size, bool))
    if children:
        places = places.followed_by(as_symbols if by_innermost else frames)
    place_keys = _ids([column for key in keys for column in key.of_places(places)], places.size)
    shown_places = _wanted_places(places, by_innermost=by_innermost)
    shown = shown_places[own_frames.of_row]
    if is_branches:
        shown |= _wanted_places(Places.at(profile, options, first.source), by_innermost=False)
    frame_keys = np.where(shown_places, place_keys, NO_ID)[own_frames.size :]
    stacks = KeyedStacks(
        shaped.tree,
        key_of_frame=frame_keys if children else np.full(frames.size, NO_ID, np.int32),
        stack=np.where(wanted, first.rows.stack, NO_ID),
        context=_ids([column[groups.first_row] for column in contexts], first.size),
        own_key=np.where(shown & wanted, place_keys[own_frames.of_row], NO_ID),
        period=groups.sum(rows.period),
        samples=groups.sum(rows.count),
    )
    return Items(groups, first, stacks, places, own_frames.of_row, own_frames.size)


def _ids(columns: Sequence[Integers], size: int) -> I32:
    return group_rows(*columns).of_row if columns else np.zeros(size, np.int32)


def _wanted_samples(found: Observations) -> Mask:
    """Which pass the filters that hide whole samples."""
    options = found.options
    wanted = threads_match(found.profile, options.query.filters, found.rows.thread)
    if options.socket is not None:
        wanted &= sockets(found) == options.socket
    if options.parallelism and found.size:
        wanted &= np.isin(found.rows.extra["parallelism"], options.parallelism)
    if options.exclude_other:
        wanted &= found.parent >= 0
    return wanted


def _wanted_places(places: Places, *, by_innermost: bool) -> Mask:
    """Which pass the filters on binaries and symbols. An inlined frame goes by its own name."""
    profile, filters, part = places.profile, places.options.query.filters, places.options.symbol_filter
    wanted = locations_match(profile, Filters(dsos=filters.dsos), places.location)
    views = [places, places.with_innermost()] if by_innermost else [places]
    if filters.symbols:
        in_symbols = locations_match(profile, filters._replace(dsos=()), places.location)
        in_symbols &= ~np.array([*(function.inlined for function in profile.symbols.functions), False])[places.function]
        names = {name.removesuffix(" (inlined)") for name in filters.symbols}
        wanted &= np.any([in_symbols, *(view.named(names.__contains__) for view in views)], axis=0)
    if part is not None:
        wanted &= np.any([view.named(lambda name: part in name) for view in views], axis=0)
    return wanted
