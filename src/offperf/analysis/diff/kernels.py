"""Makes the recordings name the kernel and its modules alike, whichever files each was given.

A vmlinux and a kallsyms of one build disagree on aliases and on labels inside functions, and a wrong kallsyms names
everything wrongly with confidence. Either would look like a change. So recordings of one build share the best source
of names among them, and where a source cannot be trusted, the binary is compared as a whole.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offperf.model.columns import U64
from offperf.model.diagnostics import Diagnostics
from offperf.resolve.files.search import comparable_id, same_build
from offperf.resolve.images import Image
from offperf.resolve.kernel.images import KernelImage, ModuleImage
from offperf.resolve.kernel.kallsyms import SAVE_AGAIN, KernelList
from offperf.resolve.kernel.views import apart_from_modules, moved_to_boot, named_like
from offperf.resolve.profile import ResolvedProfile

_PROBED_NAMES = 16


class KernelCode(NamedTuple):
    """The kernel, or one of its modules, in one recording."""

    profile: ResolvedProfile
    image: KernelImage | ModuleImage

    @property
    def build_id(self) -> bytes:
        return self.image.binary.build_id

    @property
    def kernel_list(self) -> KernelList | None:
        """The kallsyms that its names come from, if they come from one."""
        image, kernel = self.image, self.profile.symbols.kernel
        from_list = image.origin == "k" if isinstance(image, KernelImage) else not image.symtab_elf
        return kernel.kernel_list if kernel and from_list else None

    @property
    def sources(self) -> tuple[str | None, str | None]:
        found, elf = self.kernel_list, self.image.symtab_elf
        return found.place.shown if found else None, elf.path if elf else None

    @property
    def verified(self) -> bool:
        found = self.kernel_list
        return found.known_build if found else bool(self.build_id)

    @property
    def origin(self) -> int:
        """The address of its own that is the same place in every boot."""
        image = self.image
        return image.recorded.anchor_addr - image.slide if isinstance(image, KernelImage) else 0

    def code_offsets(self) -> U64:
        table = self.image.symbols.moved(-self.origin)
        return table.start[~table.is_data]


def one_list_fits(name: str, runs: Sequence[KernelCode], diagnostics: Diagnostics) -> bool:
    """False, with a warning, if one kallsyms names two builds of the binary."""
    fits = True
    for path in dict.fromkeys(filter(None, (run.profile.symbols.options.kallsyms for run in runs))):
        given = [run for run in runs if run.profile.symbols.options.kallsyms == path and run.build_id]
        builds = {comparable_id(run.build_id): run for run in given}
        relying = {comparable_id(run.build_id) for run in given if run.kernel_list or not len(run.image.symbols)}
        if len(builds) < 2 or not relying:
            continue
        first, second = (run.profile.recording.path for run in list(builds.values())[:2])
        fits &= len(relying) < 2
        diagnostics.add(
            "kallsyms-two-builds",
            f"it cannot fit both {first} and {second}, whose build ids for {name} differ"
            + (", so that is compared as a whole" if len(relying) > 1 else ""),
            path=path,
            remedy="Give each recording its own: --kallsyms BASELINE --kallsyms NEW.",
        )
    return fits


def named_alike(name: str, runs: Sequence[KernelCode], diagnostics: Diagnostics) -> list[Image] | None:
    """An image for each of the runs, which all have symbols. None, with a warning, if their names are in doubt."""
    best_first = sorted(runs, key=lambda run: (not run.verified, not run.image.symtab_elf, -len(run.image.symbols)))
    donors = []
    for run in runs:
        donor = next(other for other in best_first if other is run or _may_be_one_build(run, other))
        if problem := _doubt(run, donor) or _cut_in_module(name, run, donor, runs):
            diagnostics.add(
                "uneven-symbols",
                f"{name} is compared as a whole, because {problem}",
                path=run.profile.recording.path,
                remedy=SAVE_AGAIN,
            )
            return None
        donors.append(donor if donor.sources != run.sources and _can_stand_in(donor, run) else run)
    images: list[Image] = [_borrowed(donor, run) for donor, run in zip(donors, runs, strict=True)]
    kernels = [image for image in images if isinstance(image, KernelImage)]
    listed = next((donor.kernel_list for donor in donors if not donor.image.symtab_elf), None)
    listed = listed or next((donor.kernel_list for donor in donors if donor.kernel_list), None)
    if listed and len({(kernel.origin, not kernel.symtab_elf) for kernel in kernels}) > 1:
        diagnostics.add(
            "uneven-kernel-sources",
            "only some of the kernels are read from a vmlinux, so all are compared by the names of a kallsyms, "
            "without source lines or inlined functions",
        )
        return [named_like(kernel, listed.kallsyms) for kernel in kernels]
    if len({kernel.kcore is None for kernel in kernels}) > 1:
        return [apart_from_modules(kernel) for kernel in kernels]
    return images


def _is_one_build(first: KernelCode, second: KernelCode) -> bool:
    """Without build ids, only a recording is known to match itself: a rebuilt kernel may keep its release and size."""
    return same_build(first.build_id, second.build_id) or first.profile.recording.path == second.profile.recording.path


def _may_be_one_build(first: KernelCode, second: KernelCode) -> bool:
    if first.build_id and second.build_id:
        return same_build(first.build_id, second.build_id)
    return first.profile.recording.features.os_release == second.profile.recording.features.os_release


def _doubt(run: KernelCode, donor: KernelCode) -> str | None:
    """Why the run's names cannot be trusted, if they cannot."""
    found = run.kernel_list
    if found is None:
        return None
    if found.doubt:
        return f"{found.place.shown} is {found.doubt}"
    if donor.sources != run.sources and _is_one_build(run, donor) and not donor.verified and _contradicts(donor, run):
        return f"{found.place.shown} and {donor.sources[0] or donor.sources[1]} disagree on one build of it"
    return None


