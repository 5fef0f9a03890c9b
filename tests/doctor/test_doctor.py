import json
import shlex
import subprocess

import pytest

import offperf
from offperf.objfile.elf import ElfFile
from offperf.perfdata.attr import SampleField
from offperf.perfdata.features import Feature
from offperf.perfdata.records import RecordType
from support.builder import MARK_USER, EventSpec, RecordingBuilder
from support.command import run_offperf
from support.debug_programs import LOAD_ADDRESS, addresses_in, mapped, run_in
from support.elf_writer import ElfWriter, one_function
from support.naming import BASE, ID_A, ID_B, sampled
from support.paths import KALLSYMS, KALLSYMS_BOOT2, SYMFS, recording
from support.programs import require

KERNEL = 0xFFFFFFFF81000000


def checkup(path, *flags):
    return json.loads(run_offperf("doctor", "--json", "-i", path, *flags).stdout)


def finding(path, kind, *flags):
    (found,) = (found for found in checkup(path, *flags)["findings"] if found["kind"] == kind)
    return found


def with_command_line(rec, line):
    words = line.split()
    rec.features[Feature.CMDLINE] = rec.pack("I", len(words)) + b"".join(map(rec.string, words))
    return rec


@pytest.fixture
def four_libraries(tmp_path):
    rec = RecordingBuilder()
    for number, (name, period) in enumerate({"absent": 40, "wrong": 30, "stripped": 20, "fine": 10}.items(), 1):
        rec.mmap(BASE + (number << 20), 1 << 16, f"/lib/{name}.so", build_id=bytes([number]) * 20)
        rec.sample(BASE + (number << 20) + 0x1004, period=period)
    one_function("other", ID_B).write(tmp_path / "lib/wrong.so")
    ElfWriter(b"\3" * 20).text().write(tmp_path / "lib/stripped.so")
    one_function("work", b"\4" * 20).write(tmp_path / "lib/fine.so")
    return rec.write(tmp_path), "--symfs", tmp_path


def test_each_binary_has_its_share_cause_build_id_paths_and_remedy(four_libraries, tmp_path):
    result = checkup(*four_libraries)

    problems = [found for found in result["findings"] if found["is_problem"]]
    assert [(it["name"], it["self_percent"], it["state"]) for it in result["binaries"]] == [
        ("absent.so", 40, "not found"),
        ("wrong.so", 30, "wrong build"),
        ("stripped.so", 20, "stripped"),
        ("fine.so", 10, "ok"),
    ]
    assert [(it["kind"], it["percent"], it["build_id"], it["tried"][0]["outcome"]) for it in problems] == [
        ("binary-missing", 40, "01" * 20, "absent"),
        ("wrong-build", 30, "02" * 20, "wrong build"),
        ("stripped", 20, "03" * 20, "used"),
    ]
    assert problems[0]["tried"][0]["path"] == f"{tmp_path}/lib/absent.so"
    assert all(it["remedy"] and it["commands"] for it in problems)
    assert result["named_percent"] == 10


def test_the_text_has_the_same_findings_and_no_warnings_beside_it(four_libraries):
    result = run_offperf("doctor", "-i", *four_libraries)

    assert "40.00% binary-missing: /lib/absent.so" in result.lines
    assert "mkdir -p symbols && scp box:/lib/absent.so symbols/" in result.lines
    assert f"it has build id {ID_B.hex()}" in result.stdout
    assert result.lines[-1].startswith("3 problems")
    assert result.stderr == ""


def test_the_remedy_for_a_wrong_build_works_as_pasted(four_libraries, tmp_path, monkeypatch):
    one_function("right", b"\2" * 20).write(tmp_path / "my builds/any name")
    monkeypatch.chdir(tmp_path)
    (command,) = finding(four_libraries[0], "wrong-build", *four_libraries[1:])["commands"]

    assert "30.00% 30.00% wrong.so ok" in run_offperf(*shlex.split(command)[1:]).lines


def test_strict_fails_only_for_problems_over_the_limit(four_libraries):
    assert run_offperf("doctor", "-i", *four_libraries, "--strict", status=None).status == 1
    assert "No problems" in run_offperf("doctor", "-i", *four_libraries, "--strict", "--percent-limit", "41").stdout
    assert "No problems" in run_offperf("doctor", "-i", *four_libraries, "--strict", "--dsos", "fine.so").stdout


def test_python_gets_the_same_findings(four_libraries, tmp_path):
    result = offperf.open(four_libraries[0], symfs=tmp_path).doctor(percent_limit=25)

    assert [(found.subject, found.percent) for found in result.problems] == [
        ("/lib/absent.so", 40),
        ("/lib/wrong.so", 30),
    ]


def test_an_address_in_no_mapping_is_told_apart_from_one_without_a_symbol(tmp_path):
    one_function("work", ID_A).write(tmp_path / "lib/x.so")
    path = sampled(tmp_path, (0x1004, 0x1800, 0x1800, 1 << 31), build_id=ID_A)

    assert finding(path, "no-symbol", "--symfs", tmp_path)["percent"] == 50
    assert finding(path, "no-mapping", "--symfs", tmp_path)["percent"] == 25


