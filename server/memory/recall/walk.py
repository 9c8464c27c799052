"""Walking folders, and which of their paths to look at to learn quickly whether another walk is due."""

import os
import time
from collections.abc import Callable, Iterator

from dokoro.server.memory.text import printable

_SMALL_STORE, _SMALL_FOLDER = 1000, 20
# A file this young could change again within one tick of the file system's clock.
_UNSETTLED_NS = 30_000_000

Wanted = Callable[[str, bool], bool]
"""From an entry's name and whether it is a folder."""


def stamp_of(path: str) -> str | None:
    """It differs whenever the content may."""
    try:
        stat = os.stat(path)
    except (OSError, ValueError):
        return None
    now = time.time_ns()
    unsettled = now if 0 <= now - stat.st_ctime_ns < _UNSETTLED_NS else 0
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{unsettled}"


class Walk:
    """It enters no folder twice and none through a link."""

    def __init__(self) -> None:
        #: The stamp of each file, by path.
        self.seen: dict[str, str] = {}
        self._folders: dict[str, str | None] = {}
        self._in_small_folders: list[str] = []

    def files(
        self, root: str, prefix: str, wanted: Wanted, avoid: str = ""
    ) -> Iterator[tuple[str, str, str]]:
        """The name, path and stamp of each wanted file. A link counts only if it stays inside the root."""
        folders = [(root, prefix)]
        while folders:
            folder, prefix = folders.pop()
            paths = []
            for entry in self._enter(folder) if folder != avoid else ():
                name, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                if not wanted(name, is_folder) or "\n" in name or printable(name) != name:
                    continue
                if is_folder:
                    folders.append((entry.path, f"{name}/"))
                elif _is_file_in(root, entry) and (stamp := stamp_of(entry.path)):
                    paths.append(entry.path)
                    self.seen[entry.path] = stamp
                    yield name, entry.path, stamp
            self._in_small_folders += paths if len(paths) <= _SMALL_FOLDER else []

    def to_watch(self) -> dict[str, str | None]:
        """Everything in a small store. In a big one the folders show every change but an edit in place."""
        paths = self.seen if len(self.seen) <= _SMALL_STORE else self._in_small_folders
        return self._folders | {path: self.seen[path] for path in paths}

    def _enter(self, folder: str) -> list[os.DirEntry[str]]:
        if folder in self._folders:
            return []
        self._folders[folder] = stamp_of(folder)
        try:
            return list(os.scandir(folder))
        except OSError:
            return []


def _is_file_in(root: str, entry: os.DirEntry[str]) -> bool:
    if entry.is_symlink():
        return os.path.isfile(entry) and os.path.realpath(entry).startswith(root + os.sep)
    return entry.is_file()
