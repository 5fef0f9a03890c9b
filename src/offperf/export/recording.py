"""Exports one recording, for the command line and for Python."""

from itertools import chain

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.named_stacks import named_batches, named_stacks
from offperf.export.formats import Destination, Format, fitted, no_samples
from offperf.model.errors import UsageError
from offperf.perfdata.attr import SampleField
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile


def check_export(entry: Format, sources: AnnotateOptions) -> None:
    """Fails on what is known to be wrong before the recording is read."""
    entry.writer()
    if entry.name != "html" and sources != AnnotateOptions():
        raise UsageError(f"{entry.name} holds no source", remedy="Leave out --no-source, --prefix and --prefix-strip.")


def _has_waits(profile: ResolvedProfile) -> bool:
    from offperf.analysis.thread_states import has_thread_states

    return has_thread_states(profile) and profile.recording.has(SampleField.TIME)


def export_recording(
    profile: ResolvedProfile, query: Query, entry: Format, destination: Destination, sources: AnnotateOptions
) -> None:
    """`sources` says whether the page holds source, and where that is."""
    write = entry.writer()
    if entry.name == "perfetto":
        with destination as file:
            write(profile, query, file)
        return
    if entry.name == "firefox" and _has_waits(profile):
        from offperf.export.firefox_waits import samples_and_waits

        with_waits = samples_and_waits(profile, query)
        fitted(with_waits.table, entry, profile.diagnostics)
        with destination as file:
            write(with_waits.table, file, with_waits.wakers)
        return
    if entry.name == "parquet":
        tables = (table for table, _ in named_batches(profile, query))
        if not (first := next(tables)).rows.size:
            raise no_samples()
        with destination as file:
            write(chain([first], tables), file)
        return
    if entry.name == "html":
        from offperf.analysis.explore.recording import explore
        from offperf.html.page import write_recording

        if (explored := explore(profile, sources._replace(query=query))) is None:
            raise no_samples()
        with destination as file:
            write_recording(profile, query, explored, file)
        return
    table = fitted(named_stacks(profile, query, entry.timing, detailed=entry.detailed), entry, profile.diagnostics)
    profile.progress(f"Writing {entry.name}", 0, 0)
    with destination as file:
        write(table, file)
