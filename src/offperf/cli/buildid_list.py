"""`offperf buildid-list`."""

import argparse
import os

from offperf.analysis.build_ids import kernel_mappings, recorded_builds
from offperf.cli.console import Console
from offperf.cli.input_options import add_force_option, add_input_option, input_path
from offperf.cli.parser import CommandParser
from offperf.model.errors import OffperfError, SymbolFileError
from offperf.model.escaping import one_line
from offperf.model.tables import BinaryKind
from offperf.objfile.elf import ELF_MAGIC, ElfFile
from offperf.resolve.files.host import running_kernel_build_id
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.load import load_profile

EXAMPLES = """
offperf buildid-list -i perf.data
offperf buildid-list -k -i perf.data
offperf buildid-list -i /usr/bin/ls
"""


def add_arguments(parser: CommandParser) -> None:
    add_input_option(parser)
    add_force_option(parser)
    add = parser.add_argument
    add("-H", "--with-hits", action="store_true", help="list only the binaries that samples hit")
    add("-k", "--kernel", action="store_true", help="print the recorded kernel's id; without -i, this machine's")
    add("-m", "--kernel-maps", action="store_true", help="list the recorded kernel and modules, with their addresses")
    add("-v", "--verbose", action="store_true", help="also print notes about the recording")


def run(args: argparse.Namespace, console: Console) -> None:
    console.verbose = args.verbose
    if args.kernel and not args.input:
        lines = [_running_kernel_id()]
    elif _is_elf(path := input_path(args)):
        lines = [_elf_id(path)]
    else:
        profile = load_profile(path, SymbolOptions(debuginfod_urls=()), console.progress)
        lines = _recording_lines(profile, args)
        console.watch(profile.diagnostics)
    console.write_text("".join(f"{one_line(line)}\n" for line in lines))


def _is_elf(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(ELF_MAGIC)) == ELF_MAGIC


def _elf_id(path: str) -> str:
    if build_id := ElfFile.open(path).build_id:
        return build_id.hex()
    raise SymbolFileError("it has no build id", path=path, remedy="Link it with -Wl,--build-id.")


def _running_kernel_id() -> str:
    if build_id := running_kernel_build_id():
        return build_id.hex()
    raise OffperfError("this machine's kernel shows no build id", remedy="For a recording's kernel, add -i FILE.")


def _recording_lines(profile: ResolvedProfile, args: argparse.Namespace) -> list[str]:
    if args.kernel:
        for _, _, binary in kernel_mappings(profile):
            if binary.kind is BinaryKind.KERNEL and binary.build_id:
                return [binary.build_id.hex()]
        remedy = "Record with --buildid-all or --buildid-mmap."
        raise OffperfError("it holds no build id for the kernel", path=profile.recording.path, remedy=remedy)
    if args.kernel_maps:
        spans = kernel_mappings(profile)
        return [f"{binary.build_id.hex()} {start:16x} {end:16x} {binary.path}" for start, end, binary in spans]
    return [f"{build.build_id.hex():<40} {build.path}" for build in recorded_builds(profile, only_hit=args.with_hits)]
