"""Cache lines that CPUs take from each other, as `perf c2c` finds them."""
