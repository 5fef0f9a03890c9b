"""Says what a file is when it is no recording."""

import re

from offperf.model.errors import RecordingError

_USE_RECORDING = "Give the file that perf record wrote, usually perf.data."
_KINDS = (
    (rb"\Z", "empty", "perf record may have failed, or the copy did. Record or copy it again."),
    (rb"\x7fELF", "an ELF binary", "Give the recording with -i; binaries are found through --symfs."),
    (rb"(?s).{257}ustar", "a tar archive", "Unpack it, or give it with --symbols-dir if perf archive made it."),
    (rb"PK\x03\x04", "a zip archive", "Unpack it and give the recording inside."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the recording with git lfs pull."),
    (rb"\x17\x08\x44tracing", "a trace-cmd recording", "Read it with trace-cmd report."),
    (rb"SIMPLEPERF", "simpleperf's report-sample output", "Give the file that simpleperf record wrote."),
    (rb"FLR\0", "a Java Flight Recorder file", _USE_RECORDING),
    (rb"DTiJ|JiTD", "a jitdump file", _USE_RECORDING),
    (
        rb"(\xff\xfe)?P\0E\0R\0F\0",
        "a recording that was converted to UTF-16, as PowerShell's > does",
        "Copy it again as a binary file, for example with scp.",
    ),
    (rb"(?s).{1,400}PERFILE2", "a recording with other output in front", "Keep other output out of perf's stream."),
    (rb"[0-9a-f]{8,16} \w \S", "a kallsyms or System.map file", "Give it with --kallsyms, and the recording with -i."),
    (rb"\s*<(!DOCTYPE|html|\?xml|svg)", "a web page or an SVG image", _USE_RECORDING),
    (rb"\s*[\[{]", "JSON", _USE_RECORDING),
    (rb"(?s)#.*(Samples:|Overhead|captured on)", "the text output of perf report", _USE_RECORDING),
    (rb".* \d+\.\d{6,9}: ", "the text output of perf script", _USE_RECORDING),
    (rb"\S[^\n\0]*;[^\n\0]* \d+\r?\n", "folded stacks", _USE_RECORDING),
    (rb"\0+\Z", "a file of zeros", "The disk may have been full, or the machine crashed. Record it again."),
    (rb"[^\0]+\Z", "text", _USE_RECORDING),
)


def not_a_recording(path: str, start: bytes) -> RecordingError:
    for pattern, kind, remedy in _KINDS:
        if re.match(pattern, start):
            verb = "is" if not start else "looks like"
            return RecordingError(f"not a perf recording: it {verb} {kind}", path=path, remedy=remedy)
    return RecordingError(
        f"not a perf recording: it starts with {start[:8].hex(' ')}", path=path, remedy=_USE_RECORDING
    )
