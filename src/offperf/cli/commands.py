"""Which command some words ask for, and what to use in place of the commands of perf's that offperf lacks."""

from collections.abc import Collection

from offperf.model.errors import UsageError, unknown_name

_RECORDS = "Use perf {}; offperf analyses recordings."
_NEAREST = {
    "archive": "offperf pack puts a recording and all the files that it needs into one archive.",
    "buildid-cache": "offperf keeps no such cache. It reads perf's with --buildid-dir, any tree with --symbols-dir.",
    "config": "offperf takes its settings as options. See offperf COMMAND --help.",
    "data": "offperf export writes other formats, and offperf script --json the samples as JSON.",
    "ftrace": "Record a probe and its return probe with perf; offperf spans then gives the function's latencies.",
    "inject": "offperf reads jitdump files and hardware traces as they are, and offperf pack gathers binaries.",
    "kallsyms": "offperf script -F ip,sym,symoff --kallsyms FILE names the kernel's addresses in a recording.",
    "kmem": "Record kmem:kmalloc with perf; offperf report --weight bytes_alloc then shows who allocates.",
    "kvm": "offperf spans --pair kvm_exit,kvm_entry times a guest's exits. Its own code gets no names.",
    "kwork": "offperf spans times interrupts and, with --pair workqueue_execute_start,workqueue_execute_end, work.",
    "lock info": "offperf report --tasks lists the threads, and offperf lock contention -l the locks.",
    "lock report": "offperf lock contention shows the waits for locks.",
    "lock script": "offperf script prints each event.",
    "sched map": "offperf export --format perfetto shows each thread's state over time.",
    "sched script": "offperf script prints each event.",
    "stat": "Use perf stat; offperf report --stats counts the samples in a recording.",
    "timechart": "offperf view has a timeline, and offperf export --format perfetto a zoomable one.",
    "top": "Use perf top, or perf record -o - COMMAND | offperf report.",
    **{
        name: _RECORDS.format(name)
        for name in ("bench", "daemon", "iostat", "list", "probe", "record", "test", "sched replay", "sched stats")
    },
    **{f"{group} record": _RECORDS.format(f"{group} record") for group in ("c2c", "lock", "mem", "sched", "trace")},
}
_SHORTEST_PREFIX = 3


def chosen_command(first: str, words: list[str], commands: Collection[str]) -> tuple[str, list[str]]:
    """The command, and its arguments.

    As in perf, the second word of a command such as `lock contention` may be cut short, and may follow options.
    """
    seconds = [name.partition(" ")[2] for name in (*commands, *_NEAREST) if name.startswith(f"{first} ")]
    name = first
    for at, word in enumerate(words):
        is_value = at > 0 and words[at - 1] in ("-i", "--input", "-o", "--output")
        found = [second for second in seconds if len(word) >= _SHORTEST_PREFIX and second.startswith(word)]
        if found and not is_value:
            name, words = f"{first} {found[0]}", words[:at] + words[at + 1 :]
            break
    if name in commands:
        return name, words
    if name in _NEAREST:
        raise UsageError(f"offperf has no '{name}' command", remedy=_NEAREST[name])
    if not (own := [command for command in commands if command.startswith(f"{first} ")]):
        raise unknown_name("command", first, {command.partition(" ")[0] for command in commands})
    if len(own) == 1 and {"-h", "--help"} & set(words):
        return own[0], words
    raise UsageError(
        f"'{first}' is only the first word of a command", remedy=f"Use offperf {' or offperf '.join(own)}."
    )
