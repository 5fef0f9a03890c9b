"""Says what a pack holds, since some of it may be private."""

from collections.abc import Iterator

from offperf.model.escaping import one_line
from offperf.perfdata.attr import SampleField
from offperf.perfdata.pack import KCORE_DIR, Entry
from offperf.perfdata.recording import Recording
from offperf.resolve.files.search import FileRole
from offperf.resolve.profile import ResolvedProfile

_LABELS = {
    FileRole.RUNTIME.value: "binary",
    FileRole.DEBUG.value: "debug file",
    FileRole.DWARF_PART.value: "DWARF part",
    FileRole.JIT_MAP.value: "JIT map",
}
_REVEALING_FIELDS = {
    SampleField.STACK_USER: "copies of stack memory, which can hold passwords, keys and user data",
    SampleField.REGS_USER | SampleField.REGS_INTR: "register values",
    SampleField.RAW: "tracepoint payloads, such as file names and system call arguments",
    SampleField.ADDR | SampleField.PHYS_ADDR: "data addresses",
}


def pack_summary(entries: list[Entry], profile: ResolvedProfile, headline: str) -> str:
    recording, has_kernel = profile.recording, profile.symbols.kernel_binary >= 0
    files = {entry.member: entry for entry in reversed(entries)}
    lines = [f"{headline}: {len(files)} files, {_size(sum(entry.size for entry in files.values()))} uncompressed", ""]
    for entry in sorted(files.values(), key=lambda entry: (entry.role != "recording", _label(entry), _name(entry))):
        lines.append(f"  {_size(entry.size):>10}  {_label(entry):10}  {_name(entry)}")
    lines += ["", "Whoever gets it can read:", *(f"  - {item}" for item in _revealed(entries, recording, has_kernel))]
    return "\n".join([*map(one_line, lines), ""])


def _label(entry: Entry) -> str:
    return _LABELS.get(entry.role, entry.role)


def _name(entry: Entry) -> str:
    return entry.found_at or entry.member


def _size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 3)
    return f"{size / 1024**power:.1f} {' KMG'[power]}iB" if power else f"{size} B"


def _revealed(entries: list[Entry], recording: Recording, has_kernel: bool) -> Iterator[str]:
    roles = {entry.role for entry in entries}
    yield "the host name, perf's command line, and the names and paths of the processes"
    for fields, meaning in _REVEALING_FIELDS.items():
        if recording.has(fields):
            yield meaning
    if has_kernel or FileRole.KALLSYMS.value in roles:
        yield "kernel addresses, which undo KASLR until that machine restarts"
    if FileRole.KCORE.value in roles or any(entry.member == f"{KCORE_DIR}/kcore" for entry in entries):
        yield "a copy of the running kernel's code"
    if roles & {*_LABELS, FileRole.JITDUMP.value}:
        yield "the programs above, with their symbols and debug information"
    if FileRole.SOURCE.value in roles:
        yield "the source files above"
