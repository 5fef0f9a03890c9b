"""The export formats, and the files that hold them."""

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO, NamedTuple, TypeAlias, cast

from offperf.analysis.named_stacks import Timing, of_first_event
from offperf.io.atomic_file import atomic_file
from offperf.model.aggregate import Aggregate
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import UsageError, unknown_name

STDOUT = "-"
Writer: TypeAlias = Callable[..., object]
"""Takes an aggregate that goes by names, and a file. Parquet's takes one for each batch, and Perfetto's a profile."""
Destination: TypeAlias = AbstractContextManager[IO[bytes]]
"""It is entered only once there is something to write."""


def no_samples() -> UsageError:
    return UsageError("there are no samples to export", remedy="Check the recording, the filters and --event.")


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    one_event: bool = False
    detailed: bool = False
    """Whether it holds lines and addresses."""
    timing: Timing = Timing.SUMS
    is_text: bool = True
    """Whether a terminal can show it."""
    compresses_itself: bool = False

    def writer(self) -> Writer:
        """The function that writes a format. Fails if that needs an extra that is not installed."""
        module = "offperf.html.page" if self.name == "html" else f"offperf.export.{self.name}"
        write: Writer = importlib.import_module(module).write
        return write


FORMATS = {
    entry.name: entry
    for entry in (
        Format("html", (".html", ".htm"), is_text=False),
        Format("folded", (".folded", ".collapsed"), one_event=True),
        Format("svg", (".svg",), one_event=True),
        Format("pprof", (".pb.gz", ".pprof", ".pb", ".prof"), detailed=True, is_text=False, compresses_itself=True),
        Format("speedscope", (".speedscope.json", ".speedscope"), timing=Timing.EACH_SAMPLE),
        Format("firefox", (".firefox.json", ".fxprof.json", ".profile.json"), detailed=True, timing=Timing.EACH_SAMPLE),
        Format("perfetto", (".pftrace", ".perfetto-trace", ".perfetto"), is_text=False),
        Format("parquet", (".parquet",), is_text=False),
    )
}
FORMAT_NAMES = ", ".join(f"{entry.name} ({entry.suffixes[0]})" for entry in FORMATS.values())


def chosen_format(name: str | None, path: str) -> Format:
    """The one named, or else the one that the file's name implies."""
    if name is not None:
        if name not in FORMATS:
            raise unknown_name("format", name, FORMATS)
        return FORMATS[name]
    dotted = f".{os.path.basename(path).lower()}"
    for entry in FORMATS.values():
        if dotted.endswith(entry.suffixes) or dotted.removesuffix(".gz").endswith(entry.suffixes):
            return entry
    cause = "no format is given" if path == STDOUT else f"the name '{path}' does not tell the format"
    raise UsageError(cause, remedy=f"Give --format, or -o with a name that ends as one of these does: {FORMAT_NAMES}.")


def check_output_path(path: str) -> None:
    """Refuses a hopeless destination before the long work starts."""
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        cause = "it is a directory" if os.path.isdir(path) else "its directory does not exist"
        raise UsageError(cause, path=path, remedy="Name a file in an existing directory.")


@contextmanager
def output_file(path: str, entry: Format) -> Iterator[IO[bytes]]:
    """Opens the file to write, which is compressed if its name ends in .gz."""
    with atomic_file(path) as file:
        if entry.compresses_itself or not path.lower().endswith(".gz"):
            yield file
            return
        import gzip

        with gzip.open(file, "wb", compresslevel=4) as compressed:
            yield cast(IO[bytes], compressed)


def fitted(table: Aggregate, entry: Format, diagnostics: Diagnostics) -> Aggregate:
    """Only the first event, for a format that holds one."""
    if not table.rows.size:
        raise no_samples()
    if not entry.one_event or len(table.catalog.events) == 1:
        return table
    first, *others = (event.name for event in table.catalog.events)
    left_out = table.rows.count[table.rows.event != 0].sum() / table.rows.count.sum()
    diagnostics.add(
        "events-left-out",
        f"{entry.name} holds one event, so this is {first}, without {left_out:.1%} of the samples; "
        f"--event chooses {', '.join(others)}",
    )
    return of_first_event(table)
