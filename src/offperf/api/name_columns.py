"""Arrow columns of names, from the ids that a profile has for them. The id -1 gives null."""

from typing import Any

from offperf.export.arrow import Dictionary
from offperf.model.columns import I32, look_up
from offperf.model.strings import valid_text
from offperf.resolve.profile import ResolvedProfile


def function_names(profile: ResolvedProfile, functions: I32) -> Any:
    return Dictionary([valid_text(function.name) for function in profile.symbols.functions]).at(functions)


def binary_names(profile: ResolvedProfile, binaries: I32) -> Any:
    return Dictionary([valid_text(binary.name) for binary in profile.binaries]).at(binaries)


def thread_names(profile: ResolvedProfile, threads: I32) -> Any:
    return Dictionary([valid_text(comm) for comm in profile.comms]).at(look_up(profile.threads.comm, threads))
