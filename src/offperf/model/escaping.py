"""Names come from recordings and binaries, and may hold anything. In text they must stay names."""

import re

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}
_CONTROLS |= {code: f"\\u{code:04x}" for code in (0x2028, 0x2029)}
_CONTROLS_BUT_TAB = {code: spelling for code, spelling in _CONTROLS.items() if chr(code) != "\t"}
_FORMULA_STARTS = ("=", "+", "-", "@", '"')


def one_line(name: str) -> str:
    """Spells out control characters and line breaks, as in `\\x0a`, so that a name cannot forge a line."""
    return name if name.isprintable() else name.translate(_CONTROLS)


def one_tabbed_line(text: str) -> str:
    """As `one_line`, for text in which tabs are at home, such as source code."""
    return text if text.isprintable() else text.translate(_CONTROLS_BUT_TAB)


def table_cell(name: str, separator: str | None) -> str:
    """With a separator, the table is for a spreadsheet: a name must not be a formula, open a quote or add a column."""
    name = one_line(name)
    if not separator:
        return name
    if (bare := name.strip()).startswith(_FORMULA_STARTS) and not re.fullmatch(r"[-+][0-9.]*%?", bare):
        name = f"'{name.lstrip()}"
    return name.replace(separator[0], ".")


def one_line_command(command: str) -> str:
    """For a command from `shlex`, whose control characters are all within single quotes. It does the same as before."""
    return "".join(
        "'$'" + "".join(f"\\x{byte:02x}" for byte in letter.encode()) + "''" if ord(letter) in _CONTROLS else letter
        for letter in command
    )
