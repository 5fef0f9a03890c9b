"""Reports on the real recordings."""

from support.command import run_offperf
from support.paths import SYMBOL_FLAGS, recording


def report_on(name, *flags, status=0):
    return run_offperf("report", "--stdio", "-i", recording(name), *SYMBOL_FLAGS, *flags, status=status)
