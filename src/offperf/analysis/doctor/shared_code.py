"""Hot functions whose code also goes by another name, as when a linker folds identical functions into one."""

import re
from collections.abc import Iterator

from offperf.analysis.doctor.harm import is_c_library
from offperf.analysis.doctor.result import Finding
from offperf.analysis.doctor.shares import Shares
from offperf.model.tables import BinaryKind
from offperf.objfile.symbol_table import is_marker
from offperf.resolve.profile import ResolvedProfile

_LISTED_NAMES = 5
_DECORATION = re.compile(r"^(_+|GI_|libc_|IO_|new_)+|[@$].*|\.(localalias|lto_priv)\S*")


def shared_code(profile: ResolvedProfile, shares: Shares, percent_limit: float) -> Iterator[Finding]:
    symbols = profile.symbols
    for number, share in shares.by_group(symbols.function_of(shares.locations)).items():
        function = symbols.functions[number]
        binary = profile.binaries[function.binary]
        # The C library gives many functions several names on purpose.
        if share.percent < percent_limit or binary.kind is not BinaryKind.USER or is_c_library(binary.name):
            continue
        image = symbols.image(function.binary)
        row = image.symbols.row_at(function.start)
        if others := [name for name in image.all_names(row) if not _is_variant(name, function.name)]:
            more = f" and {len(others) - _LISTED_NAMES} more" if len(others) > _LISTED_NAMES else ""
            yield Finding(
                "shared-code",
                symbols.binary_path(function.binary),
                f"The code of {function.name} is also that of {'; '.join(others[:_LISTED_NAMES])}{more}. They are "
                "aliases, or identical functions that were folded into one, and its samples may belong to any of them.",
                "To tell folded functions apart, link with --icf=none, and with GCC compile with -fno-ipa-icf.",
                percent=share.percent,
                is_problem=False,
            )


def _is_variant(other: str, name: str) -> bool:
    """Libraries give one function several spellings, such as `__libc_malloc` and `malloc@@GLIBC_2.2.5`."""
    stems = {_DECORATION.sub("", spelling).removesuffix("64") for spelling in (other, name)}
    return len(stems) == 1 or is_marker(other)
