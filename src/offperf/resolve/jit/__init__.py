"""Symbols and code that a JIT compiler wrote at run time."""
