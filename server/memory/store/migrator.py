"""The child process that migrates the store named by its argument. An empty write does that."""

import sys
from contextlib import closing

import alembic.command  # noqa: F401  (now, and not while we hold the lock)

from dokoro.server.memory.actor import SYSTEM
from dokoro.server.memory.store.location import locate
from dokoro.server.memory.store.store import Store

if __name__ == "__main__":
    with closing(Store(locate(sys.argv[1]))) as store, store.write(SYSTEM, wait=5):
        pass
