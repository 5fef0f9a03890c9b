"""What differs between processors: registers and instructions."""
