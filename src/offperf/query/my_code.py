"""Tells a user's own code from that of the kernel, the system, runtimes, standard libraries and installed packages.

All that a recording says of a frame is its binary's path, its source path and its name, so the rules are the places
where toolchains and package managers put things. Code that no rule claims is the user's.
"""

import posixpath
import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from offperf.model.tables import Binary, BinaryKind
from offperf.query.short_names import short_name


class Owner(StrEnum):
    KERNEL = "the kernel"
    SYSTEM = "system libraries and runtimes"
    STANDARD = "standard libraries"
    PACKAGE = "packages"
    NOBODY = "code in no file"


class Foreign(NamedTuple):
    """Why some code is not the user's."""

    owner: Owner
    place: str
    """The binary, folder or namespace that shows it."""


_KERNEL_KINDS = (BinaryKind.KERNEL, BinaryKind.MODULE, BinaryKind.KSYMBOL, BinaryKind.VDSO)
_SYSTEM_LIBRARY = re.compile(
    r"^/(?:(?:usr/)?lib(?:32|64|x32)?|nix/store|gnu/store|usr/share/dotnet)/.*\.(?:so(?:\.[\d.]+)?|dll)$"
    r"|^/(?:system|system_ext|apex|vendor)/"
)
_RUNTIME = re.compile(
    r"(?:node(?:js)?|deno|bun|java|dotnet|beam\.smp|luajit|(?:python|pypy|ruby|perl|php(?:-fpm)?|lua)[\d.]*[dmt]?)$"
    r"|(?:ld(?:64|-linux[\w-]*|-musl[\w-]*)?|libstd-\w+|lib(?:c|m|dl|rt|pthread|gcc_s|gomp|omp|stdc\+\+|c\+\+(?:abi)?"
    r"|node|jvm|java|jli|jimage|coreclr|clrjit|ruby|python[\d.]*[dmt]?))(?:-[\d.]+)?\.so"
)
_STANDARD_FOLDER = re.compile(
    r"^/usr/(?:local/)?include/|^/usr/(?:lib(?:64)?/gcc[\w-]*|[\w.]+-linux-\w+/include)/|^/nix/store/"
    r"|.*?/(?:include/c\+\+|lib/gcc|lib/clang|sysroot/usr/include|libstdc\+\+-v3|libgcc)/|(?:.*?/)?sysdeps/"
    r"|^/rustc/|^/rust/deps/|.*?/lib/rustlib/|^library/(?:core|alloc|std)/"
    r"|^/usr/(?:local|lib|lib64|share)/go(?:lang|-[\d.]+)?/src/|.*?/(?:go[\d.]+|go/[\d.]+/\w+)/src/|^\$GOROOT/"
    r"|.*?/lib(?:64)?/(?:python[\d.]+t?|ruby|jvm)/|^<frozen |^node:"
)
_PACKAGE_FOLDER = re.compile(
    r"(?:.*?/)?(?:node_modules|site-packages|dist-packages|\.?cargo/(?:registry|git)|\.rustup|pkg/mod|vendor|gems"
    r"|\.conan2?|vcpkg(?:_installed)?|_deps|\.m2|\.gradle|\.nuget|\.linuxbrew|(?:mini|ana)conda\d?|miniforge\d?)/"
    r"|^(?:/proc/self/cwd/|\./)?external/|^[\w.-]+\.\w+/[^@]*@v\d[^/]*/"
)
_STANDARD_NAMESPACE = re.compile(r"(?:std|core|alloc|hashbrown|__gnu_cxx|__cxxabiv1)::")
_RUST_PRIMITIVE = re.compile(r"<[&*]?(?:mut |const )?(?:[\[(]|[A-Z]\w? |[iuf](?:\d+|size)\b|str\b|char\b|bool\b)")
_STARTUP_OR_STUB = re.compile(r"_start$|__libc_\w+|__rust_\w+|__rdl_\w+|.*@plt$")
_GO_STANDARD = re.compile(
    r"(?:(?:archive|bufio|bytes|cmp|compress|container|context|crypto|database|encoding|errors|fmt|hash|html|internal|io"
    r"|iter|log|maps|math|mime|net|os|path|reflect|regexp|runtime|slices|sort|strconv|strings|sync|syscall|testing|text"
    r"|time|unicode|unique)(?:/\w+)*)\.(?!(?:cold|part|isra|constprop|llvm|lto_priv|localalias)\b)(?=[\w(])"
)
_JIT_SOURCE = re.compile(r"(?:py::[^:]*:|\w+:[~^+*']*.*? (?:file://)?(?=[/.]|node:|\S+:\d+:\d+$))(.+?)(?::\d+){0,2}$")
_JIT_STANDARD = re.compile(
    r"(?:L|\S+ )?((?:javax?|jdk|sun|com[./]sun|kotlinx?|scala|clojure)[./])[^ (]*(?:\(|$)"
    r"|.*?(\[(?:System|Microsoft)\.[\w.]+\]) [^ (]+::"
)
_JIT_RUNTIME = re.compile(
    r"(?:Builtin|BytecodeHandler|Handler|Stub|RegExp|\w+IC):|stub<|Interpreter$|StubRoutines|I2C/C2I"
    r"|[vi]table (?:chunks|stub)|\w+Blob$|\w+_(?:stub|Java|arraycopy|blob)$"
    r"|.* Runtime1 stub$|MethodHandles adapters|InlineCacheBuffer"
)


