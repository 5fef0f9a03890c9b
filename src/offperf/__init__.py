"""Analyse Linux perf.data recordings on any machine.

The names in `__all__` are the whole public interface; every module of the package is private.
"""

# Not typing's: Ctrl-C during an import here would come before the program can handle it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from offperf.api.comparison import diff
    from offperf.api.merged import merge
    from offperf.api.notebook import flame_graph
    from offperf.api.profile import Profile, open
    from offperf.model.errors import OffperfError

__all__ = ["OffperfError", "Profile", "diff", "flame_graph", "merge", "open"]

# Imported on first use, so that the command line loads only what its command needs.
_MODULE_OF = {
    "OffperfError": "offperf.model.errors",
    "Profile": "offperf.api.profile",
    "diff": "offperf.api.comparison",
    "flame_graph": "offperf.api.notebook",
    "merge": "offperf.api.merged",
    "open": "offperf.api.profile",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        import importlib

        if name not in _MODULE_OF:
            raise AttributeError(f"module 'offperf' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
