"""Explains what a profile lacks, how much that matters, and what to do."""
