"""Symbols and code of the kernel and its modules."""
