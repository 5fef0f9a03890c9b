"""Archives, compression, temporary room for streams, and output files that appear whole."""
