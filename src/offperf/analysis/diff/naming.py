"""Keeps a difference in the recordings' symbol files from looking like a change."""

import copy
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from offperf.analysis.diff.kernels import KernelCode, named_alike, one_list_fits
from offperf.model.columns import distinct_ids, look_up
from offperf.model.diagnostics import Cause, Diagnostics
from offperf.model.tables import BinaryKind
from offperf.resolve.images import Image
from offperf.resolve.kernel.images import KernelImage, ModuleImage
from offperf.resolve.kernel.kallsyms import SAVE_AGAIN
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.timeline.kernel_maps import KERNEL_NAME
from offperf.resolve.unresolved import cause_phrase

WHOLE_BINARY_FINDINGS = ("uneven-symbols", "kallsyms-two-builds")


class _Names(IntEnum):
    """How many of a binary's functions can be named."""

    NONE = 0
    EXPORTED = 1
    ALL = 2


class _Build(NamedTuple):
    """A binary that was hit in one recording."""

    profile: ResolvedProfile
    binary: int

    @property
    def image(self) -> Image:
        return self.profile.symbols.image(self.binary)

    @property
    def names(self) -> _Names:
        if not len(self.image.symbols):
            return _Names.NONE
        return _Names.EXPORTED if self.image.gap_cause is Cause.STRIPPED else _Names.ALL

    def unnamed(self) -> Image:
        return Image(self.image.binary, self.image.locator)


def evenly_named(
    profiles: Sequence[ResolvedProfile], diagnostics: Diagnostics, *, stacks: bool, kernel_only: bool
) -> list[ResolvedProfile] | None:
    """Views of the profiles that give the same code the same name; None if they do so as they are.

    With `kernel_only`, other binaries are reported but keep the names that they have, as in perf.
    """
    builds_of_name: dict[str, list[_Build]] = {}
    for profile in profiles:
        for binary in _binaries_hit(profile, stacks=stacks):
            name = KERNEL_NAME if binary == profile.symbols.kernel_binary else profile.binaries[binary].name
            builds_of_name.setdefault(name, []).append(_Build(profile, binary))
    kernels = (build.image for build in builds_of_name.get(KERNEL_NAME, ()))
    if any(isinstance(kernel, KernelImage) and kernel.kcore for kernel in kernels):
        # There the kernel stands for its modules, which may be all that another recording hit.
        builds_of_name[KERNEL_NAME] = [_Build(one, one.symbols.kernel_binary) for one in profiles if one.symbols.kernel]
    replaced: dict[_Build, Image] = {}
    for name, builds in sorted(builds_of_name.items()):
        images = _even_images(name, builds, diagnostics, kernel_only=kernel_only)
        replaced |= {build: image for build, image in zip(builds, images, strict=True) if image is not build.image}
    # A recorder that found a vmlinux calls the kernel after it.
    renamed = len({build.image.binary.name for build in builds_of_name.get(KERNEL_NAME, ())}) > 1
    return [_view(profile, replaced, renamed=renamed) for profile in profiles] if replaced or renamed else None


def _binaries_hit(profile: ResolvedProfile, *, stacks: bool) -> list[int]:
    """By the mappings too: a kcore takes in the modules, and a cut kallsyms disowns part of the kernel."""
    hit = np.append(profile.stacks.frame, profile.tally.locations) if stacks else profile.tally.locations
    locations = distinct_ids(hit, len(profile.locations))
    mapped = look_up(profile.mappings.binary, profile.locations.mapping[locations])
    binaries = np.append(profile.symbols.binary_of(locations), mapped)
    found: list[int] = distinct_ids(binaries[binaries >= 0], len(profile.binaries)).tolist()
    return found


def _even_images(name: str, builds: list[_Build], diagnostics: Diagnostics, *, kernel_only: bool) -> list[Image]:
    as_they_are, whole = [build.image for build in builds], [build.unnamed() for build in builds]
    runs = [
        KernelCode(build.profile, image)
        for build, image in zip(builds, as_they_are, strict=True)
        if isinstance(image, KernelImage | ModuleImage) and not image.names_only_hits
    ]
    in_kernel = len(runs) == len(builds)
    if in_kernel and not one_list_fits(name, runs, diagnostics):
        return whole
    # Where a recording has two files of one name, the less known stands for both.
    least = {build.profile: build for build in sorted(builds, key=lambda build: -build.names)}
    poorest, richest = (pick(least.values(), key=lambda build: build.names) for pick in (min, max))
    if poorest.names == richest.names:
        if not in_kernel or poorest.names is _Names.NONE:
            return as_they_are
        return named_alike(name, runs, diagnostics) or whole
    dropped = in_kernel or not kernel_only
    outcome = "it is compared as a whole" if dropped else "its rows do not match"
    diagnostics.add(
        "uneven-symbols",
        f"{name} lacks symbols here ({cause_phrase(poorest.image, poorest.image.gap_cause)}) that it has in "
        f"{richest.profile.recording.path}, so {outcome}",
        path=poorest.profile.recording.path,
        remedy=_remedy(poorest.image, richest.image),
    )
    return whole if dropped else as_they_are


def _remedy(poorest: Image, richest: Image) -> str:
    """It asks for an option only if the recording was not given one of its own."""
    own, kind = poorest.locator.options, poorest.binary.kind
    if kind is BinaryKind.KERNEL and own.kallsyms:
        return SAVE_AGAIN
    if kind is BinaryKind.MODULE and own.kallsyms:
        return "Save its kallsyms again while the module is loaded, or add the module's .ko to its symbol files."
    if kind is BinaryKind.KERNEL and own.vmlinux and own.vmlinux != richest.locator.options.vmlinux:
        return "Use the vmlinux of the kernel that it recorded."
    if kind in (BinaryKind.KERNEL, BinaryKind.MODULE):
        return "Give this recording its own --kallsyms."
    if own.symfs:
        elsewhere = own.symbols_dirs[0] if own.symbols_dirs else "a folder named with --symbols-dir"
        return f"Add the build that ran, with its symbols, to {own.symfs} or to {elsewhere}."
    return "Give this recording its own --symfs."


def _view(profile: ResolvedProfile, replaced: dict[_Build, Image], *, renamed: bool) -> ResolvedProfile:
    view = copy.copy(profile)
    images = {build.binary: image for build, image in replaced.items() if build.profile is profile}
    view.symbols = profile.symbols.with_images(images)
    if renamed:
        view.binaries = view.symbols.binaries = [
            binary._replace(name=KERNEL_NAME) if binary.kind is BinaryKind.KERNEL else binary
            for binary in profile.binaries
        ]
    return view
