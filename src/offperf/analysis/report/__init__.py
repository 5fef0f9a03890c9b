"""Samples summed into rows by sort keys, with their call graphs. `build.build_report` is the way in."""
