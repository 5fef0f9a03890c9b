"""Settings that make a short run faster. They affect the whole process, so only the program makes them."""

import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    # Nothing here does linear algebra, and starting NumPy's BLAS threads is a noticeable part of a short run.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000, 50, 50)
    if sys.platform == "linux":
        _reuse_freed_memory()


def _reuse_freed_memory() -> None:
    """glibc would give each batch's memory back to the kernel, which would then clear it again for the next batch.

    With one arena, what a worker has allocated and the main thread has freed also serves any thread.
    """
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for setting, value in (_M_TRIM_THRESHOLD, 32 << 20), (_M_MMAP_THRESHOLD, 4 << 20), (_M_ARENA_MAX, 1):
            mallopt(setting, value)
