"""The source views and the instructions of a profile's functions, as the browser asks for them."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from offperf.analysis.annotate.annotated_source import chosen_functions
from offperf.analysis.annotate.costs import event_columns
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.result import Annotation
from offperf.analysis.annotate.source_view import FunctionKey, SourceView, SourceViews
from offperf.model.errors import OffperfError
from offperf.query.events import events_named
from offperf.query.query import Transforms
from offperf.resolve.profile import ResolvedProfile
from offperf.tui.annotate_screen import annotations_of


class Functions:
    """The stacks and their lines are read on first use, so all but making it needs a turn."""

    def __init__(self, profile: ResolvedProfile, options: AnnotateOptions) -> None:
        # As filters, these would take away what a function calls.
        self.profile, self.options = profile, options._replace(query=options.query.filtered(dsos=(), symbols=()))

    @cached_property
    def _views(self) -> SourceViews:
        return SourceViews(self.profile, self.options)

    def events(self, name: str) -> tuple[int, ...]:
        """Those that are shown beside the one of that name."""
        events, columns = self.profile.recording.events, event_columns(self.profile, self.options.group)
        return next((column for column in columns if any(events[at].name == name for at in column)), columns[0])

    def view(self, function: FunctionKey, event: str) -> SourceView:
        view = self._views.view(function, self.events(event))
        if not function.name or not view.lines:
            raise OffperfError("No sample passes through it" if function.name else "The code has no symbol")
        return view

    def costliest(self, chosen: AnnotateOptions) -> Iterator[SourceView]:
        """Event by event, the functions that have cost of their own, whether or not they have lines."""
        views, dsos = self._views, chosen.query.filters.dsos
        known = chosen_functions(self.profile, views.functions(), None, dsos)
        wanted = set(events_named(self.profile.recording.events, chosen.query.event))
        for events in filter(wanted.intersection, event_columns(self.profile, chosen.group)):
            shares = views.own_shares(events)
            for function in sorted(known, key=lambda function: -shares.get(function, 0)):
                if 100 * shares.get(function, -1) >= chosen.percent_limit:
                    yield views.view(function, events)

    def instructions(self, function: FunctionKey, event: str) -> list[Annotation]:
        """Of the symbol in which the function has most samples: a host, if it is inlined."""
        shaped = self._views.shaped
        credits = self._views.credits(function)
        symbols = self.profile.symbols.function_of(shaped.catalog.frames.location[credits.frame])
        weights = shaped.rows.count[credits.row] * np.isin(shaped.rows.event[credits.row], self.events(event))
        symbol = int(np.bincount(symbols + 1, weights.astype(np.float64), 1).argmax()) - 1
        if symbol < 0:
            raise OffperfError("The code has no symbol")
        return annotations_of(self.profile, symbol, self.for_instructions, event)

    @property
    def for_instructions(self) -> AnnotateOptions:
        """An instruction has the samples that fell on it, whichever frames are hidden."""
        given = self.options.query.transforms
        kept = Transforms(focus=given.focus, without=given.without)
        return self.options._replace(query=self.options.query._replace(transforms=kept))


def is_worth_opening(view: SourceView) -> bool:
    """Bare line numbers say less than the instructions, unless the function has none of its own."""
    return any(line.text is not None for line in view.lines) or bool(view.hosts)
