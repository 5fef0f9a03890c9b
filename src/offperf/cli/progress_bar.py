"""A progress line on the terminal that leaves no trace."""

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

from offperf.model.escaping import one_line
from offperf.model.strings import valid_text


class ProgressBar:
    def __init__(self) -> None:
        activity = TextColumn("{task.description}", markup=False)
        columns = (SpinnerColumn(), activity, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        self._display = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._activity = ""
        self._task = self._display.add_task("")
        self._display.start()

    def update(self, activity: str, done: int, total: int) -> None:
        if activity != self._activity:
            self._activity = activity
            self._display.remove_task(self._task)
            self._task = self._display.add_task(one_line(valid_text(activity)), total=total or None)
        self._display.update(self._task, completed=done)

    def close(self) -> None:
        self._display.stop()
