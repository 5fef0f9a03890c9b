"""Where to look for the files that name code, and how to print the names."""

from typing import NamedTuple


class SymbolOptions(NamedTuple):
    symfs: str | None = None
    """A directory or tar archive that stands for the recording machine's root; `DIR,flat` holds base names only."""
    kallsyms: str | None = None
    vmlinux: str | None = None
    ignore_vmlinux: bool = False
    """Do not search for a vmlinux."""
    demangle: bool = True
    demangle_kernel: bool = False
    buildid_dir: str | None = None
    """perf's build-id cache. The default is `.debug` in `symfs`, or else in the home directory."""
    own_cache: str | None = None
    """Where this machine's perf keeps its cache, if not in the home directory."""
    symbols_dirs: tuple[str, ...] = ()
    """Directories or tar archives in which files are matched by build id, whatever their names."""
    jit_maps: tuple[tuple[int, str], ...] = ()
    """A JIT map or jitdump file for each pid."""
    debuginfod_urls: tuple[str, ...] | None = None
    """None means those in $DEBUGINFOD_URLS."""
    group_stripped: bool = False
    """Name the addresses that have no symbol after the `.eh_frame` function that holds them."""