def _cut_in_module(name: str, run: KernelCode, donor: KernelCode, runs: Sequence[KernelCode]) -> str | None:
    """A list may lack modules for other reasons, so this counts only against another build's names."""
    found = run.kernel_list
    has_stand_in = donor.sources != run.sources and _is_one_build(run, donor)
    rivals = [other for other in runs if other.sources != run.sources and not _is_one_build(run, other)]
    if found and name == found.cut_module and rivals and not has_stand_in:
        return f"{found.place.shown} may be cut short within it"
    return None


def _can_stand_in(donor: KernelCode, run: KernelCode) -> bool:
    if isinstance(donor.image, KernelImage) and isinstance(run.image, KernelImage):
        placed = donor.image.recorded.anchor_addr and run.image.recorded.anchor_addr
        if not placed or donor.image.binary.anchor != run.image.binary.anchor:
            return False
    if donor.verified and _is_one_build(donor, run):
        return True
    return bool(np.isin(run.code_offsets(), donor.code_offsets()).all())


def _contradicts(donor: KernelCode, run: KernelCode) -> bool:
    """Whether functions that both know lie elsewhere. A list that merely lacks some does not contradict."""
    offsets, theirs = run.code_offsets(), donor.image.symbols
    unmatched = offsets[~np.isin(offsets, donor.code_offsets())]
    probes = unmatched[:: len(unmatched) // _PROBED_NAMES + 1].tolist()
    table = run.image.symbols
    names = [table.name(table.row_at(offset + run.origin), demangled=False) for offset in probes]
    elsewhere = sum(any(known == name for known, _ in theirs.names_containing(name, demangled=False)) for name in names)
    # Static functions may share a name, so one match among many proves nothing.
    return 2 * elsewhere > len(names)


def _borrowed(donor: KernelCode, run: KernelCode) -> KernelImage | ModuleImage:
    if donor is not run and isinstance(donor.image, KernelImage) and isinstance(run.image, KernelImage):
        return moved_to_boot(donor.image, run.image.recorded.anchor_addr)
    return donor.image
