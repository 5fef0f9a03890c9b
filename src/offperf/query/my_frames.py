"""Applies the rules of `--my-code` to the frames of a profile."""

import numpy as np

from offperf.model.columns import I32, Mask, group_rows, rows_by_id
from offperf.query.my_code import Foreign, foreign
from offperf.resolve.profile import ResolvedProfile


def my_frames(profile: ResolvedProfile, location: I32, function: I32, file: I32, *, explain: bool = True) -> Mask:
    """Which frames are the user's own. With `explain`, what the others belong to becomes notes on the profile."""
    symbols = profile.symbols
    columns = (symbols.binary_of(location), function, file)
    groups = group_rows(*columns)
    binaries, functions, files = (column[groups.first_row].tolist() for column in columns)
    reasons: list[Foreign | None] = [
        foreign(
            profile.binaries[binary] if binary >= 0 else None,
            symbols.source_files[source] if source >= 0 else None,
            symbols.functions[number].name if number >= 0 else None,
        )
        for binary, number, source in zip(binaries, functions, files, strict=True)
    ]
    # Compilers give some of a function's instructions the line of a header without saying that anything was inlined.
    doubtful = {
        number
        for reason, binary, number, source in zip(reasons, binaries, functions, files, strict=True)
        if reason and number >= 0 and source >= 0 and not foreign(profile.binaries[binary])
    }
    mine = _begin_in_my_files(profile, [number for number in doubtful if not symbols.functions[number].inlined])
    reasons = [None if number in mine else reason for reason, number in zip(reasons, functions, strict=True)]
    for owner, place in sorted(set(filter(None, reasons))) if explain else ():
        profile.diagnostics.add("my-code", f"--my-code hides {place} ({owner})", warn=False)
    return np.array([reason is None for reason in reasons], bool)[groups.of_row]


def _begin_in_my_files(profile: ResolvedProfile, numbers: list[int]) -> set[int]:
    functions, mine = [profile.symbols.functions[number] for number in numbers], set()
    for binary, rows in rows_by_id(np.array([function.binary for function in functions], np.int32)):
        starts = np.array([functions[row].start for row in rows.tolist()], np.uint64)
        found = profile.symbols.image(binary).source_stacks(starts, inline=True, lines=True)
        for row, file in zip(rows.tolist(), found.file[found.starts[1:] - 1].tolist(), strict=True):
            if file >= 0 and not foreign(profile.binaries[binary], found.files[file], functions[row].name):
                mine.add(numbers[row])
    return mine
