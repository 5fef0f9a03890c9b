"""Intel Processor Trace as a source of samples. Start reading at source.py; the loops are in native/intel_pt."""
