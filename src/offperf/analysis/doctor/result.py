"""What the doctor finds: plain data that any view can show."""

from typing import NamedTuple


class TriedPath(NamedTuple):
    path: str
    outcome: str
    """`used`, `absent`, `unreadable`, `wrong build` or `not useful`."""
    detail: str


class Finding(NamedTuple):
    kind: str
    """A stable name for programs, such as `binary-missing`."""
    subject: str
    """The file that it is about; empty when it is about the recording."""
    message: str
    remedy: str = ""
    commands: tuple[str, ...] = ()
    """Shell commands that carry the remedy out."""
    percent: float | None = None
    """The share of the profile that it affects, callers included; None when the recording cannot tell."""
    self_percent: float | None = None
    """For code without names, the share that was sampled in that code itself."""
    build_id: str = ""
    tried: tuple[TriedPath, ...] = ()
    is_problem: bool = True
    """False for a note: something harmless, or under the limit."""
    harm: float | None = None
    """The share of the profile whose answer it spoils, by which findings are ranked; None when that is not known."""


class BinaryStatus(NamedTuple):
    name: str
    path: str
    build_id: str
    samples: int
    self_percent: float
    percent: float
    """The share of the profile with this binary anywhere in the stack."""
    state: str
    """`ok`, `unverified`, or why it has no names, such as `not found` or `stripped`."""
    files: tuple[str, ...]
    """Those in use for it."""


class Checkup(NamedTuple):
    path: str
    samples: int
    named_percent: float
    """The share of the profile that was sampled in a function with a name."""
    binaries: list[BinaryStatus]
    """Those that samples or stacks pass through, the largest share first."""
    findings: list[Finding]
    """Problems and then notes, the most harmful first."""

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_problem]
