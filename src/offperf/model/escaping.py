"""Names come from recordings and binaries, and may hold anything. In text they must stay names."""

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}
_CONTROLS |= {code: f"\\u{code:04x}" for code in (0x2028, 0x2029)}


def one_line(name: str) -> str:
    """Spells out control characters and line breaks, as in `\\x0a`, so that a name cannot forge a line."""
    return name if name.isprintable() else name.translate(_CONTROLS)
