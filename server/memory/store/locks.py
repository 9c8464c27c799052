"""OS file locks, which the kernel frees when their process dies, however it dies."""

from pathlib import Path
from typing import IO


def acquire(path: Path) -> IO[bytes] | None:
    """Lock the file until the handle is closed. None if another handle has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle = path.open("ab")
    if _try_lock(handle, shared=False):
        return handle
    handle.close()
    return None


def is_held(path: Path) -> bool | None:
    """Whether a process holds the lock; None if there is no such file. Creates nothing."""
    try:
        with path.open("rb") as handle:
            # Shared, so that two probes do not take each other for the owner.
            return not _try_lock(handle, shared=True)
    except FileNotFoundError:
        return None


def _try_lock(handle: IO[bytes], *, shared: bool) -> bool:
    import portalocker

    try:
        portalocker.lock(
            handle, (portalocker.LOCK_SH if shared else portalocker.LOCK_EX) | portalocker.LOCK_NB
        )
    except portalocker.AlreadyLocked:
        return False
    return True
