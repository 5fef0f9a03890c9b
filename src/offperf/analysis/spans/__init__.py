"""How long the things took that start and end: `spans`, `trace -s` and `lock contention`."""
