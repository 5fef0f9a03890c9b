"""`c2c report`, on forged sharing whose answer is known."""

import pytest

import offperf
from offperf.analysis.c2c.counts import counts_of_access
from offperf.model import batch
from support import sharing, spe
from support.aux_trace import add_piece
from support.command import run_offperf
from support.paths import recording
from support.sharing import HEAP, LOCAL_HITM, STORE_HIT, Sharing, false_sharing


def c2c(tmp_path, rec, *arguments, status=0):
    return run_offperf("c2c", "report", "--stdio", "-i", rec.write(tmp_path), *arguments, status=status)


def rows_after(title, result):
    """Up to the next title, and without headers and rules."""
    lines = result.lines[result.lines.index(title) + 2 :]
    lines = lines[: next((at for at, line in enumerate(lines) if line.startswith("===")), len(lines))]
    return [line for line in lines if not line.startswith(("#", "-" * 9))]


def table(result):
    return rows_after("Shared Data Cache Line Table", result)


def pareto(result):
    return rows_after("Shared Cache Line Distribution Pareto", result)


@pytest.mark.parametrize("batch_size", [7, 1 << 16])
def test_false_sharing_shows_as_two_offsets_of_the_first_line(tmp_path, monkeypatch, batch_size):
    monkeypatch.setattr(batch, "BATCH_SAMPLES", batch_size)

    result = c2c(tmp_path, false_sharing(), "--no-source")

    assert table(result) == [
        "0 0x7f0000000040 0 2 75.00% 75 30 45 125 85 40 35 5 0 0 10 0 0 30 0 45 0 0",
        "1 0x7f0000001000 1 1 25.00% 25 25 0 25 25 0 0 0 0 0 0 0 0 25 0 0 0 0",
    ]
    assert pareto(result) == [
        "0 45 30 35 5 0 0x7f0000000040",
        "0.00% 100.00% 0.00% 0.00% 0.00% 0x0 0 1 0x400100 0 100 6 40 1 [.] 0x0000000000000100 app 0",
        "0.00% 0.00% 57.14% 0.00% 0.00% 0x0 0 1 0x400108 0 0 0 20 1 [.] 0x0000000000000108 app 0",
        "100.00% 0.00% 0.00% 0.00% 0.00% 0x8 0 1 0x400200 300 0 0 45 1 [.] 0x0000000000000200 app 1",
        "0.00% 0.00% 42.86% 100.00% 0.00% 0x8 0 1 0x400208 0 0 0 20 1 [.] 0x0000000000000208 app 1",
        "1 0 25 0 0 0 0x7f0000001000",
        "0.00% 100.00% 0.00% 0.00% 0.00% 0x10 1 1 0x400300 0 100 0 25 2 [.] 0x0000000000000300 app 0 1",
    ]


def test_the_totals_count_each_load_once(tmp_path):
    result = c2c(tmp_path, false_sharing(), "--stats")

    figures = dict(line.split(" : ") for line in result.lines if " : " in line)
    places = ("Fill Buffer Hit", "L1D hit", "L2D hit", "LLC hit", "Remote HITM", "Local DRAM", "Remote DRAM")
    assert [int(figures[f"Load {place}"]) for place in places] == [2, 11, 3, 59, 45, 5, 6]
    assert (figures["Load Operations"], figures["Store Operations"]) == ("131", "47")
    assert (figures["Total Shared Cache Lines"], figures["Locked Access on shared lines"]) == ("2", "25")
    assert "Shared Data Cache Line Table" not in result.lines


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        (["-d", "rmt"], [0x40]),
        (["--double-cl"], [0, 0x1000]),
        (["--tid", "8", "-d", "lcl"], [0x1000]),
        (["--show-all"], [0x40, 0x1000, *range(0x8000, 0x81C0, 64)]),
    ],
)
def test_options_choose_the_lines(tmp_path, arguments, lines):
    assert [int(row.split()[1], 16) - HEAP for row in table(c2c(tmp_path, false_sharing(), *arguments))] == lines


