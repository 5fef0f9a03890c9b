"""Starts the user's pager, chosen as perf chooses it."""

import os
import shutil
import subprocess


def start_pager() -> subprocess.Popen[bytes] | None:
    command = os.environ.get("PERF_PAGER", os.environ.get("PAGER", "less")).strip()
    if not command or command == "cat" or not shutil.which(command.split()[0]):
        return None
    # With these, less leaves at once when the text fits the screen, and does not fold long lines.
    return subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env={"LESS": "FRSX", **os.environ})
