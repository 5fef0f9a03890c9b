"""Finds and verifies the files that name code."""
