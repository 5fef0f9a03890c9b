"""Perfetto's trace format: what each thread did over time."""

from offperf.export.perfetto.trace import write

__all__ = ["write"]
