"""Who is at the other end of a connection."""

import os
from dataclasses import replace

from dokoro.server.memory import presence
from dokoro.server.memory.actor import Actor
from dokoro.server.memory.store.location import Location
from dokoro.server.memory.text import slug


class Caller:
    """The call's own id, else the last one used here, else `DOKORO_AGENT_ID`, else a generated one."""

    def __init__(self, server_id: str, *, remote: bool = False) -> None:
        self.remote = remote
        self._server_id = server_id
        self._actor: Actor | None = None
        # One variable cannot name all the clients of a shared server.
        if not remote and (configured := os.environ.get("DOKORO_AGENT_ID", "").strip()):
            self._actor = Actor(presence.checked_id(configured))

    def identify(self, named: str | None, client: str | None, location: Location) -> Actor:
        previous = self._actor
        if named and (previous is None or named != previous.id):
            generated = previous.id if previous and previous.id != previous.name else None
            self._actor = Actor(named, formerly=generated)
        elif previous is None:
            name = slug(client or "", 40).strip("-") or "agent"
            self._actor = Actor(f"{name}-{os.urandom(2).hex()}", name)
        assert self._actor
        if self.remote:
            return replace(self._actor, server_id=self._server_id)
        return replace(
            self._actor, server_id=self._server_id, branch=location.branch(), worktree=location.worktree()
        )
