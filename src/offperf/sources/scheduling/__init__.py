"""Samples of time, derived from what the scheduler did: off-CPU, wall-clock and the critical path."""
