"""`script -F brstackinsn` and its kin."""

import re

from offperf.perfdata.attr import BRANCH_ANY, SampleField
from support.builder import BASIC
from support.command import run_offperf


def path(program, sample, *options):
    text = run_offperf("script", *program.recording(sample), *options).lines
    return [re.sub("^[0-9a-f]{16} ", "", line) for line in text]


def test_every_instruction_from_the_oldest_branch_to_the_sample(program):
    assert path(program, "site>work:10 again>top:8! @leave_", "-F", "brstackdisasm") == [
        "main+1:",
        "callq work+0x0 # PRED 10 cycles [10]",
        "work:",
        "xorl %eax, %eax",
        "incl %eax",
        "cmpl $3, %eax",
        "jne work+0x2 # MISPRED 8 cycles [18] 0.50 IPC",
        "incl %eax",
        "cmpl $3, %eax",
        "jne work+0x2",
        "retq",
    ]


def test_text_is_perfs(program):
    result = run_offperf("script", *program.recording("again>top:3 @top"), "-F", "brstackinsn,brstackinsnlen")

    assert result.stdout == (
        f"\n\twork+7:\n\t{program['again']:016x}\tinsn: 75 f9 {'':18}\tilen: 2\t# PRED 3 cycles [3]\n"
        f"\t{program['top']:016x}\tinsn: ff c0 \tilen: 2\n\n"
    )


def test_max_blocks_keeps_the_newest(program):
    lines = path(program, "site>work:1 again>top:2 leave_>back:3 @back", "-F", "brstackdisasm", "--max-blocks", 1)

    assert lines[:2] == ["work+7:", "jne work+0x2 # PRED 2 cycles [2]"]
    assert lines[-3:] == ["retq # PRED 3 cycles [5] 1.33 IPC", "main+6:", "nop"]


def test_branches_that_miss_the_sample_say_so(program):
    assert path(program, "leave_>back:3 @work", "-F", "brstackdisasm")[-3:] == [
        "nop",
        "retq",
        "... not reaching sample ...",
    ]


def test_branch_from_the_midst_of_an_instruction_is_a_mismatch(program):
    rec = program.builder(fields=BASIC | SampleField.BRANCH_STACK, branch_type=BRANCH_ANY)
    rec.sample(
        program["top"], branches=[(program["top"] + 1, program["top"], 0), (program["site"], program["work"], 0)]
    )
    result = run_offperf(
        "script", "-F", "brstackinsn", "-i", rec.write(program.directory), "--symfs", program.directory
    )

    assert "mismatch of LBR data and executable" in result.lines


def test_without_the_code_there_are_no_instructions(program):
    options = program.recording("site>work:1 @work")
    program.path.unlink()
    result = run_offperf("script", "-F", "brstackinsn", *options)

    assert not result.lines
    assert "/prog: its code is not at hand" in result.stderr
