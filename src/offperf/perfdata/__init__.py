"""The perf.data format: container, records, features and tracepoint formats."""
