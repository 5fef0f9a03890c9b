"""What a thread can be doing. The codes are those of native/scheduling/stretch.hpp."""

from enum import IntEnum


class ThreadState(IntEnum):
    RUNNING = 0
    PREEMPTED = 1
    """It could have run on, but its CPU was given to another thread."""
    RUNNABLE = 2
    """It has been woken, or just made, and waits for a CPU."""
    SLEEPING = 3
    DISK_WAIT = 4
    """An uninterruptible sleep, which is usually for a disk, and otherwise for a lock in the kernel."""

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


class WokenBy(IntEnum):
    NOTHING_RECORDED = 0
    THREAD = 1
    INTERRUPT = 2
    """Timers are among these. The thread that was interrupted had no part in it."""
    EXIT = 3
    """No wake-up was recorded, but a thread that the sleeper had made ended just before it ran again."""


WAITING_STATES = tuple(state for state in ThreadState if state is not ThreadState.RUNNING)

OFF_CPU, WALL, CRITICAL_PATH = TIME_EVENTS = ("off-cpu", "wall", "critical-path")
"""The events that are derived from what the scheduler did. Their periods are nanoseconds."""

NO_STACK = "[not sampled]"
"""Takes the place of the code, for time in which no sample says where a thread was."""
