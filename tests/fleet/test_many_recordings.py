import random
import socket
from collections import Counter

import pytest

import offperf
from offperf.cli.console import Console
from support.command import run_offperf
from support.fleets import dask_cluster
from support.services import FUNCTIONS, install, record

RECORDINGS = 500


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("fleet"), random.Random(8)
    install(install(folder / "symfs"), build=2)
    for number in range(RECORDINGS):
        costs = {";".join(rng.choices(FUNCTIONS, k=3)): [rng.randrange(1, 9999)] * 2 for _ in range(4)}
        record(folder / f"in/{number}.data", costs, host=f"h{number % 7}", build=1 + number % 2, stacks=number % 5 > 0)
    return folder


@pytest.fixture(scope="module")
def sum_of_reports(fleet):
    sums = Counter()
    for path in (fleet / "in").iterdir():
        for row in offperf.open(path, symfs=fleet / "symfs").report("host,symbol", children=False):
            sums[row.host, row.symbol, "period"] += row.period
            sums[row.host, row.symbol, "samples"] += row.samples
    return sums


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    with dask_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


def merged_sums(fleet, monkeypatch, *options):
    monkeypatch.chdir(fleet)
    columns = "-q", "-t", ",", "--no-children", "-g", "none", "-F", "period,sample,host,symbol"
    sums = Counter()
    for line in run_offperf("merge", "in", "--symfs", "symfs", *columns, *options).lines:
        period, samples, host, symbol = (cell.split()[-1] for cell in line.split(","))
        sums[host, symbol, "period"], sums[host, symbol, "samples"] = int(period), int(samples)
    return sums


def test_local_processes_give_the_sum_of_the_single_reports(fleet, sum_of_reports, monkeypatch):
    assert merged_sums(fleet, monkeypatch, "-j", 2) == sum_of_reports


def test_a_cluster_gives_the_sum_of_the_single_reports(fleet, sum_of_reports, cluster, monkeypatch):
    assert merged_sums(fleet, monkeypatch, "--scheduler", cluster.address) == sum_of_reports


def test_call_graphs_do_not_depend_on_the_workers(fleet, cluster):
    command = "merge", fleet / "in/1?.data", "--symfs", fleet / "symfs"

    assert run_offperf(*command, "--scheduler", cluster.address).stdout == run_offperf(*command, "-j", 1).stdout


def test_the_sum_survives_a_worker_that_is_killed_half_way(fleet, sum_of_reports, cluster, monkeypatch):
    def kill_half_way(console, activity, done, total):
        if done >= total // 2:
            cluster.workers[0].kill()

    monkeypatch.setattr(Console, "progress", kill_half_way)

    assert merged_sums(fleet, monkeypatch, "--scheduler", cluster.address) == sum_of_reports
    assert cluster.workers[0].poll() is not None


def test_an_unreachable_scheduler_is_explained(fleet, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("offperf.fleet.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"

        result = run_offperf("merge", fleet / "in", "--scheduler", address, status=1)

    assert f"cannot reach the Dask scheduler at {address}" in result.stderr
