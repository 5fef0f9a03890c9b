"""Where source files are, when they are not where they were compiled."""

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.model.errors import UsageError


def moved_sources(prefix: str | None, prefix_strip: int | None) -> AnnotateOptions:
    if prefix_strip is not None and prefix is None:
        raise UsageError("--prefix-strip needs --prefix", remedy="Name the directory that has the sources.")
    return AnnotateOptions(prefix=prefix, prefix_strip=prefix_strip)
