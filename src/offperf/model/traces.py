"""The codes in the extra columns of samples that are decoded from a branch trace."""

from enum import IntEnum, IntFlag

SYNTH_TYPE = 1 << 31
"""The `type` in the attr of an event that no counter has, as in perf. Its `config` is a TraceEvent."""


class TraceEvent(IntEnum):
    """What a sample is of. `Kind` in native/intel_pt/path.hpp has the same order."""

    BRANCHES = 0
    INSTRUCTIONS = 1
    CYCLES = 2
    TRANSACTIONS = 3
    PTWRITE = 4
    CBR = 5
    """Its attr has the processor's nominal ratio in `config1`."""
    PSB = 6
    MWAIT = 7
    PWRE = 8
    EXSTOP = 9
    PWRX = 10
    EVT = 11
    IFLAG = 12
    PEBS = 13
    """Becomes a sample of each recorded event that it is for."""
    ERRORS = 14
    """Its `payload` is a Trouble."""
    PROBE = 15
    """Brings a recorded sample its stack and last branches, and is no sample itself."""


class BranchFlag(IntFlag):
    """perf's. A system call is also a CALL, and so is an interrupt whose handler is traced."""

    BRANCH = 1
    CALL = 2
    RETURN = 4
    CONDITIONAL = 8
    SYSCALL = 16
    ASYNC = 32
    INTERRUPT = 64
    TX_ABORT = 128
    TRACE_BEGIN = 256
    TRACE_END = 512
    IN_TX = 1024
    VM_ENTRY = 2048
    INTERRUPTS_OFF = 8192
    MISPREDICTED = 1 << 15
    NOT_TAKEN = 1 << 16

    @property
    def words(self) -> list[str]:
        return [str(flag.name).lower() for flag in self]


class Trouble(IntEnum):
    """Why the path is not known for a while. As in native/intel_pt/path.hpp."""

    BAD_PACKET = 0
    NO_CODE = 1
    MISMATCH = 2
    OVERFLOW = 3
    LOST_DATA = 4
    ENDLESS_LOOP = 5
    UNKNOWN_RETURN = 6
    """A return whose call lay in a stretch that was lost."""
    IN_GUEST = 7
