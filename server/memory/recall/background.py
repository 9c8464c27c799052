"""What a server does for recall between calls: index, embed, and propose links. It never downloads."""

import time

from dokoro.migrations import HEAD
from dokoro.server.memory.store.store import Store

_TURN = 1.0
_SLICE = 0.5
#: Work that would slow the calls, and that nobody waits for, needs the store to be quiet for so long.
_QUIET = 4.0
#: A file that is edited by hand changes no row.
_LOOK_ANYWAY = 30.0
_BIG = 2 * 1024 * 1024


class _Progress:
    def __init__(self, _store: Store) -> None:
        self.version: object = None
        self.changed_at = self.embedded_at = self.proposed_at = 0.0
        self.compared: set[str] = set()


def tick(store: Store) -> float:
    if store.revision() != HEAD:
        return _TURN
    progress, now = store.companion(_Progress), time.monotonic()
    if (version := store.version()) != progress.version or now - progress.changed_at > _LOOK_ANYWAY:
        progress.version, progress.changed_at = version, now
    quiet = now - progress.changed_at >= _QUIET
    if progress.embedded_at < progress.changed_at and (quiet or not _needs_long_build(store)):
        if pause := _embed(store):
            return pause
        progress.embedded_at = now
    if progress.proposed_at < progress.changed_at and quiet:
        from dokoro.server.memory.recall import proposals

        proposals.propose(store, newest=20, compared=progress.compared)
        progress.proposed_at = now
    return _TURN


def _needs_long_build(store: Store) -> bool:
    from dokoro.server.memory.recall import index

    return not (store.root / index.FILE).exists() and store.database.stat().st_size > _BIG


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
