"""How the kernel's print helpers and `%p` extensions spell one value."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

ByteOrder: TypeAlias = Literal["little", "big"]

_AF_INET = 2
_AF_INET6 = 10
_ZERO_GROUPS = re.compile(r"(?:^|:)0(?::0)+(?::|$)")
_ESCAPED = re.compile(rb'[^!-~]|["\\]')


def flag_names(value: int, separator: str, flags: Sequence[tuple[int, str]]) -> str:
    names = []
    for mask, name in flags:
        if mask and value & mask == mask:
            names.append(name)
            value &= ~mask
    return separator.join([*names, hex(value)] if value else names)


def items_of(raw: bytes, size: int, order: ByteOrder) -> list[int]:
    return [int.from_bytes(raw[start : start + size], order) for start in range(0, len(raw) - size + 1, size)]


def bits_of(raw: bytes, long_size: int, order: ByteOrder) -> int:
    """A kernel bitmap is an array of longs, lowest first."""
    if order == "big":
        raw = b"".join(raw[start : start + long_size][::-1] for start in range(0, len(raw), long_size))
    return int.from_bytes(raw, "little")


def bit_mask(bits: int, bit_count: int) -> str:
    digits = f"{bits & (1 << bit_count) - 1:0{(bit_count + 3) // 4}x}" if bit_count else ""
    return ",".join(reversed([digits[max(end - 8, 0) : end] for end in range(len(digits), 0, -8)]))


def bit_list(bits: int) -> str:
    runs = (run.span() for run in re.finditer("1+", f"{bits:b}"[::-1]))
    return ",".join(str(start) if end == start + 1 else f"{start}-{end - 1}" for start, end in runs)


def escaped(raw: bytes) -> bytes:
    return _ESCAPED.sub(lambda match: b"\\%03o" % match[0][0], raw)


def mac_address(raw: bytes, extension: str) -> str:
    raw = raw[:6][::-1] if "R" in extension else raw[:6]
    return raw.hex() if extension[0] == "m" else raw.hex("-" if "F" in extension else ":")


def uuid(raw: bytes, extension: str) -> str:
    groups = [raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:16]]
    if extension[1:] in ("l", "L"):
        groups[:3] = [group[::-1] for group in groups[:3]]
    text = "-".join(group.hex() for group in groups)
    return text.upper() if extension[1:].isupper() else text


def ip_address(raw: bytes, extension: str, order: ByteOrder) -> str:
    """`extension` is I or i, then 4, 6 or S for a socket address, then options."""
    if extension[1] == "4":
        return _ipv4(raw, extension, order)
    if extension[1] == "6":
        return _ipv6(raw, extension)
    family = int.from_bytes(raw[:2], order)
    port = f":{int.from_bytes(raw[2:4])}" if "p" in extension else ""
    if family == _AF_INET6:
        address = _ipv6(raw[8:], extension)
        return f"[{address}]{port}" if port else address
    return _ipv4(raw[4:], extension, order) + port if family == _AF_INET else ""


def _ipv4(raw: bytes, extension: str, order: ByteOrder) -> str:
    is_reversed = "l" in extension or ("h" in extension and order == "little")
    width = 3 if extension[0] == "i" else 1
    return ".".join(f"{byte:0{width}}" for byte in (raw[:4][::-1] if is_reversed else raw[:4]))


def _ipv6(raw: bytes, extension: str) -> str:
    if extension[0] == "i":
        return raw[:16].hex()
    if "c" not in extension:
        return raw[:16].hex(":", 2)
    groups = [f"{group:x}" for group in items_of(raw[:16], 2, "big")]
    is_mapped = raw[:12] == bytes(10) + b"\xff\xff"
    is_isatap = raw[8:12] in (b"\0\0\x5e\xfe", b"\2\0\x5e\xfe")
    if is_mapped or is_isatap:
        groups[6:] = [_ipv4(raw[12:], "I4", "big")]
    text = ":".join(groups)
    longest = max(_ZERO_GROUPS.finditer(text), key=lambda run: run[0].count("0"), default=None)
    return f"{text[: longest.start()]}::{text[longest.end() :]}" if longest else text
