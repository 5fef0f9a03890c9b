"""Where samples come from. A source yields batches, and no view knows which source it was."""
