"""What a server does for recall between calls: index, embed, and propose links. It never downloads."""

import time

from dokoro.migrations import HEAD
from dokoro.server.memory.store.store import Store

_TURN = 1.0
_SLICE = 0.5
#: Without an embedder nothing is urgent, so the work waits until the store has been quiet for so long.
_QUIET = 4.0
#: A file that is edited by hand changes no row.
_LOOK_ANYWAY = 30.0


class _Progress:
    def __init__(self, _store: Store) -> None:
        self.version: object = None
        self.changed_at = self.embedded_at = self.proposed_at = 0.0

    def close(self) -> None:
        pass


def tick(store: Store) -> float:
    if store.revision() != HEAD:
        return _TURN
    progress, now = store.companion(_Progress), time.monotonic()
    if (version := store.version()) != progress.version or now - progress.changed_at > _LOOK_ANYWAY:
        progress.version, progress.changed_at = version, now
    if progress.embedded_at < progress.changed_at:
        if pause := _embed(store):
            return pause
        progress.embedded_at = now
    if progress.proposed_at < progress.changed_at <= now - _QUIET:
        from dokoro.server.memory.recall import proposals

        proposals.propose(store, newest=20)
        progress.proposed_at = now
    return _TURN


def _embed(store: Store) -> float:
    """One slice of the work. Returns the pause before the next, or 0 if there is none."""
    from dokoro.server.memory.recall import embedders, index

    if (embedder := embedders.chosen(store)) is None:
        return 0
    from dokoro.server.memory.recall import backlog

    with index.view(store):
        deadline = time.monotonic() + _SLICE
    with backlog.turn(store) as ours:
        while backlog.step(store, embedder, on_disk=False) or (ours and backlog.step(store, embedder)):
            if time.monotonic() > deadline or store.closing.is_set():
                return _TURN / 10
        if ours:
            backlog.mirror(store, embedder)
    return 0 if ours else 5 * _TURN
