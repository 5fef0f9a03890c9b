"""Why addresses have no names, binary by binary."""

from collections.abc import Iterator

import numpy as np

from offperf.analysis.doctor.commands import Commands
from offperf.analysis.doctor.harm import harm_of_unnamed, is_c_library
from offperf.analysis.doctor.losses import against_lost_records
from offperf.analysis.doctor.result import BinaryStatus, Finding, TriedPath
from offperf.analysis.doctor.runtimes import Runtime, runtime_of, ways_to_get_a_map
from offperf.analysis.doctor.shares import Share, Shares
from offperf.model.columns import NO_ID, group_rows
from offperf.model.diagnostics import Cause
from offperf.model.tables import BinaryKind, CpuMode
from offperf.resolve.files.search import FileRole, Outcome
from offperf.resolve.images import Image
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.unresolved import cause_phrase

_WITHOUT_FILES = (BinaryKind.ANONYMOUS, BinaryKind.KSYMBOL)
_OR_PACK = " Or run offperf pack there, which collects all that the recording needs."


def binary_statuses(profile: ResolvedProfile, shares: Shares) -> dict[int, BinaryStatus]:
    symbols = profile.symbols
    symbols.function_of(shares.locations)
    statuses = {}
    for number, share in shares.by_group(symbols.binary_of(shares.locations)).items():
        image = symbols.image(number)
        files = tuple(attempt.path for attempt in image.search.attempts if attempt.outcome is Outcome.USED)
        name, path = symbols.binary_name(number), symbols.binary_path(number)
        statuses[number] = BinaryStatus(name, path, _build_id(image), *share, _state(image), files)
    return statuses


def unnamed_code(profile: ResolvedProfile, shares: Shares, commands: Commands) -> Iterator[Finding]:
    symbols = profile.symbols
    binary, cause = symbols.binary_of(shares.locations), symbols.cause_of(shares.locations)
    unlisted = cause == Cause.KERNEL_SYMBOLS_MISSING
    if unlisted.any() and symbols.kernel and not len(symbols.kernel.symbols):
        # The kallsyms that the kernel lacks would name its modules too.
        binary[unlisted], cause[unlisted] = symbols.kernel_binary, symbols.kernel.gap_cause
    groups = group_rows(binary, cause)
    for group, share in shares.by_group(np.where(cause == Cause.RESOLVED, NO_ID, groups.of_row)).items():
        number, why = int(binary[groups.first_row[group]]), Cause(cause[groups.first_row[group]])
        callers_matter = False
        if number < 0:
            modes = profile.locations.cpu_mode[shares.locations[groups.of_row == group]]
            finding = _outside_binaries(profile, why, share, CpuMode.KERNEL in modes, commands)
        else:
            image = symbols.image(number)
            finding = about(image, _in_binary(profile, image, why, commands))
            is_stripped_library = why in (Cause.STRIPPED, Cause.NO_SYMBOL) and ".so" in image.binary.name
            callers_matter = not is_stripped_library and not is_c_library(image.binary.name)
        harm = harm_of_unnamed(share.self_percent, share.percent, callers_matter=callers_matter and finding.is_problem)
        yield finding._replace(percent=share.percent, self_percent=share.self_percent, harm=harm)


def without_debug_information(image: Image, commands: Commands) -> Finding | None:
    is_plain_file = image.binary.kind in (BinaryKind.USER, BinaryKind.MODULE)
    if not is_plain_file or image.gap_cause is not Cause.NO_SYMBOL or not image.runtime_elf or image.has_lines:
        return None
    message = "It has symbols but no DWARF, so its inlined functions and source lines are not shown."
    remedy = "Put its debug file anywhere under this directory, or build it with -g."
    return about(image, Finding("no-debug-info", "", message, remedy, commands.search_here(), is_problem=False))


def about(image: Image, finding: Finding) -> Finding:
    """Adds the binary's path and build id, and the places tried for it."""
    tried = tuple(TriedPath(path, outcome.value, detail) for path, outcome, detail in image.search.attempts)
    return finding._replace(subject=finding.subject or image.binary.path, build_id=_build_id(image), tried=tried)


