"""The text of `diff`: perf's tables, the table of changes, Markdown and JSON."""
