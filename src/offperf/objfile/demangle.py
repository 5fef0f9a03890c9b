"""Readable names for C++, Rust, D, Swift and OCaml symbols. Nothing here asks the host, so all hosts agree."""

import re
from collections.abc import Callable
from contextlib import suppress

from offperf import _native
from offperf.model.strings import decode_name, encode_name

MAX_MANGLED_BYTES = 1 << 16
_MAX_SWIFT_NODES = 1 << 16

# A legacy Rust name is also a valid C++ name; only its final hash tells them apart.
_RUST = re.compile(r"(_ZN.*17h[0-9a-f]{16}E|_R[CMXYNIB0-9]\w+)(\.[\w.$]*)?$", re.ASCII)
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_D = re.compile(r"(_D(?:main|\d\w+))(\.[\w.]*)?$", re.ASCII)
_SWIFT = re.compile(r"(\$[sSe][\w$]+)(\.[\w.]*)?$", re.ASCII)
_OCAML_ESCAPE = re.compile(rb"__|\$([0-9a-fA-F]{2})")


def demangle(name: str) -> str:
    """The name as perf prints it; a name that is not mangled comes back as it is."""
    if len(name) > MAX_MANGLED_BYTES:
        return name
    if name.startswith(("_Z", "_R", "_GLOBAL_")):
        return _with_suffix(_rust, _RUST.match(name)) or decode_name(_native.demangle_cxx(encode_name(name))) or name
    if name.startswith("_D"):
        return _with_suffix(_d, _D.match(name)) or name
    if name.startswith("$"):
        return _with_suffix(_swift, _SWIFT.match(name)) or name
    if name.startswith("caml") and "A" <= name[4:5] <= "Z":
        return decode_name(_OCAML_ESCAPE.sub(_unescape_ocaml, encode_name(name[4:])))
    return name


def _with_suffix(demangler: Callable[[str], str], parts: re.Match[str] | None) -> str | None:
    """`parts` are a mangled name and the suffix, such as `.cold`, of a copy that the compiler made of the function."""
    if not parts or not parts[1].isascii() or (readable := demangler(parts[1])) == parts[1]:
        return None
    return readable + (parts[2] or "").partition(".llvm.")[0]


def _rust(name: str) -> str:
    import multi_demangle

    return _RUST_HASH.sub("", multi_demangle.demangle_symbol(name, language="rust"))


# multi-demangle is faster at these two as well, but it fails on some D names and ends the process on damaged Swift.
def _d(name: str) -> str:
    import demangle as library

    return library.demangle(name, language="d")


def _swift(name: str) -> str:
    import demangle as library
    from demangle.schemes.swift import demangle_symbol

    # Back references can double a name again and again, and the library measures its text only after writing it.
    with suppress(RecursionError):
        pending = list(filter(None, [demangle_symbol(name)]))  # type: ignore[no-untyped-call]
        for _ in range(_MAX_SWIFT_NODES):
            if not pending:
                return library.demangle(name, language="swift")
            pending += pending.pop().children
    return name


def _unescape_ocaml(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 16)]) if escape[1] else b"."
