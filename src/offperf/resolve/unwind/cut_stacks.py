"""Tells the user why unwound stacks ended early."""

import numpy as np

from offperf.model.columns import U8, U32
from offperf.model.diagnostics import StackEnd
from offperf.perfdata.recording import Recording

LARGEST_DUMP = 65528
"""What the kernel allows, since a record's size has 16 bits."""

_CUT_SHARE_WORTH_A_WARNING = 0.01
_USE_FRAME_POINTERS = "Build with -fno-omit-frame-pointer and record with --call-graph fp."


class CutStacks:
    """Counts how stacks end during a pass, and then adds a diagnostic for each cause."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._ends = np.zeros(len(StackEnd), np.int64)
        self._wanted_sizes = np.zeros(LARGEST_DUMP + 1, np.int64)
        """How many stacks would have had one more frame with a dump of each size."""
        self._dump_size = 0

    def count(self, ends: U8, wanted_sizes: U32, dump_sizes: U32) -> None:
        self._ends += np.bincount(ends, minlength=len(self._ends))
        if len(cut := np.flatnonzero(wanted_sizes)):
            np.add.at(self._wanted_sizes, np.minimum(wanted_sizes[cut], LARGEST_DUMP), 1)
            self._dump_size = self._dump_size or dump_sizes.item(cut[0])

    def report(self) -> None:
        total = int(self._ends.sum())
        if cut := int(self._wanted_sizes.sum()):
            reason, remedy = self._why_dumps_fell_short(cut)
            message = f"{cut} of {total} stacks ({cut / total:.1%}) lack their outer frames, {reason}"
            self._add("stack-dump-too-small", message, remedy, cut / total)
        if count := self._ends.item(StackEnd.OTHER_STACK):
            message = (
                f"{count} of {total} stacks ({count / total:.1%}) lack their outer frames, which lie on another stack: "
                "a signal handler ran on an alternate one, or a runtime switched stacks"
            )
            remedy = "A dump holds one stack. Record with --call-graph fp, for which C needs -fno-omit-frame-pointer."
            self._add("stack-other-stack", message, remedy, count / total)
        if count := self._ends.item(StackEnd.UNSUPPORTED_ARCH):
            message = (
                f"{count} samples show only their innermost user frame: "
                "stack dumps are unwound for x86, Arm, AArch64, PowerPC, s390x and RISC-V 64 processes"
            )
            self._add("unwind-unsupported", message, _USE_FRAME_POINTERS, 1.0)
        if count := self._ends.item(StackEnd.BAD_CFI):
            message = f"{count} of {total} stacks end early, where the call frame information does not fit the code"
            self._add("cfi-inexact", message, None, count / total)

    def _why_dumps_fell_short(self, cut: int) -> tuple[str, str]:
        size = self._dump_size
        if self._wanted_sizes[size:].sum() * 2 < cut:
            reason = "because the kernel stopped copying the stack at a page that was not in memory"
            return reason, f"A larger dump would not help. {_USE_FRAME_POINTERS}"
        reason = f"which lie beyond the {size} bytes of stack that each sample holds"
        if size > LARGEST_DUMP - 1024:
            return reason, f"No dump can be larger. {_USE_FRAME_POINTERS}"
        # The dump shows only how far away the next frame is, so there is room for the frames beyond it.
        enough_for_most = int(np.searchsorted(np.cumsum(self._wanted_sizes), cut * 9 // 10, "right"))
        wanted = max(enough_for_most * 5 // 4, 2 * size)
        return reason, f"Record with --call-graph dwarf,{min(1 << (wanted - 1).bit_length(), LARGEST_DUMP)}."

    def _add(self, kind: str, message: str, remedy: str | None, share: float) -> None:
        warn = share >= _CUT_SHARE_WORTH_A_WARNING
        self._recording.diagnostics.add(kind, message, path=self._recording.path, remedy=remedy, warn=warn)
