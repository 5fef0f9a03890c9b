"""Every frame's name, file and line must be llvm-symbolizer's. docs/inlines.md explains what may differ."""

import subprocess
from pathlib import Path

import pytest

from offperf.model.diagnostics import Diagnostics
from offperf.objfile.elf import ElfFile
from support.debug_programs import PROGRAMS, addresses_in, build, run_in
from support.differential import code_addresses, disagreements, llvm_stacks, our_stacks
from support.programs import require, unavailable

BARE = "-O2 -nostdlib -fuse-ld=lld -Wl,-e,main"


def assert_agreement(path, reference=None):
    """`reference` is the same code with DWARF in a form that LLVM reads."""
    require("llvm-symbolizer")
    addresses, diagnostics = code_addresses(path), Diagnostics()
    ours = our_stacks(path, addresses, diagnostics)

    wrong = disagreements(addresses, ours, llvm_stacks(reference or path, addresses))

    assert len(wrong) <= len(addresses) // 1000, wrong[:3]
    assert any(len(stack) > 1 and all(line for _, _, line in stack) for stack in ours)
    assert list(diagnostics) == []


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", ["-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-g -flto -fuse-ld=gold"])
def test_cxx_at_each_dwarf_version_and_with_lto(tmp_path, compiler, flags):
    flags = flags.replace("gold", "lld") if compiler == "clang++" else flags
    assert_agreement(build(tmp_path, f"{compiler} -O2 {flags}", "tree.cpp"))


@pytest.mark.parametrize(
    "command",
    [
        "gcc -O2 -gdwarf-5 -gdwarf64",
        "gcc -O2 -g1",
        "gcc -O2 -g -gz=zlib-gnu",
        "gcc -O2 -gdwarf-4 -gsplit-dwarf -ffunction-sections",
        "clang -O2 -gdwarf-5 -gsplit-dwarf -ffunction-sections",
        "clang -O2 -gdwarf-5 -gdwarf64 -ffunction-sections",
        "clang -O2 -gline-tables-only",
        f"clang -gdwarf-4 --target=i386-linux-gnu {BARE}",
        f"clang -gdwarf-5 --target=armv7-linux-gnueabi -mthumb {BARE}",
        f"clang -gdwarf-5 --target=aarch64_be-linux-gnu {BARE}",
        f"clang -gdwarf-2 --target=powerpc-linux-gnu {BARE}",
        f"clang -gdwarf-5 --target=powerpc64-linux-gnu -ffunction-sections {BARE}",
    ],
)
def test_other_encodings_word_sizes_and_byte_orders(tmp_path, command):
    assert_agreement(build(tmp_path, command))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("function", ["_Z7arrange", "main"])
def test_few_addresses_in_a_function_that_declares_a_lambda(tmp_path, compiler, function):
    """The search ends early once every address has its function, which asking for the whole file never shows."""
    require("llvm-symbolizer")
    program = build(tmp_path, f"{compiler} -O2 -g", "lambda.cpp")
    addresses = list(addresses_in(program, function))
    theirs = llvm_stacks(program, addresses)

    assert any(len(stack) > 1 for stack in theirs)
    assert disagreements(addresses, our_stacks(program, addresses), theirs) == []
    assert disagreements(addresses, [our_stacks(program, [one])[0] for one in addresses], theirs) == []


def test_units_are_found_without_the_address_table(tmp_path):
    program = build(tmp_path, "gcc -O2 -g")
    run_in(tmp_path, "objcopy --remove-section=.debug_aranges program unindexed")

    assert_agreement(tmp_path / "unindexed", reference=program)


@pytest.mark.parametrize("flags", ["", "--dwarf-5"])
def test_entries_that_dwz_moved_to_a_shared_file(tmp_path, flags):
    program = build(tmp_path, "gcc -O2 -g")
    for copy in ("first", "second"):
        (tmp_path / copy).write_bytes(program.read_bytes())
    run_in(tmp_path, f"dwz {flags} -m shared first second")

    assert_agreement(tmp_path / "first", reference=program)


def test_split_unit_among_type_units(tmp_path):
    whole = build(tmp_path, "g++ -O2 -gdwarf-5", "tree.cpp", "whole")

    assert_agreement(build(tmp_path, "g++ -O2 -gdwarf-5 -gsplit-dwarf -fdebug-types-section", "tree.cpp"), whole)


def test_rust(tmp_path):
    assert_agreement(build(tmp_path, "rustc -O -g", "words.rs"))


def test_go(tmp_path, monkeypatch):
    monkeypatch.setenv("GOCACHE", str(tmp_path / "cache"))
    run_in(tmp_path, "go build -o program", PROGRAMS / "square.go")

    assert_agreement(tmp_path / "program")


def test_libc():
    libc = subprocess.check_output([require("gcc"), "-print-file-name=libc.so.6"], text=True).strip()
    build_id = ElfFile.open(libc).build_id.hex()
    debug_file = Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")

    assert_agreement(debug_file if debug_file.exists() else unavailable("libc6-dbg is not installed"))


def test_libpython(libpython):
    assert_agreement(libpython)
