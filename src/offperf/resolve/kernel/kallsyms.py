"""Chooses the kallsyms for a recording, and checks it as far as the recording allows."""

import os
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from offperf.model.columns import U64_MASK
from offperf.model.diagnostics import Cause
from offperf.model.errors import SymbolFileError
from offperf.model.tables import Binary
from offperf.objfile.files import uncompressed
from offperf.objfile.kallsyms import Kallsyms
from offperf.objfile.symbol_table import PAGE_SIZE
from offperf.perfdata.features import MobileFeature
from offperf.resolve.files.locator import Locator
from offperf.resolve.files.search import FileRole, Outcome, Place
from offperf.resolve.files.trees import OneFile

MAX_KERNEL_BYTES = 1 << 28
"""A longer kernel mapping says nothing about the kernel: older perfs stretch it to the first module or to 2^64."""
_ARCH_NAMES_OF_ENTRY_POINT = {"entry_SYSCALL_64": ("x86", "amd64", "i386", "i686"), "el0_svc": ("arm", "aarch64")}
SAVE_AGAIN = "On the recorded machine, run: sudo cat /proc/kallsyms > kallsyms"


class RecordedKernel(NamedTuple):
    """What a recording says about its kernel."""

    binary: Binary
    start: int
    end: int
    anchor_addr: int
    """The runtime address of `binary.anchor`; 0 if the recorder was not allowed to know it."""
    module_starts: dict[str, int]
    kcore_dir: str | None


class KernelList(NamedTuple):
    """A kallsyms that is in use."""

    kallsyms: Kallsyms
    place: Place
    slide: int
    """Add it to a listed address of the kernel itself to get the recorded one."""
    known_build: bool
    """Where it came from shows that it is the recorded kernel's."""
    doubt: str = ""
    """What is probably wrong with it, if anything."""
    cut_module: str = ""
    """The module that it ends with, if it lacks others that were recorded: a cut may have taken some of its symbols."""


def find_kernel_list(kernel: RecordedKernel, locator: Locator) -> KernelList | Cause:
    search, failure = locator.search(kernel.binary), Cause.KERNEL_SYMBOLS_MISSING
    for place, known_build in _candidates(kernel, locator):
        asked_for = place == locator.places.kallsyms
        try:
            data, kallsyms = locator.cache.get(("kallsyms", place.shown), partial(_read, place))
        except FileNotFoundError:
            search.note(place.shown, Outcome.ABSENT)
            continue
        except SymbolFileError as error:
            search.note_damage(place.shown, error)
            locator.diagnostics.add(
                "kallsyms-unusable", error.cause, path=place.shown, remedy=error.remedy, warn=asked_for
            )
            failure = Cause.BINARY_UNREADABLE
            continue
        if kallsyms.addresses_hidden:
            problem = "all its addresses are zero, because kptr_restrict hid them from whoever read it"
            search.note(place.shown, Outcome.NOT_USEFUL, problem)
            locator.diagnostics.add("kallsyms-zeroed", problem, path=place.shown, remedy=SAVE_AGAIN, warn=asked_for)
            failure = Cause.KERNEL_ADDRESSES_HIDDEN
            continue
        anchor = kallsyms.address_of(kernel.binary.anchor)
        found = KernelList(
            kallsyms, place, kernel.anchor_addr - anchor if anchor and kernel.anchor_addr else 0, known_build
        )
        if not known_build and (difference := _proof_of_another_kernel(kernel, found, locator.machine.arch)):
            search.note(place.shown, Outcome.WRONG_BUILD, difference)
            problem = f"not used, because it is from another kernel: {difference}"
            locator.diagnostics.add("kallsyms-other-kernel", problem, path=place.shown, remedy=SAVE_AGAIN)
            failure = Cause.WRONG_BUILD
            continue
        search.use(FileRole.KALLSYMS, place, data)
        search.verified = known_build
        doubt = _report_doubts(kernel, found, locator, anchored=bool(anchor and kernel.anchor_addr))
        lacks_modules = any(kallsyms.module_code_start(name) is None for name in kernel.module_starts)
        return found._replace(doubt=doubt, cut_module=kallsyms.last_module if lacks_modules else "")
    return failure


def _candidates(kernel: RecordedKernel, locator: Locator) -> Iterator[tuple[Place, bool]]:
    supplier = locator.places.supplier
    if named := locator.places.kallsyms:
        yield named, supplier.vouches_for(named)
        return
    if own := locator.recording.features.raw.get(MobileFeature.KALLSYMS):
        yield Place(OneFile(memoryview(own), f"the kallsyms in {locator.recording.path}"), "/list"), True
    if kernel.kcore_dir:
        yield locator.places.local(os.path.join(kernel.kcore_dir, "kallsyms")), True
    yield from ((place, supplier.vouches_for(place)) for place in supplier.places(kernel.binary, FileRole.KALLSYMS, ""))
    yield from locator.places.unnamed_kallsyms(kernel.binary.build_id)


def _read(place: Place) -> tuple[memoryview, Kallsyms]:
    data = place.tree.read(place.path)
    if data is None:
        raise FileNotFoundError(place.shown)
    data = uncompressed(data, place.shown)
    return data, Kallsyms(data, place.shown)


