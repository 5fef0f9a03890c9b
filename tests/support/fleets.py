"""A Dask cluster on loopback, and work for it that is not a report."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

from support.paths import ROOT

_START_SECONDS = 120

# Even without a dashboard each node serves HTTP, so that address is on loopback too.
_SCHEDULER = """
import asyncio, sys, distributed
async def main():
    async with distributed.Scheduler(
        host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0", scheduler_file=sys.argv[1]
    ) as scheduler:
        await scheduler.finished()
asyncio.run(main())
"""
_WORKER = """
import asyncio, sys, distributed
async def main():
    async with distributed.Worker(
        scheduler_file=sys.argv[1], host="127.0.0.1", nthreads=1, dashboard=False, dashboard_address="127.0.0.1:0"
    ) as worker:
        await worker.finished()
asyncio.run(main())
"""


class CountSamples(NamedTuple):
    fatal: str
    """The recording whose worker dies, as if it ran out of memory."""

    def summarise(self, profile, number):
        if profile.recording.path == self.fatal:
            os._exit(9)
        return profile.tally.total

    def combine(self, parts):
        return sum(parts)


class Cluster(NamedTuple):
    address: str
    workers: list
    """Their processes."""


def wait_until(condition):
    deadline = time.monotonic() + _START_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def dask_cluster(folder, workers=2):
    import distributed

    contact = folder / "scheduler.json"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "DASK_TEMPORARY_DIRECTORY": str(folder)}
    processes = [
        subprocess.Popen([sys.executable, "-c", code, contact], cwd=folder, env=environment, stderr=subprocess.DEVNULL)
        for code in (_SCHEDULER, *[_WORKER] * workers)
    ]
    try:
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=_START_SECONDS)
        yield Cluster(address, processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()
