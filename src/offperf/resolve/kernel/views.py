"""Variants of a kernel's image, with which several recordings name the same code alike."""

import copy

from offperf.objfile.elf import SHT_SYMTAB
from offperf.objfile.kallsyms import Kallsyms
from offperf.objfile.kallsyms_of_vmlinux import table_as_listed
from offperf.resolve.kernel.images import KernelImage


def apart_from_modules(kernel: KernelImage) -> KernelImage:
    """The kernel alone. With a kcore, its image otherwise takes in the modules."""
    view = copy.copy(kernel)
    if kernel.kcore:
        vars(view).pop("symbols", None)
        view.kcore = None
    return view


def moved_to_boot(kernel: KernelImage, anchor_addr: int) -> KernelImage:
    """The same kernel in the boot that had its anchor symbol at that address."""
    view = apart_from_modules(kernel)
    view.symbols = view.symbols  # They are placed by the slide, so they must be read before it changes.
    view.slide = kernel.slide + anchor_addr - kernel.recorded.anchor_addr
    return view


def named_like(kernel: KernelImage, other: Kallsyms) -> KernelImage:
    """The names that its own kallsyms would give, and no source lines. `other` settles which alias is used."""
    view, vmlinux = apart_from_modules(kernel), kernel.symtab_elf
    if kernel.origin == "v" and vmlinux and (section := vmlinux.section_of_type(SHT_SYMTAB)):
        view.symbols = table_as_listed(vmlinux, section, other)
    vars(view).pop("_debug_info", None)
    view.debug_elf = None
    return view
