"""Chooses the ways to find user frames beyond the recorded chains."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from offperf import _native
from offperf.arch.registers import Arch, arch_of_name
from offperf.model.batch import SampleBatch
from offperf.perfdata.attr import EventAttr, SampleField
from offperf.perfdata.recording import Recording
from offperf.resolve.symbols.symbolizer import Symbolizer
from offperf.resolve.unwind.cut_stacks import CutStacks
from offperf.resolve.unwind.user_chains import UserChains

if TYPE_CHECKING:
    from offperf.resolve.unwind.dumps import Unwinders


class UserFrames:
    """Unwinds stack dumps, and corrects the frame-pointer chains of AArch64 and PowerPC, as each event needs."""

    def __init__(self, recording: Recording, symbols: Symbolizer, spaces: _native.AddressSpaces) -> None:
        self._symbols = symbols
        self._spaces = spaces
        self._arch = arch = arch_of_name(recording.features.arch)
        attrs = [event.attr for event in recording.events]
        self._has_dumps = np.array([_has_dumps(attr) for attr in attrs])
        self._may_hide_a_caller = np.array([_may_hide_a_caller(attr, arch) for attr in attrs])
        self._may_invent_a_caller = np.array([_may_invent_a_caller(attr, arch) for attr in attrs])
        self._dump_sizes = np.array([attr.sample_stack_user for attr in attrs], np.uint32)

    def of(self, batch: SampleBatch, cut: CutStacks) -> list[UserChains]:
        """The frames for a batch's samples. Stacks that end early are counted in `cut`."""
        found = []
        if self._has_dumps.any() and len(rows := np.flatnonzero(self._has_dumps[batch.event])):
            chains, wanted_sizes = self._unwinders.unwind_dumps(batch, rows)
            cut.count(chains.ends, wanted_sizes, self._dump_sizes[batch.event[rows]])
            found.append(chains)
        if self._may_hide_a_caller.any() and len(rows := np.flatnonzero(self._may_hide_a_caller[batch.event])):
            found.append(self._unwinders.leaf_callers(batch, rows))
        if self._may_invent_a_caller.any() and len(rows := np.flatnonzero(self._may_invent_a_caller[batch.event])):
            found.append(self._unwinders.cleaned_chains(batch, rows))
        return found

    @cached_property
    def _unwinders(self) -> "Unwinders":
        from offperf.resolve.unwind.dumps import Unwinders

        return Unwinders(self._symbols, self._spaces, self._arch)


def _has_dumps(attr: EventAttr) -> bool:
    return attr.has(SampleField.REGS_USER) and attr.has(SampleField.STACK_USER)


def _may_hide_a_caller(attr: EventAttr, arch: Arch) -> bool:
    has_chain_and_registers = attr.has(SampleField.CALLCHAIN) and attr.has(SampleField.REGS_USER)
    return arch is Arch.AARCH64 and has_chain_and_registers and not _has_dumps(attr)


def _may_invent_a_caller(attr: EventAttr, arch: Arch) -> bool:
    return arch is Arch.POWERPC and attr.has(SampleField.CALLCHAIN) and not _has_dumps(attr)
