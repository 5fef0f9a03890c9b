"""Which build a mapping holds, where its own record does not say."""

import pytest

from offperf.model.diagnostics import Cause
from offperf.objfile import elf as e
from support.builder import RecordingBuilder
from support.elf_writer import one_function
from support.naming import BASE, ID_A, ID_B, names

VDSO_64, VDSO_32 = 0x7FFF_F7FC_0000, 0xF7FC_0000


def two_vdsos(tmp_path, listed):
    rec = RecordingBuilder()
    for pid, start in enumerate((VDSO_64, VDSO_32), 1):
        rec.mmap(start, 0x2000, "[vdso]", pid=pid)
        rec.sample(start + 0x1004, pid=pid)
    if listed:
        rec.build_id("[vdso]", listed)
    return rec.write(tmp_path)


@pytest.mark.parametrize("listed", [None, ID_A])
def test_32_bit_process_does_not_get_the_names_of_the_64_bit_vdso(tmp_path, listed):
    one_function("wide", ID_A).write(tmp_path / "root/.debug/.build-id/aa" / ("aa" * 19) / "vdso")

    wide, narrow = names(two_vdsos(tmp_path, listed), symfs=tmp_path / "root")

    assert wide == "wide+0x4"
    assert isinstance(narrow, Cause)


def test_32_bit_recorder_lists_the_32_bit_vdso_under_the_plain_name(tmp_path):
    image = one_function("narrow", ID_A, machine=e.EM_386, is_64=False)
    image.write(tmp_path / "root/.debug/.build-id/aa" / ("aa" * 19) / "vdso")

    assert names(two_vdsos(tmp_path, ID_A), symfs=tmp_path / "root")[1] == "narrow+0x4"


@pytest.mark.parametrize(
    ("ids", "expected"),
    [((None, ID_A), "right+0x4"), ((None, ID_A, ID_B), "at_the_path+0x4")],
    ids=["one build", "two builds"],
)
def test_mapping_without_an_id_borrows_that_of_the_same_file(tmp_path, ids, expected):
    one_function("right", ID_A).write(tmp_path / "symbols/renamed")
    one_function("at_the_path", b"\xcc" * 20).write(tmp_path / "root/lib/x.so")
    rec = RecordingBuilder()
    for pid, build_id in enumerate(ids, 1):
        rec.mmap(BASE, 0x2000, "/lib/x.so", pid=pid, build_id=build_id)
    rec.sample(BASE + 0x1004, pid=1)

    assert names(rec.write(tmp_path), symfs=tmp_path / "root", symbols_dirs=[tmp_path / "symbols"]) == [expected]
