"""Shell commands for remedies. What comes from the recording is quoted, since it may be anything."""

import posixpath
import re
import shlex
from contextlib import suppress

from offperf.perfdata.features import Feature
from offperf.perfdata.fields import ShortData
from offperf.resolve.files.places import DELETED_SUFFIX
from offperf.resolve.profile import ResolvedProfile

SYMBOLS_DIR = "symbols"

_PLAIN_HOST = re.compile(r"\w[\w.-]*", re.ASCII)
_PLAIN_PATH = re.compile(r"/[\w/.+@,=-]*", re.ASCII)
_SHORT_WITH_VALUE = re.compile(r"-[agdnPqRsTvWNBbi]*[eptrcomFCGDujk]")
_LONG_WITH_VALUE = re.compile(
    r"--(event|filter|pid|tid|count|output|mmap-pages|freq|cpu|cgroup|delay|uid|branch-filter|clockid|call-graph)"
)
_OTHER_SPELLINGS = {"--call-graph": "-g", "-m": "--mmap-pages", "-F": "--freq", "-c": "--count"}


class Commands:
    def __init__(self, profile: ResolvedProfile) -> None:
        self._profile = profile
        self._options = profile.symbols.options
        self._machine = profile.symbols.locator.machine
        self.host = self._machine.hostname if _PLAIN_HOST.fullmatch(self._machine.hostname) else "HOST"

    def offperf(self, command: str, *flags: str) -> str:
        """With the recording and the symbol options in use. A new --kallsyms or --vmlinux replaces the old."""
        options = self._options
        given = [
            ("--symfs", options.symfs),
            ("--kallsyms", None if "--kallsyms" in flags else options.kallsyms),
            ("--vmlinux", None if "--vmlinux" in flags else options.vmlinux),
            ("--buildid-dir", options.buildid_dir),
            *(("--symbols-dir", path) for path in options.symbols_dirs if path not in flags),
            *(("--jit-map", f"{pid}={path}") for pid, path in options.jit_maps),
        ]
        kept = [word for flag, value in given if value for word in (flag, value)]
        return shlex.join(["offperf", command, "-i", self._profile.recording.path, *kept, *flags])

    def fetch(self, path: str) -> tuple[str, ...]:
        """Copies a file from the recorded machine, and checks again. Here, the file can only have moved."""
        if self._machine.is_this_one():
            return (self.search_here(),)
        path = path.removesuffix(DELETED_SUFFIX)
        if _PLAIN_PATH.fullmatch(path):
            copy = f"scp {self.host}:{path} {SYMBOLS_DIR}/"
        else:
            copy = self.save_output(f"cat -- {shlex.quote(path)}", f"{SYMBOLS_DIR}/{posixpath.basename(path)}")
        return f"mkdir -p {SYMBOLS_DIR} && {copy}", self.offperf("doctor", "--symbols-dir", SYMBOLS_DIR)

    def search_here(self) -> str:
        return self.offperf("doctor", "--symbols-dir", ".")

    def on_the_machine(self, command: str) -> str:
        return command if self._machine.is_this_one() else f"ssh {self.host} {shlex.quote(command)}"

    def save_output(self, command: str, path: str) -> str:
        return f"{self.on_the_machine(command)} > {shlex.quote(path)}"

    def record(self, flag: str, value: str = "") -> str:
        """The recording's own command line, with one option set."""
        words = self._record_arguments() or ["--", "COMMAND"]
        spellings = (flag, _OTHER_SPELLINGS.get(flag, flag))
        kept: list[str] = []
        while words and words[0].startswith("-") and words[0] != "--":
            size = 2 if _SHORT_WITH_VALUE.fullmatch(words[0]) or _LONG_WITH_VALUE.fullmatch(words[0]) else 1
            name = words[0].partition("=")[0] if words[0].startswith("--") else words[0][:2]
            if name not in spellings or (name == "-g" and words[0] != "-g"):
                kept += words[:size]
            words = words[size:]
        return shlex.join(["perf", "record", *kept, flag, *filter(None, [value]), *words])

    def recorded_value(self, flag: str) -> str:
        """Of a one-letter option on the recording's command line; empty when it was not given."""
        line = " ".join(self._record_arguments()).partition(" -- ")[0]
        found = re.search(rf"(?:^| )(?:{flag} ?|{_OTHER_SPELLINGS[flag]}[ =])(\S+)", line)
        return found[1] if found else ""

    def _record_arguments(self) -> list[str]:
        with suppress(ShortData, ValueError):
            words = self._profile.recording.features.reader(Feature.CMDLINE).strings()
            return words[words.index("record") + 1 :]
        return []
