"""Keeps the samples between one event that switches on and another that switches off."""

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import Mask
from offperf.model.errors import unknown_name
from offperf.perfdata.recording import Event


class EventSwitch:
    def __init__(self, events: list[Event], on: str | None, off: str | None, *, keep_switches: bool) -> None:
        names = [event.name for event in events]
        for name in (on, off):
            if name is not None and name not in names:
                raise unknown_name("event", name, names)
        self._turns_on, self._turns_off = (np.array([name == wanted for name in names]) for wanted in (on, off))
        self._toggles = on == off
        self._keep_switches = keep_switches
        self._is_on = on is None

    def passing(self, batch: SampleBatch) -> Mask:
        """Batches must come in order."""
        turns_on, turns_off = self._turns_on[batch.event], self._turns_off[batch.event]
        if self._toggles:
            after = np.cumsum(turns_on) % 2 != self._is_on
        else:
            last_switch = np.maximum.accumulate(np.where(turns_on | turns_off, np.arange(batch.size), -1))
            after = np.where(last_switch < 0, self._is_on, turns_on[last_switch])
        states = np.append(self._is_on, after)
        self._is_on = bool(states[-1])
        passes: Mask = states[:-1] | after if self._keep_switches else states[:-1] & after
        return passes
