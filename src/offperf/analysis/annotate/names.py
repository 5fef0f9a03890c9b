"""Matches the name that a user typed to the names of symbols."""

import re
from collections.abc import Iterable
from functools import lru_cache

from offperf.analysis.function_names import V8_TIER, whole_function
from offperf.objfile.demangle import demangle

_QUALIFIERS = re.compile(r"(?<=\))(?: const| volatile| &&?)+$")
_OPERATOR = re.compile(r"\boperator ?(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?| )")
_ABI_TAG = re.compile(r"\[abi:\w+\]")
_BPF_TAG = re.compile(r"^bpf_prog_[0-9a-f]{16}_")
_JIT_NAMES = (
    re.compile(V8_TIER.pattern + r"(?:[gs]et )?(?P<name>[^ ]+)"),
    re.compile(r"py::(?P<name>[^:]+):"),
    re.compile(r"L(?P<name>[\w/$]+;(?:::|\.)?[\w$<>]+)"),
    re.compile(r".*\[[\w.]+\] (?P<name>[^ (]+::[^(\[]+)"),
)
"""How V8, CPython, the JVM and .NET dress the name of a function that they compile."""
_ANONYMOUS = "(anonymous namespace)::"


def longest_word(typed: str) -> str:
    """A part of the name proper, which its mangled form holds too."""
    name = demangle(typed).replace(_ANONYMOUS, "").replace("operator", " ")
    return max(re.findall(r"\w+", re.split(r"(?<=\w)[<(]", name)[0].rpartition(" ")[2] or name), key=len, default="")


def matching_names(typed: str, names: Iterable[str]) -> set[str]:
    """The names that fit best: in full, else without parameters or template arguments, else without leading scopes."""
    known = set(names)
    spellings = {typed, demangle(typed)}
    if exact := known & spellings or {name for name in known if name.startswith("_") and demangle(name) == typed}:
        return exact
    word, wanted = longest_word(typed), _squeezed(typed)
    if not wanted:
        return set()
    forms = {name: set(map(_squeezed, (*_forms(name), *_jit_forms(name)))) for name in known if word in name}
    if in_full := {name for name in forms if wanted in forms[name]}:
        return in_full
    if programs := {name for name in forms if _BPF_TAG.sub("", name) == typed}:
        return programs
    endings = tuple(separator + wanted for separator in ("::", ".", "/"))
    return {name for name in forms if any(form.endswith(endings) for form in forms[name])}


@lru_cache(maxsize=4096)
def bare_name(name: str) -> str:
    """The scopes and the name, without return type, template arguments or parameters."""
    return _forms(name)[-1] or name


def own_name(name: str) -> str:
    """The word that stands in the function's definition, without any scope."""
    scoped = next(iter(_jit_forms(name)), None) or bare_name(name)
    return re.split(r"::|[./]", scoped)[-1]


def _forms(name: str) -> tuple[str, ...]:
    """Ever shorter ways to write a name."""
    whole = _ABI_TAG.sub("", whole_function(name)).replace(_ANONYMOUS, "")
    unqualified = _QUALIFIERS.sub("", whole)
    masked = _OPERATOR.sub(lambda found: "_" * len(found[0]), unqualified)
    start, end, depth = 0, len(masked), 0
    outer: list[int] = []
    opener = ""
    for index, letter in enumerate(masked):
        if depth == 0:
            opener = letter
            if letter == "(" and masked.endswith(")"):
                end = index
            # A space ends a template's return type, except in `f() const::{lambda()#1}`.
            elif letter == " " and masked[index - 1] != ")" and not masked.startswith("<", index + 1):
                start = index + 1
        depth = max(depth + (letter in "<([{") - (letter in ">)]}"), 0)
        # Go's receivers, Rust's `<T as Trait>` and C++'s lambdas are scopes.
        if opener not in "<(" or masked.startswith("<") or (opener == "(" and ".(" in masked):
            outer.append(index)
    bare = "".join(unqualified[index] for index in outer if start <= index < end).replace(" const::", "::")
    return whole, whole[start:], unqualified[start:], unqualified[start:end], bare.replace("::::", "::").strip(": ")


def _jit_forms(name: str) -> tuple[str, ...]:
    """The function's own name, with each way to write its scopes."""
    for pattern in _JIT_NAMES:
        if found := pattern.match(name):
            scopes = re.split(r"[/;:.]+", found["name"])
            return ".".join(scopes), "::".join(scopes), f"{'.'.join(scopes[:-1])}::{scopes[-1]}".removeprefix("::")
    return ()


def _squeezed(name: str) -> str:
    return name.replace(_ANONYMOUS, "").replace(" ", "")
