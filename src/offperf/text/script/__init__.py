"""The text of `offperf script`."""
