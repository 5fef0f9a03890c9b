"""Hardware traces as sources of samples."""