def kallsyms_commands(commands: Commands) -> tuple[str, ...]:
    copy = f"{commands.host}.kallsyms"
    return commands.save_output("sudo cat /proc/kallsyms", copy), commands.offperf("doctor", "--kallsyms", copy)


def _build_id(image: Image) -> str:
    found = (used.build_id for used in image.search.used if used.role is FileRole.RUNTIME)
    return (next(found, b"") or image.binary.build_id).hex()


def _state(image: Image) -> str:
    if image.binary.kind is BinaryKind.ANONYMOUS:
        return "no file"
    as_kernels_build_it = image.binary.kind is BinaryKind.VDSO and image.gap_cause is Cause.STRIPPED
    if image.gap_cause is not Cause.NO_SYMBOL and not as_kernels_build_it:
        return cause_phrase(image, image.gap_cause)
    cannot_be_checked = image.binary.kind in (*_WITHOUT_FILES, BinaryKind.JIT)
    return "ok" if image.search.verified or cannot_be_checked else "unverified"


def _outside_binaries(
    profile: ResolvedProfile, cause: Cause, share: Share, in_kernel: bool, commands: Commands
) -> Finding:
    if cause is Cause.GUEST:
        message = "These addresses are in a guest or the hypervisor, whose code the recording does not describe."
        return Finding("guest-code", "", message, "Record inside the guest.")
    if cause is Cause.KERNEL_ADDRESSES_HIDDEN:
        message = "The recording does not say where the kernel was, because kptr_restrict hid that from perf."
        remedy = "Record again as root, or show kernel addresses to perf first."
        lift = commands.on_the_machine("sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1")
        return Finding("kernel-addresses-hidden", "", message, remedy, (lift,))
    # What lost the frame pointer has a finding of its own, with the remedy that suits it.
    if not share.samples:
        message = "Some callers are in no mapping. They are stray words, read where code kept no frame pointer."
        return Finding("stray-frames", "", message, is_problem=False)
    message = "These addresses are in no mapping: its record was lost, or the code was there before perf looked."
    remedy, steps = against_lost_records(profile, commands)
    if not remedy and in_kernel and commands.recorded_by_perf and not commands.perf_had("--kcore"):
        remedy, steps = "For those in the kernel, record as root with --kcore.", commands.record("--kcore")
    return Finding("no-mapping", "", message, remedy, steps)


def _in_binary(profile: ResolvedProfile, image: Image, cause: Cause, commands: Commands) -> Finding:
    kind = image.binary.kind
    if kind is BinaryKind.ANONYMOUS:
        message = "These addresses are in memory that holds no code, so they are stray words taken for callers."
        return Finding("stray-frames", "", message, is_problem=False)
    if kind is BinaryKind.JIT:
        return _in_jit_code(image, cause, runtime_of(profile, image.binary.pid), commands)
    if kind is BinaryKind.KERNEL and cause is not Cause.NO_SYMBOL:
        return _in_kernel(image, cause, commands)
    fetch = commands.fetch(image.binary.path)
    match cause:
        case Cause.NO_SYMBOL:
            message = "These addresses lie between its symbols: in stubs, padding or functions that were stripped."
            group = commands.group_stripped() if kind is BinaryKind.USER else ()
            ways = [
                "" if image.debug_elf else "supply its full debug file",
                "group such code by function" if group else "",
            ]
            return Finding("no-symbol", "", message, _one_of(ways), group)
        case Cause.STRIPPED:
            return _stripped(image, commands)
        case Cause.OTHER_BOOT | Cause.KERNEL_SYMBOLS_MISSING:
            where = "the kallsyms, which is from another boot," if cause is Cause.OTHER_BOOT else "a kallsyms"
            message = f"The module was not found, and {where} does not name its code."
            remedy = "Copy the module from the recorded machine, or save a kallsyms there while it is loaded."
            steps = fetch if image.binary.path.startswith("/") else kallsyms_commands(commands)
            return Finding("module-missing", "", message, remedy, steps)
        case Cause.WRONG_BUILD:
            message = "Only another build of it was found. That is not used, since its names would be wrong."
            remedy = "Put the recorded build, or its debug file, anywhere under this directory; any name will do."
            return Finding("wrong-build", "", message, remedy, commands.search_here())
        case Cause.BINARY_UNREADABLE:
            damaged = image.search.first(Outcome.UNREADABLE)
            message = f"It cannot be read: {damaged.detail if damaged else 'it is damaged'}".rstrip(".") + "."
            return Finding("binary-unreadable", "", message, "Supply a whole, readable copy.", fetch)
    if not image.binary.path.startswith("/"):
        return Finding("binary-missing", "", "It was not found.", *commands.pack_there())
    remedy = "Copy it from the recorded machine, or from wherever it was built." + (
        _OR_PACK if commands.recorded_by_perf and not commands.is_packed else ""
    )
    return Finding("binary-missing", "", "It was not found, so its functions have no names.", remedy, fetch)


