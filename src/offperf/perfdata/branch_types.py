"""The names of the kinds of branch, by their number in a branch record."""

BRANCH_TYPES = (
    *("N/A", "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL", "SYSRET", "COND_CALL", "COND_RET"),
    *("ERET", "IRQ", "SERROR", "NO_TX"),
)
EXTENDED_BRANCH_TYPES = ("FAULT_ALGN", "FAULT_DATA", "FAULT_INST", *(f"ARCH_{n}" for n in range(1, 14)))
"""By `new_type`, which counts when the type is `EXTENDED_TYPE`."""
EXTENDED_TYPE = len(BRANCH_TYPES)
