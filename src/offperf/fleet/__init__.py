"""Many recordings, each resolved on its own and then summed by name. `merge.merge` is the way in."""
