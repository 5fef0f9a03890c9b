"""Many recordings, each resolved on its own and then summed by name. `fleet.Fleet` is the way in."""
