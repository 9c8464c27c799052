"""What each hook does. Those around a plain tool call only write a file; `visits` opens the store."""

import os
import time
from contextlib import suppress

from dokoro.app.hosts import answers
from dokoro.app.hosts.answers import Answer
from dokoro.app.hosts.events import Event
from dokoro.server.memory.claims import paths
from dokoro.server.memory.errors import Invalid
from dokoro.server.memory.hooks import notes, spool
from dokoro.server.memory.hooks.session import Session, digest
from dokoro.server.memory.store.location import Location

# With no server and no edit, nobody else would take the spool in.
_MOST_SPOOLED = 100


class Hook:
    """One event of one session."""

    def __init__(self, event: Event, location: Location) -> None:
        self._event = event
        self._location = location
        self._store = location.store
        self._cwd = event.cwd or str(location.project)
        self._files = [os.path.join(self._cwd, path) for path in event.edited]
        # A session can move into a worktree after the host has fixed its project.
        place = self._files[0] if self._files else self._cwd
        here = location._replace(checkout=paths.other_worktree(place, location) or location.checkout)
        self._session = Session(event.host.name, event.session_id, here.branch(), here.worktree())
        self._brief_due = digest(self._session.id)

    def answer(self) -> Answer:
        if self._event.moment == "end" and not self._location.exists():
            return {}
        self._location.require_creatable()
        handle = {
            "start": self._start,
            "before": self._before,
            "after": self._after,
            "compaction": self._compaction,
            "end": self._end,
        }
        return handle[self._event.moment or ""]() or {}

    def _start(self) -> Answer:
        from dokoro.app.hosts import visits

        notes.collect(self._store, self._brief_due)
        with suppress(OSError):  # a store that cannot be written can still be read
            spool.put(self._store, self._entry("start", key=os.urandom(12).hex()))
        brief = visits.brief(self._location, self._session, answers.room(self._event))
        return answers.context(self._event, brief)

    def _before(self) -> Answer:
        event = self._event
        if tool := event.our_tool:
            notes.announce(self._store, self._session, tool, event.arguments, event.call_id)
            if event.named:
                spool.put(self._store, self._entry("call"))
            return {}
        if event.commits:
            notes.announce(self._store, self._session, notes.COMMIT, None, event.call_id)
        answer, heard = self._before_edit() if self._files else ({}, "")
        if event.host.hears_before:
            answer, heard = answer | answers.context(event, heard), ""
        with suppress(OSError):
            notes.leave(self._store, self._call_key(), [time.time(), heard])
        return answer

    def _before_edit(self) -> tuple[Answer, str]:
        """The answer, and what the model should hear."""
        if not (entry := self._entry("edit")).paths:
            return {}, ""
        from dokoro.app.hosts import visits

        action, conflict, news = visits.before_edit(self._location, entry)
        if action != "warn":
            return answers.decision(self._event, action, conflict), ""
        if not conflict:
            return {}, news
        warning = f"{conflict}\n{answers.RISKY}"
        return answers.warning(self._event, warning), f"{warning}\n{news}".strip()

    def _after(self) -> Answer:
        event = self._event
        started, heard = notes.collect(self._store, self._call_key()) or (None, "")
        entry = self._entry("call")
        if event.commits:
            notes.withdraw(self._store, self._session, notes.COMMIT, None, event.call_id)
        if tool := event.our_tool:  # the server has recorded its own call
            notes.withdraw(self._store, self._session, tool, event.arguments, event.call_id)
        elif event.tool:
            measured = None if started is None else max(0, round((entry.at - started) * 1000))
            latency = measured if event.milliseconds is None else event.milliseconds
            entry = entry._replace(tool=event.tool, outcome=event.outcome, latency_ms=latency)
        spool.put(self._store, entry)
        if event.name.lower() != "posttoolusefailure" and notes.collect(self._store, self._brief_due):
            from dokoro.app.hosts import visits

            room = answers.room(event) - len(heard.encode()) - 1
            heard = f"{heard}\n{visits.brief(self._location, self._session, room)}".strip()
        elif len(spool.waiting(self._store)) % _MOST_SPOOLED == _MOST_SPOOLED - 1:
            from dokoro.app.hosts import visits

            visits.take_in(self._location)
        return answers.context(event, heard)

    def _compaction(self) -> None:
        """For hosts that start no session after it: the brief follows the next tool's result."""
        notes.leave(self._store, self._brief_due, True)

    def _end(self) -> None:
        # Spooled first, because hosts give this hook little time.
        spool.put(self._store, self._entry("end", key=os.urandom(12).hex()))
        from dokoro.app.hosts import visits

        visits.take_in(self._location)

    def _entry(self, kind: spool.Kind, key: str = "") -> spool.Entry:
        event = self._event
        return spool.Entry(
            kind,
            self._session,
            time.time(),
            key or digest(self._session.id, event.moment, event.call_id or event.fields),
            paths=self._project_files(),
            named=event.named,
            configured=os.environ.get("DOKORO_AGENT_ID", "").strip(),
        )

    def _call_key(self) -> str:
        """The same before and after a call."""
        event = self._event
        return digest(self._session.id, event.call_id or [event.tool, event.arguments])

    def _project_files(self) -> tuple[str, ...]:
        inside: dict[str, None] = {}
        for file in self._files:
            with suppress(Invalid):  # files outside the project are nobody's to claim
                inside |= dict.fromkeys(paths.normalise([file], self._location))
        return tuple(path for path in inside if not path.endswith("/"))
