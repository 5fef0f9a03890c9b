"""The tracepoint formats stored in a recording, and the fields and text of their samples."""
