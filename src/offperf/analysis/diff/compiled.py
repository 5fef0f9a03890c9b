"""What a function was compiled to, in a form that stays the same when only addresses and line numbers change."""

from functools import cached_property

import numpy as np

from offperf.analysis.annotate.code import FunctionCode
from offperf.analysis.annotate.listing import origins_of
from offperf.analysis.function_names import whole_function
from offperf.arch.decoded import DecodedCode
from offperf.model.errors import SymbolFileError
from offperf.model.tables import Function
from offperf.resolve.images import Image
from offperf.resolve.profile import ResolvedProfile

_MOST_BYTES = 1 << 16


class Compiled:
    """One function's machine code. All of it is empty when the code is not at hand, or is very long."""

    def __init__(self, profile: ResolvedProfile, function: Function) -> None:
        self._profile, self._function = profile, function

    @cached_property
    def _code(self) -> DecodedCode | None:
        function = self._function
        if not 0 < function.end - function.start <= _MOST_BYTES:
            return None
        try:
            return FunctionCode(self._profile, function, 0, intel=True).instructions
        except SymbolFileError:
            return None

    @property
    def _image(self) -> Image:
        return self._profile.symbols.image(self._function.binary)

    @property
    def linkage_name(self) -> str:
        table = self._image.symbols
        return table.name(row, demangled=False) if (row := table.row_at(self._function.start)) >= 0 else ""

    @cached_property
    def mnemonics(self) -> list[str]:
        code = self._code
        return [code.forms[form].mnemonic for form in code.form.tolist()] if code else []

    @cached_property
    def callees(self) -> set[str]:
        """The functions of its binary that it calls or jumps to, by their whole names."""
        if not self._code:
            return set()
        is_direct, targets = self._code.targets()
        rows = np.unique(self._image.symbols.rows_at(targets[is_direct]))
        symbols = (self._image.symbol(row) for row in rows[rows >= 0].tolist())
        return {whole_function(self._profile.symbols.function_name(self._function.binary, one.name)) for one in symbols}

    @cached_property
    def lines(self) -> dict[tuple[str, int], list[str]]:
        """By file and line, the mnemonics of its instructions and the names of the functions inlined at it."""
        if not self._code:
            return {}
        stacks = self._image.source_stacks(self._code.addresses, inline=True, lines=True)
        ids, origins = origins_of(stacks, demangled=self._image.demangles)
        lines: dict[tuple[str, int], list[str]] = {}
        for mnemonic, origin in zip(self.mnemonics, map(origins.__getitem__, ids.tolist()), strict=True):
            if origin.file and not mnemonic.startswith("nop"):
                lines.setdefault((origin.file, origin.line), []).append(mnemonic)
            for call in origin.inlined:
                if call.call_file and call.function not in (
                    parts := lines.setdefault((call.call_file, call.call_line), [])
                ):
                    parts.append(call.function)
        return lines


def same_build(first: Image, second: Image) -> bool:
    """Whether two binaries have the same build id. False where that is not known."""
    ids = [
        image.binary.build_id or (image.runtime_elf.build_id if image.runtime_elf else b"") for image in (first, second)
    ]
    return bool(ids[0]) and ids[0] == ids[1]
