"""Call chains, printed by walking the tree of stacks."""

from collections.abc import Callable

import numpy as np

from offperf.analysis.call_stacks import FrameTable, depth_counters, locations_in_stacks
from offperf.model.columns import I32, I64, Mask, starts_of
from offperf.model.strings import Strings, Walk
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.addresses import AddressText
from offperf.text.script.options import ScriptOptions


class ChainText:
    """`spell` makes the text of each location from its frames, leaving out those that the mask does not mark."""

    def __init__(
        self,
        profile: ResolvedProfile,
        samples: I64,
        addresses: AddressText,
        options: ScriptOptions,
        spell: Callable[[FrameTable, Mask], Strings],
    ) -> None:
        self._stacks = profile.stacks
        self._max_stack = min(options.max_stack, 1 << 31)
        frames = addresses.frames(locations_in_stacks(profile, self._stacks.of_sample[samples]), inline=options.inline)
        self._parent: I32 = self._stacks.parent
        shown = np.ones(len(frames.location), bool)
        if options.stop_at:
            stops = np.array([f.name in options.stop_at for f in profile.symbols.functions] + [False])[frames.function]
            stops_before = starts_of(stops.view(np.uint8))
            shown = stops_before[:-1] == stops_before[frames.starts[frames.location]]
            ends_chain = np.diff(stops_before[frames.starts]) > 0
            self._parent = np.where(ends_chain[self._stacks.location], np.int32(-1), self._parent)
        self._table = spell(frames, shown)
        self._counters = depth_counters(profile)

    def of(self, samples: I64) -> Walk:
        leaves = self._stacks.of_sample[samples]
        return Walk(self._table, leaves, self._parent, self._stacks.location, self._counters, self._max_stack)
