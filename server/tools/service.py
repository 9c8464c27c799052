"""Running one tool call, whatever transport brought it."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import anyio.to_thread

from dokoro.server.memory import servers
from dokoro.server.memory.aftercare import Aftercare, Finished
from dokoro.server.memory.errors import Refused
from dokoro.server.memory.store.location import Location
from dokoro.server.memory.store.store import Store
from dokoro.server.memory.text import one_line, printable
from dokoro.server.tools import jobs
from dokoro.server.tools.caller import Caller
from dokoro.server.tools.replies import Reply, bounded
from dokoro.server.tools.sets import Surface
from dokoro.server.tools.tool import Call, Tool

_QUEUED_WAIT = 0.25

log = logging.getLogger(__name__)


class Service:
    """One server process: its tools, its store and its background work."""

    def __init__(self, surface: Surface, store: Store) -> None:
        self.surface = surface
        self.server_id = servers.new_id()
        self.store = store
        self._aftercare = Aftercare(store)
        # Writes take turns in the order they came. Reads and slow calls have threads of their own.
        self._writers = anyio.CapacityLimiter(1)
        self._readers = anyio.CapacityLimiter(8)
        self._slow = anyio.CapacityLimiter(8)

    def start(self) -> None:
        """Begin the background work. No job creates a store."""
        for job in (self._flush_queued, *jobs.JOBS):
            jobs.start(self.store, job)

    def move_to(self, location: Location) -> None:
        """Serve the store that the client's root points to, before the first call."""
        if location != self.store.location:
            self.stop()
            self.store = Store(location)
            self._aftercare = Aftercare(self.store)
            self.start()

    def stop(self) -> None:
        """Exit cleanly. Leases stay as they are."""
        self.store.closing.set()
        self._aftercare.flush()
        servers.leave(self.store.root, self.server_id)
        self.store.close()

    async def call(
        self, caller: Caller, client: str | None, name: str, arguments: Mapping[str, Any]
    ) -> Reply:
        """`run`, in a thread, so that no wait stalls other requests."""
        if (tool := self.surface.tools.get(name)) is None:
            return Reply(f"MCP error -32602: Tool {one_line(name, 80)} not found", failed=True)
        try:
            call = self.prepare(caller, client, tool, arguments)
        except Refused as error:
            return Reply(str(error), failed=True)
        limiter = self._slow if tool.open_world else self._writers if tool.writes else self._readers
        return await anyio.to_thread.run_sync(partial(self.run, tool, call, arguments), limiter=limiter)

    def prepare(self, caller: Caller, client: str | None, tool: Tool, arguments: Mapping[str, Any]) -> Call:
        actor = caller.identify(tool.named_caller(arguments), client, self.store.location)
        return Call(self.store, actor, caller.remote)

    def run(self, tool: Tool, call: Call, arguments: Mapping[str, Any]) -> Reply:
        started = time.perf_counter()
        try:
            reply = tool.run(call, tool.validate(arguments))
        except Refused as error:
            reply = Reply(str(error), failed=True)
        except Exception as error:
            log.exception("%s failed", tool.name)
            reply = Reply(
                f"{tool.name} failed: {error!r}. Run `dokoro doctor` to check the store.", failed=True
            )
        latency = round((time.perf_counter() - started) * 1000)
        finished = Finished(
            call.actor, tool.name, latency, one_line(reply.text, 300) if reply.failed else None
        )
        # A write can afford a moment's wait for its news; a read never waits.
        news = self._aftercare.settle(finished, with_news=not tool.verbatim, wait=0.05 if tool.writes else 0)
        if tool.verbatim:
            return reply
        extra = [*dict.fromkeys(call.notices), *(f"News: {line}" for line in news)]
        text = bounded(printable(reply.text))
        return replace(reply, text="\n\n".join([text, "\n".join(extra)]) if extra else text)

    def _flush_queued(self, _store: Store) -> float:
        self._aftercare.flush(wait=_QUEUED_WAIT)
        return _QUEUED_WAIT
