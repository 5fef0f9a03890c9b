"""Times offperf beside perf on recordings of real programs. Run `python -m benchmarks --help`."""
