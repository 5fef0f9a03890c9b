"""Keeps the samples between one event that switches on and another that switches off."""

import numpy as np

from offperf.model.columns import I64
from offperf.model.errors import unknown_name
from offperf.resolve.profile import ResolvedProfile


def switched_on(profile: ResolvedProfile, samples: I64, on: str | None, off: str | None, *, keep_switches: bool) -> I64:
    names = [event.name for event in profile.recording.events]
    for name in (on, off):
        if name is not None and name not in names:
            raise unknown_name("event", name, names)
    events = profile.samples.event[samples]
    turns_on, turns_off = (np.array([name == wanted for name in names])[events] for wanted in (on, off))
    if on == off:
        after = np.cumsum(turns_on) % 2 == 1
    else:
        last_switch = np.maximum.accumulate(np.where(turns_on | turns_off, np.arange(len(samples)), -1))
        after = np.where(last_switch < 0, on is None, turns_on[last_switch])
    before = np.append(on is None, after[:-1])[: len(after)]
    return samples.compress(before | after if keep_switches else before & after)
