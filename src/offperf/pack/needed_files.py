"""Every file that some view of a profile reads."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from offperf.analysis.annotate.code import FunctionCode
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.sources import Sources
from offperf.model.columns import I32, U64, distinct_ids, sorted_distinct
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import SymbolFileError, UsageError
from offperf.model.progress import Progress
from offperf.model.tables import BinaryKind
from offperf.pack.running_processes import RunningProcesses
from offperf.perfdata.attr import SampleField
from offperf.perfdata.inputs import RecordingFiles
from offperf.perfdata.records import RecordType
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.search import UsedFile
from offperf.resolve.files.trees import OneFile
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.branches import branches_of
from offperf.sources.choice import with_all_code
from offperf.sources.load import resolve_files

_KERNEL_RECORDS = (RecordType.TEXT_POKE, RecordType.KSYMBOL)


def profile_to_pack(files: RecordingFiles, options: SymbolOptions, progress: Progress) -> ResolvedProfile:
    """On the recording machine, the mappings say which processes still run; their files then come first."""
    profile = resolve_files(files, Diagnostics(), options, progress)
    if files.pack:
        return profile
    profile.read_to_end()  # The kernel's build id may be only in its mapping.
    if profile.symbols.locator.machine.runs_this_kernel() and (running := RunningProcesses(profile)):
        return resolve_files(files, Diagnostics(), options, progress, supplier=running)
    return profile


def sources_to_pack(is_wanted: bool, place: AnnotateOptions) -> AnnotateOptions | None:
    if place.prefix is not None and not is_wanted:
        raise UsageError("--prefix needs --sources", remedy="Sources are packed only on request.")
    return place if is_wanted else None


def needed_files(profile: ResolvedProfile, sources: AnnotateOptions | None) -> list[UsedFile]:
    """Does the look-ups that the views would, and returns what they opened. `sources` says where to find those."""
    profile = with_all_code(profile)
    symbols, recording = profile.symbols, profile.recording
    locations = np.concatenate(list(_locations(profile)))
    locations = distinct_ids(locations[locations >= 0], len(profile.locations))
    symbols.frames_of(locations, inline=True, lines=False)
    binaries = set(symbols.binary_of(locations).tolist())
    # A kcore takes in the modules, but their lines are still in their own files.
    mapped = profile.locations.mapping[locations]
    mapped_binaries = sorted_distinct(profile.mappings.binary[mapped[mapped >= 0]]).tolist()
    binaries |= {binary for binary in mapped_binaries if profile.binaries[binary].kind is BinaryKind.MODULE}
    # These records and tracepoint payloads hold kernel addresses of their own.
    if recording.features.tracing_data or any(kind in recording.record_counts for kind in _KERNEL_RECORDS):
        binaries.add(symbols.kernel_binary)
    for image in (symbols.image(binary) for binary in sorted(binaries) if binary >= 0):
        _ = image.symbols, image.runtime_elf, image.debug_elf
    if sources:
        _read_sources(profile, locations, Sources(profile, sources))
    return [used for used in symbols.locator.used_files() if not isinstance(used.place.tree, OneFile)]


def _locations(profile: ResolvedProfile) -> Iterator[I32]:
    recording = profile.recording
    for batch in profile.batches(stacks=True):
        fields = profile.fields(batch)
        if recording.has(SampleField.ADDR):
            rows = np.flatnonzero(
                np.array([event.attr.has(SampleField.ADDR) for event in recording.events])[batch.event]
            )
            yield sorted_distinct(profile.locate(batch, fields.addr[rows], rows))
        if recording.has(SampleField.BRANCH_STACK):
            branches = branches_of(profile, batch)
            yield sorted_distinct(np.append(branches.location, branches.extra["source"]))
    yield profile.tally.locations
    yield profile.stacks.frame


def _read_sources(profile: ResolvedProfile, locations: I32, sources: Sources) -> None:
    """Of every line that a stack passes through, and of the whole of each function that was hit."""
    symbols = profile.symbols
    addresses: dict[int, list[U64]] = {}
    functions = [symbols.functions[at] for at in sorted_distinct(symbols.function_of(locations)).tolist() if at >= 0]
    for done, function in enumerate(functions):
        profile.progress("Finding sources", done, len(functions))
        has_lines = function.binary == symbols.kernel_binary or symbols.image(function.binary).has_lines
        if has_lines and not function.is_data:
            with suppress(SymbolFileError):
                code = FunctionCode(profile, function, 0, intel=False)
                binary, base = code.compiled_in
                addresses.setdefault(binary, []).append(code.instructions.addresses - np.uint64(base))
    binaries = symbols.binary_of(locations)
    for binary in sorted({*sorted_distinct(binaries[binaries >= 0]).tolist(), *addresses}):
        image = symbols.image(binary)
        wanted = np.concatenate(
            [symbols.instruction_vaddr_of(locations[binaries == binary]), *addresses.get(binary, ())]
        )
        found = image.source_stacks(wanted, inline=True, lines=True)
        for file in sorted_distinct(found.file[found.file >= 0]).tolist():
            sources.read(image, found.files[file])
    sources.report_missing()
