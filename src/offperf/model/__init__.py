"""The tables, errors and diagnostics that every other layer shares."""