def test_a_binary_that_is_only_a_caller_counts_once_for_each_stack(tmp_path):
    rec = RecordingBuilder(fields=SampleField.CALLCHAIN)
    rec.mmap(BASE, 1 << 16, "/bin/caller")
    rec.sample(5, chain=[MARK_USER, 5, BASE + 8, BASE + 16], period=3)
    rec.sample(5, chain=[MARK_USER, 5])

    found = finding(rec.write(tmp_path), "binary-missing", "--symfs", tmp_path)

    assert (found["self_percent"], found["percent"]) == (0, 75)


def test_events_with_different_units_weigh_by_their_samples(tmp_path):
    rec = RecordingBuilder(events=[EventSpec("cycles"), EventSpec("faults")])
    rec.mmap(BASE, 1 << 16, "/bin/faulty")
    rec.sample(5, period=10**9)
    rec.sample(BASE, period=1, event=1)

    assert finding(rec.write(tmp_path), "binary-missing", "--symfs", tmp_path)["percent"] == 50


def test_a_binary_without_a_recorded_id_is_unverified_and_a_deleted_one_is_a_problem(tmp_path):
    one_function("work").write(tmp_path / "lib/x.so")

    plain = finding(sampled(tmp_path), "unverified-binary", "--symfs", tmp_path)
    deleted = finding(sampled(tmp_path, path="/lib/x.so (deleted)"), "unverified-binary", "--symfs", tmp_path)

    assert (plain["percent"], plain["is_problem"], deleted["is_problem"]) == (100, False, True)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (None, "kallsyms-missing"),
        ("0000000000000000 T _text\n0000000000000000 T work\n", "kallsyms-zeroed"),
        (f"{KERNEL:x} T _text\n{KERNEL + 0x3000:x} T work\n{KERNEL + 0x13000:x} T _etext\n", "kallsyms-other-kernel"),
    ],
)
def test_a_kallsyms_that_is_absent_zeroed_or_of_another_kernel_is_one_problem(tmp_path, text, kind):
    rec = RecordingBuilder()
    rec.kernel(KERNEL, 0x10000, build_id=ID_A)
    rec.module(KERNEL + (1 << 29), 0x1000, "/lib/modules/a.ko")
    rec.sample(KERNEL + 0x4000)
    rec.sample(KERNEL + (0x5000 if kind == "kallsyms-other-kernel" else 1 << 29))
    (tmp_path / "list").write_text(text or "")

    (found,) = checkup(rec.write(tmp_path), *(("--kallsyms", tmp_path / "list") if text else ()))["findings"]

    assert (found["kind"], found["percent"], found["is_problem"]) == (kind, 100, True)
    assert found["commands"][0] == "ssh box 'sudo cat /proc/kallsyms' > box.kallsyms"
    assert found["commands"][1].endswith("perf.data --kallsyms box.kallsyms")


def test_a_kallsyms_of_another_boot_is_noted_and_so_is_that_none_can_be_verified():
    def kinds(kallsyms):
        findings = checkup(recording("boot2"), "--symfs", SYMFS, "--kallsyms", kallsyms)["findings"]
        return {found["kind"] for found in findings if found["kind"].startswith("kallsyms")}

    assert kinds(KALLSYMS) == {"kallsyms-other-boot", "kallsyms-unverified"}
    assert kinds(KALLSYMS_BOOT2) == {"kallsyms-unverified"}


def test_kernel_samples_without_a_kernel_mapping_point_to_kptr_restrict(tmp_path):
    rec = RecordingBuilder()
    rec.sample(KERNEL)

    assert "kptr_restrict=0" in finding(rec.write(tmp_path), "kernel-addresses-hidden")["commands"][0]


def test_a_missing_jit_map_is_reported_until_one_is_bound_to_its_pid(tmp_path):
    rec = RecordingBuilder(pid=4000)
    rec.mmap(BASE, 0x1000, "//anon")
    rec.sample(BASE + 4)
    path = rec.write(tmp_path)
    (tmp_path / "perf-1.map").write_text(f"{BASE:x} 10 hot\n")

    assert "--jit-map 4000=FILE" in finding(path, "jit-map-missing", "--symfs", tmp_path)["remedy"]
    assert checkup(path, "--jit-map", f"4000={tmp_path}/perf-1.map")["findings"] == []


def test_a_missing_injected_object_is_the_cause_even_under_a_later_anonymous_mapping(tmp_path):
    rec = RecordingBuilder()
    rec.mmap(BASE + 0x1000, 0x100, "/jit/jitted-1-1.so", 1, offset=0x1000)
    rec.mmap(BASE, 0x10000, "//anon", 2)
    rec.sample(BASE + 0x1004, 3)
    path = rec.write(tmp_path)

    assert finding(path, "binary-missing", "--symfs", tmp_path)["subject"] == "/jit/jitted-1-1.so"
    one_function("compiled").write(tmp_path / "jit/jitted-1-1.so")
    assert checkup(path, "--symfs", tmp_path)["named_percent"] == 100


