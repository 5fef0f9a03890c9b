"""The text of `report --tasks` and `--mmaps`."""

from offperf.analysis.tasks import TaskEntry
from offperf.perfdata.records import MAP_SHARED


def tasks_text(tasks: list[TaskEntry]) -> str:
    lines = [f"# {'pid':>8} {'tid':>8} {'ppid':>8}  comm"]
    for task in tasks:
        lead = f"  {task.pid:8} {task.tid:8} {task.parent_tid:8} |{' ' * task.depth}"
        lines.append(lead + (f":{task.tid}" if task.name is None else task.name))
        for mapping in task.mappings:
            access = "".join(letter if mapping.prot >> bit & 1 else "-" for bit, letter in enumerate("rwx"))
            access += "s" if mapping.flags & MAP_SHARED else "p"
            lines.append(
                f"{' ' * len(lead)}  {mapping.start:x}-{mapping.start + mapping.size:x} {access} "
                f"{mapping.file_offset:08x} {mapping.inode[2]} {mapping.path}"
            )
    return "\n".join(lines) + "\n"
