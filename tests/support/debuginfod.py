"""elfutils' debuginfod, on loopback."""

import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

from support.programs import require


@contextmanager
def serving(folder, build_id, *kinds):
    """Gives the URL once the server has found these kinds of file for the build id in the folder."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [require("debuginfod"), "-F", "-d", ":memory:", "-p", str(port), folder]
    process = subprocess.Popen(command, env={"HOME": str(folder)}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    url, direct = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        for kind in kinds:
            for _ in range(600):
                with suppress(OSError), direct.open(f"{url}/buildid/{build_id}/{kind}"):
                    break
                time.sleep(0.05)
        yield url
    finally:
        process.kill()
        process.wait()
