"""From an address in a binary to its symbol, source line and inlined frames."""
