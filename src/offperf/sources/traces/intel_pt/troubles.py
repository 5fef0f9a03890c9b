"""Counts the places at which a trace could not be followed, by their true causes."""

from collections import Counter
from typing import NamedTuple

from offperf.model.batch import SampleBatch
from offperf.model.columns import NO_ID, group_rows
from offperf.model.diagnostics import Cause
from offperf.model.tables import BinaryKind
from offperf.model.traces import Trouble
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.unresolved import CAUSE_PHRASES

_NAMED_CAUSES = 3
_KCORE = "Record with perf record --kcore, which saves the kernel's code as it runs."
_WHATEVER_THE_CODE = {
    Trouble.OVERFLOW: (
        "the processor dropped packets",
        "Trace less: use an address filter, leave out cyc, or raise cyc_thresh and mtc_period.",
    ),
    Trouble.LOST_DATA: ("trace data was lost", "Record with a larger trace buffer, as in -m,64M, or with --snapshot."),
    Trouble.BAD_PACKET: ("a packet is damaged", "Copy the file again."),
    Trouble.UNKNOWN_RETURN: (
        "a return's call lay in a stretch that was lost",
        "Mend the other causes, or record with noretcomp.",
    ),
    Trouble.IN_GUEST: ("the code ran in a guest", "Record inside the guest."),
}


class Break(NamedTuple):
    """One cause, and how often the path broke off for it."""

    trouble: Trouble
    binary: int
    """-1 if the cause is in none."""
    count: int  # type: ignore[assignment]
    cause: str
    remedy: str


class Troubles:
    def __init__(self, profile: ResolvedProfile) -> None:
        self._profile = profile
        self._counts: Counter[tuple[Trouble, int]] = Counter()

    def add(self, errors: SampleBatch) -> None:
        troubles, binaries = errors.extra["payload"], self._profile.symbols.binary_of(errors.location)
        groups = group_rows(troubles, binaries)
        for row, count in zip(groups.first_row.tolist(), groups.row_counts().tolist(), strict=True):
            trouble = Trouble(troubles.item(row))
            self._counts[trouble, NO_ID if trouble in _WHATEVER_THE_CODE else binaries.item(row)] += count

    def breaks(self) -> list[Break]:
        """The most frequent first."""
        return [Break(*key, count, *self._explained(*key)) for key, count in self._counts.most_common()]

    def report(self) -> None:
        add, path = self._profile.diagnostics.add, self._profile.recording.path
        if breaks := self.breaks():
            causes = [f"{found.count} where {found.cause}" for found in breaks[:_NAMED_CAUSES]]
            more = ", and more" if len(breaks) > _NAMED_CAUSES else ""
            message = f"its trace has gaps: {'; '.join(causes)}{more}"
            add("trace-gaps", message, path=path, remedy="'offperf doctor' says what to do.")

    def _explained(self, trouble: Trouble, number: int) -> tuple[str, str]:
        if trouble in _WHATEVER_THE_CODE:
            return _WHATEVER_THE_CODE[trouble]
        if number < 0:
            return "the code lies in no mapping", "Record context switches and mappings; for the kernel, use --kcore."
        binary, image = self._profile.binaries[number], self._profile.symbols.image(number)
        in_kernel = binary.kind in (BinaryKind.KERNEL, BinaryKind.MODULE, BinaryKind.KSYMBOL)
        if trouble is not Trouble.NO_CODE:
            remedy = f"{_KCORE} The kernel patches itself on booting." if in_kernel else "Use the very file that ran."
            return f"the code of {binary.name} differs from what ran", remedy
        if in_kernel:
            return f"the code of {binary.name} is not at hand", _KCORE
        if binary.kind in (BinaryKind.JIT, BinaryKind.ANONYMOUS):
            return (
                f"no jitdump holds the code of {binary.name}",
                "Have the runtime write one; a JIT map has only names.",
            )
        why = (
            image.gap_cause if image.gap_cause in (Cause.WRONG_BUILD, Cause.BINARY_UNREADABLE) else Cause.BINARY_MISSING
        )
        state = "ends before that address" if image.runtime_elf else CAUSE_PHRASES[why]
        remedy = f"Put {binary.path} under --symfs, or run 'offperf pack' on the recorded machine."
        return f"the code of {binary.name} is missing ({state})", remedy
