"""Analyse Linux perf.data recordings on any machine."""
