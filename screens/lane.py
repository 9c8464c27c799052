"""Work that is done again whenever it is asked for, but never twice at once."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio.to_thread

from dokoro.screens.categories.base import Look, Scope
from dokoro.server.memory.store.store import Store

T = TypeVar("T")


class Lane:
    """Requests that come while a step runs are answered by one further step, so a flood cannot starve it."""

    def __init__(self, step: Callable[[], Awaitable[None]]) -> None:
        self._step = step
        self._due = asyncio.Event()
        self._running: anyio.CancelScope | None = None

    @property
    def busy(self) -> bool:
        return self._running is not None or self._due.is_set()

    def poke(self) -> None:
        self._due.set()

    def restart(self) -> None:
        """Poke, and stop waiting for a step whose answer nobody wants any more."""
        if self._running:
            self._running.cancel()
        self.poke()

    async def run(self) -> None:
        while await self._due.wait():
            self._due.clear()
            with anyio.CancelScope() as self._running:
                await self._step()
            self._running = None


def look_now(store: Store, read: Callable[[Look], T], scope: Scope | None = None) -> T:
    with store.read() as db:
        return read(Look(store, db, scope))


async def look(store: Store, read: Callable[[Look], T], scope: Scope | None = None) -> T:
    return await in_thread(lambda: look_now(store, read, scope))


async def in_thread(work: Callable[[], T]) -> T:
    """So that keys are answered meanwhile, `q` among them."""
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
