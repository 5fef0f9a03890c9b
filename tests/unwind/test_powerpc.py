"""PowerPC chains, in which the kernel follows the running address with the link register and then its stack slot."""

import pytest

from offperf.perfdata.attr import SampleField as F
from support.assembled import Program, function
from support.builder import BASIC, MARK_USER
from support.naming import load
from support.stacks import stacks_of


@pytest.fixture(scope="module", params=["powerpc64le", "powerpc64", "powerpc"])
def program(request, tmp_path_factory):
    frame = "stwu 1, -32(1); .cfi_def_cfa_offset 32"
    save = "mflr 0; .cfi_register lr, 0; copied: stw 0, 4(1); .cfi_offset lr, 4"
    leave = "addi 1, 1, 32; .cfi_def_cfa_offset 0"
    source = [
        function("leaf", "nop; in_leaf: blr"),
        function("roomy", f"{frame}; in_roomy: nop"),
        function("calling", f"{save}; {frame}; bctrl; after_call: nop; in_calling: {leave}; leaving: nop"),
        function("bare", "nop; in_bare: nop", cfi=False),
        function("caller", "bctrl; in_caller: nop"),
        function("start", "bctrl; in_start: nop"),
    ]
    return Program(tmp_path_factory.mktemp(request.param), request.param, "".join(source))


def frames(program, *labels):
    chain = [MARK_USER if label == "signal" else program[label] for label in labels]
    rec = program.builder(fields=BASIC | F.CALLCHAIN)
    rec.sample(chain[0], chain=[MARK_USER, *chain])
    return stacks_of(load(rec.write(program.directory), symfs=program.directory))[0][0]


@pytest.mark.parametrize("link", ["after_call", "in_caller"])
def test_the_link_register_is_dropped_once_it_is_stored_in_a_frame(program, link):
    assert frames(program, "in_calling", link, "in_caller", "in_start") == ["calling", "caller", "start"]


def test_a_recursive_call_is_kept(program):
    assert frames(program, "in_calling", "after_call", "after_call", "in_start") == ["calling", "calling", "start"]


@pytest.mark.parametrize(("label", "name"), [("in_leaf", "leaf"), ("copied", "calling"), ("in_bare", "bare")])
def test_the_link_register_is_kept_without_a_frame_or_without_cfi(program, label, name):
    assert frames(program, label, "in_caller", "in_start") == [name, "caller", "start"]


def test_the_slot_is_dropped_while_a_frame_has_not_filled_it(program):
    assert frames(program, "in_roomy", "in_caller", "after_call", "in_start") == ["roomy", "caller", "start"]


def test_an_epilogue_is_not_its_own_caller(program):
    assert frames(program, "leaving", "after_call", "in_start") == ["calling", "start"]


def test_the_code_that_a_signal_interrupted_is_cleaned_too(program):
    chain = ("in_leaf", "in_caller", "signal", "in_calling", "after_call", "in_start")
    assert frames(program, *chain) == ["leaf", "caller", "calling", "start"]
