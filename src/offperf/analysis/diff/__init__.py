"""Recordings compared row by row. `compare.compare` is the way in."""
