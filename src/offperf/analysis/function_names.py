"""The name of a function as its author wrote it, whichever of its compiled versions a symbol stands for."""

import re
from functools import lru_cache

V8_TIER = re.compile(r"^(?:JS|LazyCompile|Function|Eval|Script|InterpretedFunction|Builtin|Stub):[~^+*']*")
_CLONE_SUFFIX = re.compile(
    r"(?: \[clone [^]]*\]| \(\.[\w.]+\)"
    r"|\.(?:cold|part|isra|constprop|llvm|lto_priv|localalias|__uniq|__part|specialized|abi0)(?:\.\d+)?)+$"
)
_SYMBOL_VERSION = re.compile(r"@@?(?!plt$)[A-Za-z][\w.]*$")
_DOTNET_TIER = re.compile(r"(?<=\))\[(?:\w*Tier\w*|\w*Optimized\w*|\w*Jitted|PreJIT|ReadyToRun)\]$")
_JVM_LAMBDA_ADDRESS = re.compile(r"(?<=\$\$Lambda)(?:\$\d+)?[/.](?:0x[0-9a-f]+|\d+)")


@lru_cache(maxsize=1 << 16)
def whole_function(name: str) -> str:
    """The name without what tells apart the pieces and versions that a compiler made of one function."""
    if not name.startswith(("Builtin:", "Stub:")):
        name = V8_TIER.sub("JS:", name)
    for part in (_CLONE_SUFFIX, _SYMBOL_VERSION, _DOTNET_TIER, _JVM_LAMBDA_ADDRESS):
        name = part.sub("", name)
    return name
