"""The text of `report --tasks` and `--mmaps`."""

from offperf.analysis.tasks import TaskEntry
from offperf.model.escaping import one_line
from offperf.text.record_text import permissions


def tasks_text(tasks: list[TaskEntry]) -> str:
    lines = [f"# {'pid':>8} {'tid':>8} {'ppid':>8}  comm"]
    for task in tasks:
        lead = f"  {task.pid:8} {task.tid:8} {task.parent_tid:8} |{' ' * task.depth}"
        lines.append(lead + (f":{task.tid}" if task.name is None else task.name))
        for mapping in task.mappings:
            lines.append(
                f"{' ' * len(lead)}  {mapping.start:x}-{mapping.start + mapping.size:x} {permissions(mapping)} "
                f"{mapping.file_offset:08x} {mapping.inode[2]} {mapping.path}"
            )
    return "\n".join(map(one_line, lines)) + "\n"