def _listed_ends(found: KernelList) -> dict[str, int]:
    """perf ends the kernel's mapping at one of these, depending on its version and the kernel's configuration."""
    addresses = {name: found.kallsyms.address_of(name) for name in ("_etext", "_edata", "_end")}
    return {name: (address + found.slide) & U64_MASK for name, address in addresses.items() if address}


def _proof_of_another_kernel(kernel: RecordedKernel, found: KernelList, arch: str) -> str | None:
    for entry_point, arch_names in _ARCH_NAMES_OF_ENTRY_POINT.items():
        if arch and not arch.startswith(arch_names) and found.kallsyms.address_of(entry_point):
            return f"it is for {arch_names[0]}, and the recording for {arch}"
    if not found.kallsyms.address_of(kernel.binary.anchor):
        starts = found.kallsyms.kernel_table.start
        overlaps = ((starts >= kernel.start) & (starts < kernel.end)).any()
        return (
            None
            if overlaps
            else "none of its addresses is in the recorded kernel, and it has no anchor to move them by"
        )
    if found.slide % PAGE_SIZE:
        return f"its {kernel.binary.anchor} is not a whole number of pages from the recorded one"
    # An end within a page is some symbol's address. One at a page boundary may be the recorder's own rounding.
    return _size_difference(kernel, found) if kernel.end % PAGE_SIZE else None


def _size_difference(kernel: RecordedKernel, found: KernelList) -> str | None:
    ends, size = _listed_ends(found), kernel.end - kernel.start
    reaches_module = any(abs(kernel.end - start) <= PAGE_SIZE for start in kernel.module_starts.values())
    if size > MAX_KERNEL_BYTES or reaches_module or kernel.start != kernel.anchor_addr:
        return None
    if "_etext" not in ends or kernel.end in ends.values():
        return None
    if "_edata" not in ends and kernel.end > ends["_etext"]:  # Its data symbols may have been filtered out.
        return None
    nearest = min(ends, key=lambda name: abs(ends[name] - kernel.end))
    return f"the recorded kernel is {size:#x} bytes long, but its {nearest} is at +{ends[nearest] - kernel.start:#x}"


def _is_cut_short(kernel: RecordedKernel, found: KernelList) -> bool:
    """The kernel lists its own symbols first, by address: a cut loses those that mark its end, and all modules."""
    kallsyms = found.kallsyms
    if kallsyms.last_module or kallsyms.address_of("_einittext") or kallsyms.address_of("_end"):
        return False
    if not len(starts := kallsyms.kernel_table.start):
        return False
    if _listed_ends(found):  # The start-up code follows, and the idle task's stacks go through it.
        return bool(kernel.module_starts or kallsyms.address_of("_sinittext"))
    end = kernel.end if kernel.end - kernel.start <= MAX_KERNEL_BYTES else 0
    return int(starts.max()) + found.slide + PAGE_SIZE < end or bool(not end and kallsyms.address_of("_stext"))


def _report_doubts(kernel: RecordedKernel, found: KernelList, locator: Locator, *, anchored: bool) -> str:
    """Returns what is probably wrong with the list, if anything."""
    add, path = locator.diagnostics.add, found.place.shown
    if found.kallsyms.skipped_lines:
        add("skipped-lines", f"lines that are no symbol: {found.kallsyms.skipped_lines}", path=path, warn=False)
    if found.slide:
        add("kallsyms-other-boot", f"it is from another boot, and was moved by {found.slide:#x}", path=path, warn=False)
    if isinstance(found.place.tree, OneFile):  # The recorder's own copy.
        return ""
    if not anchored:
        cause = (
            f"it lacks {kernel.binary.anchor}"
            if kernel.anchor_addr and kernel.binary.anchor
            else "the recording lacks the kernel's address"
        )
        add(
            "kallsyms-unverified",
            f"unverified: {cause}, so its names are right only if it is from the recorded boot",
            path=path,
        )
    elif not found.known_build and (difference := _size_difference(kernel, found)):
        problem = f"unverified, and probably from another kernel: {difference}"
        add("kallsyms-other-kernel", problem, path=path, remedy=SAVE_AGAIN)
        return "probably from another kernel"
    elif _is_cut_short(kernel, found):
        problem = "unverified, and probably cut short: it ends before the recorded kernel's code does"
        add("kallsyms-cut-short", problem, path=path, remedy=SAVE_AGAIN)
        return "probably cut short"
    elif not found.known_build:
        same_size = kernel.end in _listed_ends(found).values()
        starts = kernel.module_starts.items()
        same_boot = not found.slide and any(found.kallsyms.module_code_start(name) == start for name, start in starts)
        fits = (
            "the kernel's size" if same_size else "the addresses of the kernel and its modules" if same_boot else None
        )
        add(
            "kallsyms-unverified",
            f"unverified, since a kallsyms has no build id; it agrees with the recording on {fits}"
            if fits
            else "unverified: nothing in the recording can show that it is from the recorded kernel",
            path=path,
            warn=not fits,
        )
    return ""
