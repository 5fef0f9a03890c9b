"""Keeps the keys working while the profile is questioned.

A profile serves one thread at a time, so the actions that use it take turns. Moving, help and leaving need no turn.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from textual.app import App
from textual.screen import Screen

_Result = TypeVar("_Result")
_Screen = TypeVar("_Screen", bound=Screen[Any])
_Arguments = ParamSpec("_Arguments")

_PATIENCE_S = 0.1
"""Keys that were typed ahead wait so long for an action, so that they usually meet the screen that it makes."""


class AnalysingApp(App[None]):
    def __init__(self) -> None:
        super().__init__()
        self.turn = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1)
        self._latest: Future[Any] | None = None

    @property
    def is_analysing(self) -> bool:
        """It stays so until the work ends, even if the screen that asked for it has been left."""
        return self._latest is not None and not self._latest.done()

    def analyse(self, work: Callable[[], _Result]) -> Awaitable[_Result]:
        self._latest = future = self._thread.submit(work)
        return asyncio.wrap_future(future)


def in_turn(
    action: Callable[Concatenate[_Screen, _Arguments], Awaitable[None]],
) -> Callable[Concatenate[_Screen, _Arguments], Coroutine[Any, Any, None]]:
    """Makes an action run after those before it, beside the handling of keys. It must not await another such action."""

    @wraps(action)
    async def start(screen: _Screen, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> None:
        app, done = cast(AnalysingApp, screen.app), asyncio.Event()

        async def run() -> None:
            async with app.turn:
                if screen.is_current:
                    await action(screen, *args, **kwargs)
            done.set()

        must_queue = app.turn.locked()
        screen.run_worker(run)  # type: ignore[arg-type]
        with suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), 0 if must_queue else _PATIENCE_S)

    return start
