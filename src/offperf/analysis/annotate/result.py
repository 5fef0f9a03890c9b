"""What annotating a function gives: plain data that any view can show."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

PercentType: TypeAlias = Literal["local-period", "local-hits", "global-period", "global-hits"]


class Cost(NamedTuple):
    """Each field has one figure for each of `Annotation.events`."""

    samples: tuple[int, ...]
    period: tuple[int, ...]


class InlinedCall(NamedTuple):
    """An inlined function, and the place that calls it."""

    function: str
    call_file: str | None
    call_line: int


class Poke(NamedTuple):
    """A change that the kernel made to its own code."""

    time_ns: int
    old: str
    new: str


class AnnotatedInstruction(NamedTuple):
    address: int
    """In the binary's own addresses."""
    code: bytes
    cost: Cost
    flow: str
    """`next`, `jump`, `call` or `return`."""
    text: str
    """With the names of its targets."""
    target: int | None
    """Where a direct jump or call goes, if that is in the same binary."""
    target_name: str | None
    """The symbol and offset of the target, or of the data that the instruction names."""
    file: str | None
    line: int
    """0 when not known. For inlined code, the line in the innermost function."""
    inlined: tuple[InlinedCall, ...]
    """Innermost first."""
    pokes: tuple[Poke, ...]


class BranchFigures(NamedTuple):
    """What recorded branches say about one instruction. The counts are of the runs that the samples hold."""

    entered: int = 0
    """How often a branch led here."""
    onward: int = 0
    """How many runs then reached the next branch that was ever taken, these among them."""
    taken: int = 0
    reached: int = 0
    """How often a branch ran, taken or not."""
    predicted: int = 0
    mispredicted: int = 0
    """Of the times that it was taken. Both are 0 if the processor does not tell."""
    cycles: float = 0.0
    """The mean since the branch before it; 0 if there are none."""
    ipc: float = 0.0
    """Instructions per cycle in the longest block that ends here."""


class SourceLine(NamedTuple):
    file: str
    line: int
    text: str | None
    """None when the file was not found or not asked for."""
    cost: Cost
    """Of all the function's instructions that come from the line."""
    lead_in: tuple[str, ...] = ()
    """The lines just before it that have no code of their own, such as the start of its statement."""


class Annotation(NamedTuple):
    """One function, for one event or one group of events."""

    symbol: str
    binary: str
    """The path in the recording."""
    code_path: str
    """The file that the instructions were read from."""
    section: str
    start: int
    end: int
    events: tuple[str, ...]
    group_name: str
    """Empty unless the events were recorded as a group."""
    cost: Cost
    selected_cost: Cost
    """Of every sample that the filters and the symbol name keep; the base of global percentages, as in perf."""
    recording_cost: Cost
    instructions: Sequence[AnnotatedInstruction]
    lines: dict[tuple[str, int], SourceLine]
    """By file and line, in order of first appearance."""
    missing_sources: tuple[str, ...]
    inlined_function: str = ""
    """Set when an inlined function was asked for: instructions and costs are then only those of its copies here."""
    frequency_hz: int = 0
    """How often the first event was sampled; 0 if it was recorded with a fixed period."""
    branches: Mapping[int, BranchFigures] = {}
    """By address, if the samples hold branches."""

    def percent(self, cost: Cost, percent_type: PercentType = "local-period") -> tuple[float, ...]:
        """The share that an instruction or line has of each event."""
        whole = self.cost if percent_type.startswith("local") else self.selected_cost
        parts, totals = (
            (cost.period, whole.period) if percent_type.endswith("period") else (cost.samples, whole.samples)
        )
        return tuple(100.0 * part / total if total else 0.0 for part, total in zip(parts, totals, strict=True))
