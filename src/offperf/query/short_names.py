"""Function names without template and generic arguments or parameter lists."""

import re

# The brackets in an operator's name or in an arrow open and close nothing.
_PIECES = re.compile(r"(?<!\w)operator ?(?:\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[<>]=?|[-+*/%^&|~!=,]{1,2})|->|[<>()\[\]]")
_QUALIFIERS = re.compile(r"(?: (?:const|volatile|noexcept|&&?))*(?=::|\Z| \[)")
_ENDS_A_NAME = re.compile(r"[\w\]`>]")
_OPENING, _CLOSING = "<([", ">)]"


def short_name(name: str) -> str:
    """`std::vector<int>::at(unsigned long) const` is `std::vector::at`.

    Brackets that follow no name are part of the name, as in `<T as Trait>::next`, `main.(*T).Run` and `Foo.<init>`.
    """
    kept: list[str] = []
    copied = depth = 0
    follows_operator_at = -1
    for piece in _PIECES.finditer(name):
        text, at = piece[0], piece.start()
        if len(text) > 1:
            follows_operator_at = piece.end() + name.startswith(" <", piece.end())
        elif depth and text in _CLOSING:
            depth -= 1
            if not depth:
                qualifiers = _QUALIFIERS.match(name, piece.end())
                copied = follows_operator_at = qualifiers.end() if qualifiers else piece.end()
        elif depth:
            depth += 1
        elif text in _OPENING and (at == follows_operator_at or _opens_arguments(name, at)):
            kept.append(name[copied:at].removesuffix("::").rstrip())
            depth = 1
    # A name that is cut short, or is no function's, stays as it is.
    return name if depth else "".join(kept) + name[copied:]


def _opens_arguments(name: str, at: int) -> bool:
    is_rusts_at_the_end = name.startswith("::<", at - 2) and name.endswith(">") and "::" in name[: at - 2]
    return at > 0 and (bool(_ENDS_A_NAME.match(name, at - 1)) or (is_rusts_at_the_end and ">::" not in name[at:]))
