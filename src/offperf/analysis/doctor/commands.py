"""Shell commands for remedies. What comes from the recording is quoted, since it may be anything."""

import os
import posixpath
import re
import shlex
from itertools import chain

from offperf.perfdata.features import MobileFeature
from offperf.resolve.files.places import DELETED_SUFFIX
from offperf.resolve.files.supplier import Supplier
from offperf.resolve.profile import ResolvedProfile

SYMBOLS_DIR = "symbols"

_PUBLIC_DEBUGINFOD = "https://debuginfod.elfutils.org/"
_PLAIN_HOST = re.compile(r"\w[\w.-]*", re.ASCII)
_PLAIN_PATH = re.compile(r"/[\w/.+@,=-]*", re.ASCII)
_SHORT_WITH_VALUE = re.compile(r"-[agdnPqRsTvWNBbi]*[eptrcomFCGDujk]")
_LONG_WITH_VALUE = re.compile(
    r"--(event|filter|pid|tid|count|output|mmap-pages|freq|cpu|cgroup|delay|uid|branch-filter|clockid|call-graph)"
)
_OTHER_SPELLINGS = {"--call-graph": "-g", "-m": "--mmap-pages", "-F": "--freq", "-c": "--count", "-k": "--clockid"}


class Commands:
    """Writes commands that fit this recording: its machine, its `perf record` line and the options in use."""

    def __init__(self, profile: ResolvedProfile) -> None:
        self._profile = profile
        self._options = profile.symbols.options
        self._machine = profile.symbols.locator.machine
        self.host = self._machine.hostname if _PLAIN_HOST.fullmatch(self._machine.hostname) else "HOST"
        features = profile.recording.features
        self.recorded_by_perf = not any(feature in features for feature in MobileFeature)
        """False for simpleperf and hiperf, whose machines have no perf and whose options are their own."""
        words = features.command_line
        arguments = words[words.index("record") + 1 :] if "record" in words else []
        self._perf_options, self.program = _options_and_program(arguments or ["--", "COMMAND"])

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
            return self.search_here()
        path = path.removesuffix(DELETED_SUFFIX)
        if _PLAIN_PATH.fullmatch(path):
            copy = f"scp {self.host}:{path} {SYMBOLS_DIR}/"
        else:
            copy = self.save_output(f"cat -- {shlex.quote(path)}", f"{SYMBOLS_DIR}/{posixpath.basename(path)}")
        return f"mkdir -p {SYMBOLS_DIR} && {copy}", self.offperf("doctor", "--symbols-dir", SYMBOLS_DIR)

    def search_here(self) -> tuple[str, ...]:
        """Checks again with the files under the current directory, unless they have been searched."""
        searched = any(os.path.abspath(path) == os.getcwd() for path in self._options.symbols_dirs)
        return () if searched else (self.offperf("doctor", "--symbols-dir", "."),)

    def group_stripped(self) -> tuple[str, ...]:
        return () if self._options.group_stripped else (self.offperf("report", "--group-stripped"),)

    def download(self) -> tuple[str, ...]:
        """Checks again with the public debuginfod server, unless it has been asked."""
        urls = self._options.debuginfod_urls
        asked = os.environ.get("DEBUGINFOD_URLS", "").split() if urls is None else urls
        if _PUBLIC_DEBUGINFOD.rstrip("/") in (url.rstrip("/") for url in asked):
            return ()
        return (self.offperf("doctor", "--debuginfod", _PUBLIC_DEBUGINFOD),)

    def pack_there(self) -> tuple[str, tuple[str, ...]]:
        """The remedy for code that only the running kernel has."""
        if self.is_packed:
            return "Record again, and pack the recording before the kernel changes.", ()
        remedy = "It has no file on the recorded machine either. Pack the recording there, before the kernel changes."
        return remedy, (self.on_the_machine("offperf pack"),)

    @property
    def is_packed(self) -> bool:
        return type(self._profile.symbols.locator.places.supplier) is not Supplier

    def on_the_machine(self, command: str) -> str:
        return command if self._machine.is_this_one() else f"ssh {self.host} {shlex.quote(command)}"

    def save_output(self, command: str, path: str) -> str:
        return f"{self.on_the_machine(command)} > {shlex.quote(path)}"

    def record(self, flag: str, value: str = "") -> tuple[str, ...]:
        """The recording's own command line, with one option set."""
        return self.record_program(self.program, [flag, *filter(None, [value])])

    def record_program(self, program: list[str], *options: list[str]) -> tuple[str, ...]:
        """The recording's own command line, with other words for the program, and with these options set."""
        kept = [old for old in self._perf_options if not any(_spells(old, new[0]) for new in options)]
        return (shlex.join(["perf", "record", *chain(*kept, *options), *program]),) if self.recorded_by_perf else ()

    def perf_had(self, flag: str) -> bool:
        return any(_spells(option, flag) for option in self._perf_options)

    def program_had(self, words: str) -> bool:
        return words in " ".join(self.program)

    def recorded_value(self, flag: str) -> str:
        """Of an option on the recording's command line; empty when it was not given."""
        for first, *rest in reversed(self._perf_options):
            if _spells([first], flag):
                return rest[0] if rest else first.partition("=")[2] if first.startswith("--") else first[2:]
        return ""


def _options_and_program(words: list[str]) -> tuple[list[list[str]], list[str]]:
    """Splits what follows `perf record`. An option is one word, or two if its value stands apart."""
    options = []
    while words and words[0].startswith("-") and words[0] != "--":
        size = 2 if _SHORT_WITH_VALUE.fullmatch(words[0]) or _LONG_WITH_VALUE.fullmatch(words[0]) else 1
        options.append(words[:size])
        words = words[size:]
    return options, words


def _spells(option: list[str], flag: str) -> bool:
    word = option[0]
    name = word.partition("=")[0] if word.startswith("--") else word[:2]
    return name in (flag, _OTHER_SPELLINGS.get(flag, flag)) and (name != "-g" or word == "-g")