def test_users_can_be_threads_with_their_nodes(tmp_path):
    shares, cpus = (pareto(c2c(tmp_path, false_sharing(), "-c", "tid", flag))[-2:] for flag in ("-N", "-NN"))

    assert [row.split(None, 8)[8] for row in shares] == [
        *("7:app 0 80 0 15 1 0{ 1 100.0% n/a}", "8:app 0 130 0 10 1 1{ 1 100.0% n/a}")
    ]
    assert [row.split()[-1] for row in cpus] == ["0{0}", "1{2}"]


def test_each_user_has_its_callers(tmp_path):
    rows = pareto(c2c(tmp_path, false_sharing(stacks=True), "-g", "folded,count"))

    assert rows[-2:] == ["15 0x400300;0x400900;0x400a00", "10 0x400300;0x400940;0x400a00"]


def test_shared_memory_is_one_line_and_private_memory_is_not(tmp_path):
    rec = Sharing()
    rec.process(9)
    for pid, start in ((7, 0x10000), (9, 0x50000)):
        rec.shared_memory(pid, start, "/dev/zero (deleted)", inode=1)
        rec.shared_memory(pid, 0x90000, "/dev/zero (deleted)", inode=pid)
        rec.mmap(0x600000, 0x1000, "/app", pid=pid, prot=3, offset=0x20000)
        for count, address in ((5, start + 0x40), (3, 0x90000), (2, 0x600000), (1, HEAP)):
            rec.access(count, LOCAL_HITM, address, 0x100, pid=pid)

    lines = offperf.open(rec.write(tmp_path)).cache_lines(coalesce="pid").lines

    assert [(line.counts.hitm, [user.pid for user in line.users]) for line in lines] == [
        *((10, [7, 9]), (3, [7]), (3, [9]), (2, [7]), (2, [9]), (1, [7]), (1, [9]))
    ]


def test_arm_ranks_by_peer_snoops_and_counts_a_record_once(tmp_path):
    rec, events = spe.spe_recording(models=[spe.NEOVERSE_V2] * 2), spe.L1_ACCESS | spe.L1_REFILL | spe.TLB_ACCESS
    for cpu, (address, source) in enumerate([(0x8000, 9), (0x8008, 13)]):
        loads = [spe.Op(0x1000 + 4 * cpu, 10 + n, spe.LOAD, events, 90, 7, address, source=source) for n in range(3)]
        add_piece(rec, spe.encode([*loads, spe.Op(0x1100, 20, spe.STORE, events, 5, 7, address)]), index=cpu, cpu=cpu)

    assert table(c2c(tmp_path, rec)) == ["0 0x8000 N/A 0 100.00% 6 3 3 8 6 2 0 0 2 0 0 3 0 0 3 0 0 0"]
    assert "Try --display peer" in c2c(tmp_path, rec, "-d", "tot").stderr


@pytest.mark.parametrize(
    ("source", "place"),
    [
        (0x68808042, "remote_hitm"),
        (sharing.REMOTE_HITM, "remote_hitm"),
        (0x2868200042, "remote_hits"),
        (0x68202042, "remote_dram"),
        (0x668800042, "local_hitm"),
        (0x82668800042, "local_hitm"),
    ],
    ids=["Haswell", "Skylake", "clean remote line", "remote DRAM", "by number alone", "another core of the node"],
)
def test_a_load_has_one_place(source, place):
    counts = counts_of_access(source, True, True)._asdict()

    assert {name for name, count in counts.items() if count} - {"shared_dram"} == {"records", "loads", place}


def test_a_recording_without_contention_says_so(tmp_path):
    rec = Sharing()
    rec.access(3, STORE_HIT, HEAP, 0x100)

    result = c2c(tmp_path, rec)

    assert (table(result), pareto(result)) == ([], [])
    assert "no cache line stands out" in result.stderr


def test_mistakes_are_named(tmp_path):
    assert "perf c2c record" in run_offperf("c2c", "report", "-i", recording("flat"), status=2).stderr
    assert "coalesce field" in c2c(tmp_path, false_sharing(), "-c", "cpu", status=2).stderr
    assert "no call stacks" in c2c(tmp_path, false_sharing(), "-g", status=2).stderr