def _stripped(image: Image, commands: Commands) -> Finding:
    message = "It is stripped, and no debug file was found, so only its exported functions have names."
    group = commands.group_stripped()
    by_function = "group its addresses by function" if group else ""
    if image.binary.kind is BinaryKind.VDSO:
        remedy = _one_of(["install the kernel's debug package, which has the full vDSO", by_function])
        return Finding("stripped", "", message, remedy, group, is_problem=False)
    if not _build_id(image):
        return Finding("stripped", "", message, _one_of(["supply the unstripped file", by_function]), group)
    download = commands.download()
    from_a_server = "download that, if the binary is from a Linux distribution" if download else ""
    remedy = _one_of(["put its debug file anywhere under this directory", from_a_server, by_function])
    return Finding("stripped", "", message, remedy, (*commands.search_here(), *download, *group))


def _one_of(ways: list[str]) -> str:
    """A sentence of those that are not empty."""
    text = "; or ".join(filter(None, ways))
    return text and f"{text[0].upper()}{text[1:]}."


def _in_kernel(image: Image, cause: Cause, commands: Commands) -> Finding:
    kind, message = {
        Cause.KERNEL_ADDRESSES_HIDDEN: ("kallsyms-zeroed", "The kallsyms has only zeros, because of kptr_restrict."),
        Cause.WRONG_BUILD: ("kallsyms-other-kernel", "The symbols at hand are from another kernel, and are not used."),
        Cause.BINARY_UNREADABLE: ("kallsyms-unusable", "The kernel's symbols cannot be read."),
    }.get(cause, ("kallsyms-missing", "There is no kallsyms or vmlinux, so kernel functions have no names."))
    kernel = f"Linux {release}" if (release := image.locator.machine.os_release) else "the same kernel"
    remedy = f"Save the kallsyms as root, while the recorded machine runs {kernel}; a later boot will do."
    return Finding(kind, image.binary.name, message, remedy, kallsyms_commands(commands))


def _in_jit_code(image: Image, cause: Cause, runtime: Runtime | None, commands: Commands) -> Finding:
    pid = image.binary.pid
    if cause is Cause.NO_SYMBOL:
        message = f"The JIT map of process {pid} does not list these addresses."
        remedy = "Copy the map after the recording has ended. A runtime may leave its stubs and interpreter out."
        return Finding("jit-map-incomplete", "", message, remedy)
    remedy = (
        f"Copy it from the recorded machine. In a container it has the container's pid in its name: pass it with "
        f"--jit-map {pid}=FILE."
    )
    if runtime is None:
        remedy += f" Runtimes write one when asked. {ways_to_get_a_map()}."
    elif cause is Cause.JIT_MAP_MISSING and not commands.program_had(runtime.for_names.split(" -")[-1]):
        remedy = f"{runtime.name} writes one when run with {runtime.for_names}. If it was: c{remedy[1:]}"
    state = "missing" if cause is Cause.JIT_MAP_MISSING else "unusable"
    message = f"Process {pid} ran generated code, and its JIT map is {state}."
    return Finding(f"jit-map-{state}", "", message, remedy, commands.fetch(image.binary.path))
