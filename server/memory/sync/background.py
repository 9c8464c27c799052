"""Sync as a server's background job."""

import logging

from dokoro.server.memory.settings import Setting
from dokoro.server.memory.store.store import Store
from dokoro.server.memory.sync.areas import Unreachable
from dokoro.server.memory.sync.identity import SYNC_URL

INTERVAL = Setting("sync_interval", 0.0, "Seconds between rounds of sync. 0 means 2, or 10 for S3.")

_WHILE_OFF = 10.0

log = logging.getLogger(__name__)


def tick(store: Store) -> float:
    if not (url := SYNC_URL.get(store.root)):
        return _WHILE_OFF
    if store.database.exists():
        from dokoro.server.memory.sync import rounds

        try:
            for warning in rounds.run(store, wait=False).warnings:
                log.warning("%s", warning)
        except (rounds.Running, Unreachable) as error:
            # Being offline is ordinary. The status has it, and the next turn tries again.
            log.debug("%s", error)
    return INTERVAL.get(store.root) or (10.0 if url.lower().startswith("s3://") else 2.0)
