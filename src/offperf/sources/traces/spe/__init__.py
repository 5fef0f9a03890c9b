"""Arm's Statistical Profiling Extension: records of single operations that the processor sampled."""
