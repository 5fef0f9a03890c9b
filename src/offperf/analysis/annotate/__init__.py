"""The cost of each instruction of a function, with its source."""