def is_my_code(binary: Binary | None, source: str | None = None, function: str | None = None) -> bool:
    """`source` is the path of the frame's line, and `function` its name, where those are known."""
    return foreign(binary, source, function) is None


def foreign(binary: Binary | None, source: str | None = None, function: str | None = None) -> Foreign | None:
    """None for the user's own code."""
    if binary is None or binary.kind is BinaryKind.ANONYMOUS:
        return Foreign(Owner.NOBODY, binary.name if binary else "[unknown]")
    if binary.kind is BinaryKind.JIT or binary.name.startswith("jitted-"):
        return _by_jit_name(function or "") or (_by_folder(source) if source else None)
    found = _by_binary(binary) or (_by_folder(source) if source else None)
    return found or (_by_name(function, source) if function else None)


@lru_cache(maxsize=1024)
def _by_binary(binary: Binary) -> Foreign | None:
    if binary.kind in _KERNEL_KINDS:
        return Foreign(Owner.KERNEL, binary.name)
    if _SYSTEM_LIBRARY.match(binary.path) or _RUNTIME.match(posixpath.basename(binary.path)):
        return Foreign(Owner.SYSTEM, binary.name)
    return _by_folder(binary.path)


@lru_cache(maxsize=4096)
def _by_folder(path: str) -> Foreign | None:
    path = posixpath.normpath(path)
    for owner, folders in ((Owner.PACKAGE, _PACKAGE_FOLDER), (Owner.STANDARD, _STANDARD_FOLDER)):
        if found := folders.match(path):
            return Foreign(owner, found[0])
    return None


def _by_name(function: str, source: str | None) -> Foreign | None:
    """A source outranks a namespace, since users specialise `std::hash`. Go may be installed anywhere, though."""
    if source == "<autogenerated>":
        return Foreign(Owner.STANDARD, source)
    if (not source or source.endswith((".go", ".s"))) and (package := _GO_STANDARD.match(function)):
        return Foreign(Owner.STANDARD, package[0] + "*")
    if _STARTUP_OR_STUB.match(function):
        return Foreign(Owner.SYSTEM, "*@plt" if function.endswith("@plt") else function)
    if source:
        return None
    if function.startswith("<"):
        # Rust's `<Type as Trait>::method` is the user's if either of the two is.
        kind, _, trait = function.partition(" as ")
        is_standard = _STANDARD_NAMESPACE.match(kind.lstrip("<&")) or _RUST_PRIMITIVE.match(kind + " ")
        namespace = _STANDARD_NAMESPACE.match(trait or kind.lstrip("<&")) if is_standard else None
    else:
        # A template's name begins with its return type.
        name = short_name(function).partition("operator")[0].partition(" [")[0].rpartition(" ")[2]
        namespace = _STANDARD_NAMESPACE.match(name)
    return Foreign(Owner.STANDARD, namespace[0] + "*") if namespace else None


def _by_jit_name(function: str) -> Foreign | None:
    if not function:
        return Foreign(Owner.NOBODY, "[JIT]")
    if stub := _JIT_RUNTIME.match(function):
        return Foreign(Owner.SYSTEM, stub[0])
    if source := _JIT_SOURCE.match(function):
        return _by_folder(source[1])
    if package := _JIT_STANDARD.match(function):
        return Foreign(Owner.STANDARD, (package[1] or package[2]) + "*")
    return None
