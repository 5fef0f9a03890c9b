import pytest

import offperf
from offperf.objfile.elf import ET_EXEC
from support.builder import RecordingBuilder
from support.command import run_offperf
from support.elf_writer import ElfWriter
from support.paths import KALLSYMS, KALLSYMS_BOOT2, SYMFS, recording
from support.services import install, record

BOOTS = recording("boot1"), recording("boot2")


def verdicts(*options):
    result = run_offperf("diff", "--symfs", SYMFS, "-c", "change", "-q", "-t", ";", *options, *BOOTS)
    rows = ([cell.strip() for cell in line.split(";")] for line in result.stdout.splitlines())
    return {(row[-2], row[-1][4:]): row[-3] for row in rows}


def without_module(kallsyms, folder):
    path = folder / kallsyms.name
    path.write_text("".join(line for line in kallsyms.read_text().splitlines(True) if "[wp512]" not in line))
    return path


@pytest.mark.parametrize("lists", [(KALLSYMS, KALLSYMS_BOOT2), (KALLSYMS,), (KALLSYMS_BOOT2,)])
def test_two_boots_differ_only_where_the_work_did(lists):
    found = verdicts(*(word for path in lists for word in ("--kallsyms", path)))

    assert found["[kernel.kallsyms]", "chacha_permute"] == "grew"
    assert found["[wp512]", "wp512_process_buffer"] == "noise"


def test_a_module_that_one_kallsyms_cannot_name_is_compared_as_a_whole(tmp_path):
    options = "--kallsyms", without_module(KALLSYMS, tmp_path), "--kallsyms", KALLSYMS_BOOT2

    result = run_offperf("diff", *options, *BOOTS)

    assert {name: verdict for (dso, name), verdict in verdicts(*options).items() if dso == "[wp512]"} == {
        "[unknown]": "noise"
    }
    assert sum("[wp512]" in line for line in result.lines) == 1
    assert "boot1.data: [wp512] lacks symbols here" in result.stderr


def test_a_module_that_no_kallsyms_names_shows_no_regression(tmp_path):
    found = verdicts("--kallsyms", without_module(KALLSYMS, tmp_path))

    assert [verdict for (dso, _), verdict in found.items() if dso == "[wp512]"] == ["noise"]


def test_an_empty_path_leaves_a_recording_without_a_kallsyms():
    found = verdicts("--kallsyms", KALLSYMS, "--kallsyms", "")

    assert [name for dso, name in found if dso == "[kernel.kallsyms]"] == ["[unknown]"]


def test_each_side_can_have_its_own_symfs(tmp_path):
    base = [record(tmp_path / f"a{run}", {"parse": 50}) for run in range(2)]
    new = [record(tmp_path / f"b{run}", {"parse": 50}, build=2) for run in range(2)]

    diff = offperf.diff(base, new, symfs=[install(tmp_path / "old"), install(tmp_path / "new", build=2)])

    assert [(row.symbol, row.base_samples, row.new_samples) for row in diff] == [("parse", 100, 100)]


def test_each_recording_can_have_its_own_vmlinux(tmp_path):
    text = 0xFFFFFFFF81000000
    for name, offset in (("a", 0x100), ("b", 0x800)):
        image = ElfWriter(name.encode() * 20, kind=ET_EXEC).text(text)
        image.symbol("_text", text).symbol("schedule", text + offset).write(tmp_path / f"vmlinux-{name}")
        rec = RecordingBuilder()
        rec.kernel(text, 0x1000, build_id=name.encode() * 20)
        rec.sample(text + offset)
        rec.write(tmp_path, name)

    images = "--vmlinux", tmp_path / "vmlinux-a", "--vmlinux", tmp_path / "vmlinux-b"
    result = run_offperf("diff", "-q", *images, tmp_path / "a", tmp_path / "b")

    assert result.lines == ["100.00% +0.00% [kernel.kallsyms] [k] schedule"]


def test_a_missing_build_does_not_fail_the_gate_or_spoil_the_profile(tmp_path):
    symfs = install(tmp_path / "symfs")
    base = offperf.open(record(tmp_path / "a", {"parse": 300}), symfs=symfs)

    diff = offperf.diff(base, record(tmp_path / "b", {"parse": 300}, build=2), symfs=symfs)

    assert diff.regressions() == []
    assert "uneven-symbols" in [found.kind for found in diff.diagnostics]
    assert base.report("symbol")[0].symbol == "parse"


def test_the_wrong_number_of_lists_is_refused():
    result = run_offperf("diff", *("--kallsyms", KALLSYMS) * 3, *BOOTS, status=2)

    assert "--kallsyms has 3 values for 2 recordings" in result.stderr
