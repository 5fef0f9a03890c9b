"""Readable names for C++, Rust and OCaml symbols."""

import math
import re
from collections import Counter

from offperf import _native
from offperf.model.strings import decode_name, encode_name

MAX_MANGLED_BYTES = 1 << 16
MAX_DEMANGLED_BYTES = 1 << 28

# A legacy Rust name is also a valid C++ name; only its final hash tells them apart.
_RUST = re.compile(r"(_ZN.*17h[0-9a-f]{16}E|_R[CMXYNIB0-9]\w+)(\.[\w.$]*)?$", re.ASCII)
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_BACK_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,3}_")
_OCAML_ESCAPE = re.compile(r"__|\$([0-9a-fA-F]{2})")


def demangle(name: str) -> str:
    """The name as perf prints it; a name that is not mangled comes back as it is."""
    if len(name) > MAX_MANGLED_BYTES:
        return name
    if name.startswith(("_Z", "_R", "_GLOBAL_")):
        if (rust := _RUST.match(name)) and (readable := _demangle_rust(rust[1])) != rust[1]:
            return readable + (rust[2] or "").partition(".llvm.")[0]
        if not name.startswith("_R") and _is_safe_to_expand(name) and (raw := _native.demangle_cxx(encode_name(name))):
            return decode_name(raw)
    elif name.startswith("caml") and "A" <= name[4:5] <= "Z":
        return _OCAML_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else ".", name[4:])
    return name


def _is_safe_to_expand(name: str) -> bool:
    """Back references can double a name's length again and again, and the C++ runtime sets no limit.

    The few real names that could in the worst case are first tried on a demangler that gives up early.
    """
    references = _BACK_REFERENCE.findall(name)
    if len(name) << len(references) <= MAX_DEMANGLED_BYTES:
        return True
    if len(name) * math.prod(1 + uses for uses in Counter(references).values()) <= MAX_DEMANGLED_BYTES:
        return True
    import multi_demangle

    return name.isascii() and multi_demangle.demangle_symbol(name) != name


def _demangle_rust(name: str) -> str:
    import multi_demangle

    if not name.isascii():
        return name
    return _RUST_HASH.sub("", multi_demangle.demangle_symbol(name, language="rust"))
