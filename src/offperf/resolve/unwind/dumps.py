"""User frames from the registers, stack dumps and chains that samples hold, read with the binaries' CFI."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from offperf import _native
from offperf.arch.unwind_abi import unwind_abis
from offperf.model.columns import I64, U8, U32, U64, starts_of
from offperf.model.diagnostics import StackEnd
from offperf.model.tables import AddressKind
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.unwind.tables import UnwindTables
from offperf.resolve.unwind.user_chains import UserChains

LARGEST_DUMP = 65528
"""What the kernel allows, since a record's size has 16 bits."""

_BATCH_SAMPLES = 8192
_CUT_SHARE_WORTH_A_WARNING = 0.01
_USE_FRAME_POINTERS = "Build with -fno-omit-frame-pointer and record with --call-graph fp."

_Batch = TypeVar("_Batch")


def unwind_dumps(profile: ResolvedProfile, samples: I64) -> UserChains:
    """The user stacks of `--call-graph dwarf` samples, which must ascend and not be empty."""
    batches = _in_batches(profile, samples, _unwinder(profile).unwind)
    lengths, addresses, ends, wanted_sizes = (np.concatenate(column) for column in zip(*batches, strict=True))
    _report_short_dumps(profile, samples, wanted_sizes)
    _report_unsupported(profile, ends)
    _report_bad_rules(profile, ends)
    kinds = np.full(len(addresses), AddressKind.UNWOUND, np.uint8)
    return UserChains(samples, starts_of(lengths), addresses, kinds, ends)


def leaf_callers(profile: ResolvedProfile, samples: I64) -> UserChains:
    """For frame-pointer samples, the callers that only the link register holds."""
    callers = np.concatenate(_in_batches(profile, samples, _unwinder(profile).leaf_callers))
    found = np.flatnonzero(callers)
    # Each address already lies in its call instruction, and unlike an unwound one it has no inlines unless asked.
    kinds = np.full(len(found), AddressKind.EXACT, np.uint8)
    ends = np.full(len(found), StackEnd.COMPLETE, np.uint8)
    return UserChains(samples[found], np.arange(len(found) + 1), callers[found], kinds, ends, follow_leaf=True)


def cleaned_chains(profile: ResolvedProfile, samples: I64) -> UserChains:
    """PowerPC's user chains, without the entries that the CFI shows to be no callers."""
    batches = _in_batches(profile, samples, _unwinder(profile).clean_chains)
    changed, lengths, addresses, kinds = (np.concatenate(column) for column in zip(*batches, strict=True))
    return UserChains(changed, starts_of(lengths), addresses, kinds, np.full(len(changed), StackEnd.COMPLETE, np.uint8))


def _unwinder(profile: ResolvedProfile) -> _native.Unwinder:
    mappings = profile.mappings
    native, compat = unwind_abis(profile.arch)
    return _native.Unwinder(
        UnwindTables(profile), native, compat, mappings.start, mappings.file_offset, mappings.binary
    )


def _in_batches(
    profile: ResolvedProfile, samples: I64, run: Callable[[_native.Records, _native.AddressSpaces, I64, U64], _Batch]
) -> list[_Batch]:
    results = []
    for first in range(0, len(samples), _BATCH_SAMPLES):
        profile.progress("Unwinding stacks", first, len(samples))
        batch = samples[first : first + _BATCH_SAMPLES]
        results.append(run(profile.recording.native, profile.spaces, batch, profile.samples.record_offset[batch]))
    return results


def _report_short_dumps(profile: ResolvedProfile, samples: I64, wanted_sizes: U32) -> None:
    cut = np.flatnonzero(wanted_sizes)
    if not len(cut):
        return
    size = profile.recording.events[profile.samples.event[samples[cut[0]]]].attr.sample_stack_user
    # The dump shows only how far away the next frame is, so there is room for the frames beyond it.
    wanted = max(int(np.sort(wanted_sizes[cut])[len(cut) * 9 // 10]) * 5 // 4, 2 * size)
    remedy = f"Record with --call-graph dwarf,{min(1 << (wanted - 1).bit_length(), LARGEST_DUMP)}."
    reason = f"which lie beyond the {size} bytes of stack that each sample holds"
    if np.count_nonzero(wanted_sizes >= size) * 2 < len(cut):
        reason = "because the kernel stopped copying the stack at a page that was not in memory"
        remedy = f"A larger dump would not help. {_USE_FRAME_POINTERS}"
    elif size > LARGEST_DUMP - 1024:
        remedy = f"No dump can be larger. {_USE_FRAME_POINTERS}"
    share = len(cut) / len(samples)
    profile.diagnostics.add(
        "stack-dump-too-small",
        f"{len(cut)} of {len(samples)} stacks ({share:.1%}) lack their outer frames, {reason}",
        path=profile.recording.path,
        remedy=remedy,
        warn=share >= _CUT_SHARE_WORTH_A_WARNING,
    )


def _report_bad_rules(profile: ResolvedProfile, ends: U8) -> None:
    if count := int(np.count_nonzero(ends == StackEnd.BAD_CFI)):
        profile.diagnostics.add(
            "cfi-inexact",
            f"{count} of {len(ends)} stacks end early, where the call frame information does not fit the code",
            path=profile.recording.path,
            warn=count / len(ends) >= _CUT_SHARE_WORTH_A_WARNING,
        )


def _report_unsupported(profile: ResolvedProfile, ends: U8) -> None:
    if count := np.count_nonzero(ends == StackEnd.UNSUPPORTED_ARCH):
        profile.diagnostics.add(
            "unwind-unsupported",
            f"{count} samples show only their innermost user frame: "
            "stack dumps are unwound for x86-64, i386, AArch64 and RISC-V 64 processes",
            path=profile.recording.path,
            remedy=_USE_FRAME_POINTERS,
        )
