"""The kernel's integer types."""

import re
from typing import NamedTuple

import numpy as np

from offperf.model.columns import U64

_SIZED = re.compile(r"(?:__)?(u|s|le|be|u_?int|int)(8|16|32|64)(?:_t)?")
_QUALIFIERS = {"const", "volatile", "__force", "__user", "__iomem"}
_KEYWORDS = {"char", "short", "int", "long", "signed", "unsigned"}
_TYPEDEFS = {
    "bool": "u8",
    "_Bool": "u8",
    "dev_t": "u32",
    "gfp_t": "u32",
    "gid_t": "u32",
    "loff_t": "s64",
    "pid_t": "s32",
    "size_t": "unsigned long",
    "ssize_t": "long",
    "uid_t": "u32",
    "uint": "u32",
    "ulong": "unsigned long",
    "umode_t": "u16",
    "ushort": "u16",
}


class IntType(NamedTuple):
    size: int
    signed: bool

    @property
    def dtype(self) -> str:
        return f"{'i' if self.signed else 'u'}{self.size}"

    def convert(self, values: U64) -> U64:
        """Values of every type are held in 64 bits, sign-extended if the type is signed."""
        if self.size == 8:
            return values
        return values.astype(self.dtype).astype(np.uint64)

    def promoted(self) -> "IntType":
        return self if self.size >= INT.size else INT

    def common_with(self, other: "IntType") -> "IntType":
        """C's usual arithmetic conversions."""
        return max(self.promoted(), other.promoted(), key=lambda type_: (type_.size, not type_.signed))


BYTE = IntType(1, signed=False)
INT = IntType(4, signed=True)
WIDEST = IntType(8, signed=False)


def int_type(name: str, long_size: int) -> IntType | None:
    """None for a name that only the kernel's headers explain."""
    if "*" in name:
        return IntType(long_size, signed=False)
    name = " ".join(word for word in name.split() if word not in _QUALIFIERS)
    name = _TYPEDEFS.get(name, name)
    if sized := _SIZED.fullmatch(name):
        return IntType(int(sized[2]) // 8, sized[1] in ("s", "int"))
    words = name.split()
    if not words or not _KEYWORDS.issuperset(words):
        return INT if words[:1] == ["enum"] else None
    if "char" in words:
        return IntType(1, "signed" in words)
    size = 2 if "short" in words else {0: 4, 1: long_size}.get(words.count("long"), 8)
    return IntType(size, "unsigned" not in words)