DEEP = """
__attribute__((noinline)) void leaf(volatile char *p) { p[0] = 1; }
__attribute__((noinline)) int middle(int n) { volatile char room[16384]; leaf(room); return room[n]; }
int main(int n, char **v) { return middle(n) + 1; }
"""


def compiled(directory, flags):
    (directory / "deep.c").write_text(DEEP)
    run_in(directory, f"gcc -O1 {flags} deep.c -o deep")
    if ElfFile.open(directory / "deep").machine != 62:
        pytest.skip("the registers below are x86-64's")
    return directory / "deep"


def test_stacks_cut_by_a_small_dump_have_a_share_and_a_command_with_a_better_size(tmp_path):
    program = compiled(tmp_path, "-fomit-frame-pointer")
    fields = SampleField.IDENTIFIER | SampleField.IP | SampleField.TID | SampleField.TIME | SampleField.PERIOD
    event = EventSpec(fields=fields | SampleField.REGS_USER | SampleField.STACK_USER, user_regs=0x180)
    rec = with_command_line(mapped(program, events=[event]), "perf record -F 99 --call-graph dwarf,8192 ./deep -g")
    ip = LOAD_ADDRESS + addresses_in(program, "middle")[12]
    rec.sample(ip, regs=[0x7FFE0000, ip], stack=bytes(8192), period=3)
    rec.sample(ip, period=1)

    found = finding(rec.write(tmp_path), "stack-dump-too-small")

    assert found["percent"] == 75
    assert found["commands"] == ["perf record -F 99 --call-graph dwarf,32768 ./deep -g"]


@pytest.mark.parametrize(("flag", "is_found"), [("-fomit-frame-pointer", True), ("-fno-omit-frame-pointer", False)])
@pytest.mark.parametrize("function", ["middle", "leaf"])
def test_a_program_without_frame_pointers_is_found_wherever_it_is_sampled(tmp_path, flag, is_found, function):
    program = compiled(tmp_path, flag)
    rec = mapped(program, fields=SampleField.CALLCHAIN)
    ip = LOAD_ADDRESS + addresses_in(program, function)[0]
    rec.sample(ip, chain=[MARK_USER, ip])

    kinds = [found["kind"] for found in checkup(rec.write(tmp_path))["findings"]]

    assert ("no-frame-pointers" in kinds) == is_found


def test_stacks_end_in_a_binary_that_is_missing():
    found = checkup(recording("ledger-dwarf"), "--symfs", SYMFS / "tmp")["findings"]

    assert "/opt/demo/bin/ledger" in [it["subject"] for it in found if it["kind"] == "binary-missing"]
    assert sum(it["percent"] for it in found if it["kind"] == "stack-binary-missing") > 90


def test_stacks_at_the_kernels_depth_limit_are_counted(tmp_path):
    rec = RecordingBuilder(fields=SampleField.CALLCHAIN)
    rec.mmap(BASE, 1 << 16, "/bin/deep")
    rec.sample(BASE, chain=[MARK_USER, *[BASE] * 127])
    rec.sample(BASE, chain=[MARK_USER, *[BASE] * 126])

    assert finding(rec.write(tmp_path), "stack-kernel-limit")["percent"] == 50


def test_lost_and_throttled_samples_come_with_the_command_to_record_again(tmp_path):
    rec = with_command_line(RecordingBuilder(), "/usr/bin/perf record -c 1000 -m 2048 -- app -m 1")
    rec.sample(5)
    rec.side(RecordType.LOST, rec.words([100, 3]), 2)
    rec.side(RecordType.THROTTLE, rec.words([1_000_000, 100, 100]), 3)
    rec.side(RecordType.UNTHROTTLE, rec.words([3_500_000, 100, 100]), 4)
    path = rec.write(tmp_path)

    lost, throttled = finding(path, "samples-lost"), finding(path, "throttled")

    assert (lost["percent"], lost["commands"]) == (75, ["perf record -c 1000 -m 32M -- app -m 1"])
    assert "2.5 ms" in throttled["message"]
    assert throttled["commands"] == ["perf record -m 2048 -c 4000 -- app -m 1"]


@pytest.mark.parametrize("fields", [0, SampleField.CALLCHAIN])
def test_a_recording_without_samples_is_a_problem(tmp_path, fields):
    assert finding(RecordingBuilder(fields=fields).write(tmp_path), "no-samples")["is_problem"]


def test_names_in_the_recording_stay_single_words_of_a_remedy(tmp_path):
    rec = RecordingBuilder()
    rec.features[Feature.HOSTNAME] = rec.string("-oOption=x")
    rec.mmap(BASE, 0x1000, "/lib/a b';$(echo x).so")
    rec.sample(BASE)
    command = finding(rec.write(tmp_path), "binary-missing", "--symfs", tmp_path)["commands"][0]

    require("mkdir")
    subprocess.run(["sh", "-c", f'ssh() {{ printf "%s\\n" "$@"; }}; {command}'], cwd=tmp_path, check=True)

    host, remote = (tmp_path / "symbols/a b';$(echo x).so").read_text().splitlines()
    assert (host, shlex.split(remote)) == ("HOST", ["cat", "--", "/lib/a b';$(echo x).so"])
