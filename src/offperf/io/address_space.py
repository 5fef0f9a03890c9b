"""Checks for room under `ulimit -v`, for libraries that crash or exit when they are refused memory as they load."""

import mmap
import sys


def check_room_to_load(module: str, megabytes: int) -> None:
    """Raises an OSError for lack of memory unless that much address space is free. No page is touched."""
    if sys.platform == "linux" and module not in sys.modules:
        mmap.mmap(-1, megabytes << 20, mmap.MAP_PRIVATE, prot=0).close()
