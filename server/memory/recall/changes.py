"""Noticing what changed, so that no writer has to know of the index.

An origin is a row or a file. Its stamp differs whenever its content may.
"""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import bindparam, select

from dokoro.models.tables.recall import recall_changes
from dokoro.server.memory.errors import Damaged
from dokoro.server.memory.recall import documents, sources
from dokoro.server.memory.recall.memories import Memory, version_of
from dokoro.server.memory.settings import Setting
from dokoro.server.memory.store.files import decode
from dokoro.server.memory.store.location import Location
from dokoro.server.memory.store.transactions import Reading

LIBRARY = Setting[tuple[str, ...]](
    "library", (), "Read-only folders of Markdown and YAML to search as well, relative to the project."
)

MAX_FILE_BYTES = 8 * 1024 * 1024
# A search looks at every file of a small store. In a big one it looks at the folders, which show every
# change but an edit in place, and at the files of the small folders; the rest may wait for a moment.
_SMALL_STORE, _SMALL_FOLDER, _RESCAN_SECONDS = 1000, 20, 2.0
# A file this young could change again within one tick of the file system's clock.
_UNSETTLED_NS = 50_000_000

_SOURCE_OF = re.compile("|".join(f"(?P<n{n}>{one.pattern})" for n, one in enumerate(sources.FILES)), re.I)
_log = recall_changes.c
_SINCE = select(recall_changes).where(_log.id >= bindparam("cursor")).order_by(_log.id)
_LAST = select(recall_changes).order_by(_log.id.desc()).limit(1)


class Change(NamedTuple):
    origin: str
    #: None if the origin is gone.
    stamp: str | None
    #: It raises `Damaged` if the origin cannot be read.
    load: Callable[[], Iterable[Memory]] = tuple
    private: bool = False


Known = Callable[[str, list[str] | None], dict[str, str]]
"""The stamps that the index has for the origins `<group>:...`: for all of them, or for those listed."""


class RowWatcher:
    def __init__(self) -> None:
        self._cursor: tuple[int, int] | None = None
        self._unlogged: object = None

    def is_current(self, db: Reading, version: Callable[[], object]) -> bool:
        """`version` is for a store that has no log as yet, where any commit may be a change."""
        if last := db.execute(_LAST).first():
            return (last.id, last.token) == self._cursor
        previous, self._unlogged = self._unlogged, version()
        return previous == self._unlogged

    def changes(self, db: Reading, known: Known) -> Iterator[Change]:
        logged = db.execute(_SINCE, {"cursor": self._cursor[0] if self._cursor else 0}).all()
        unbroken = bool(logged) and (logged[0].id, logged[0].token) == self._cursor
        for name, source in sources.ROWS.items():
            keys = list({one.key for one in logged[1:] if one.source == name}) if unbroken else None
            if keys == []:
                continue
            stamps = known(name, keys and [f"{name}:{key}" for key in keys])
            for row in db.execute(source.query.where(source.key.in_(keys)) if keys else source.query):
                origin, stamp = f"{name}:{row[0]}", version_of(repr(tuple(row)))
                if stamps.pop(origin, None) != stamp:
                    yield Change(origin, stamp, partial(iter, [source.build(origin, row)]))
            yield from (Change(origin, None) for origin in stamps)
        last = db.execute(_LAST).first()
        self._cursor = (last.id, last.token) if last else None


class FileWatcher:
    def __init__(self) -> None:
        self._watched: dict[str, str | None] = {}
        self._scanned_at = float("-inf")
        self._library: tuple[str, ...] = ()
        #: The library's folders that do not exist.
        self.missing: list[str] = []

    def is_current(self, db: Reading) -> bool:
        return (
            time.monotonic() - self._scanned_at < _RESCAN_SECONDS
            and LIBRARY.get(db.root) == self._library
            and all(_stamp(path) == stamp for path, stamp in self._watched.items())
        )

    def changes(self, db: Reading, known: Known) -> Iterator[Change]:
        library, folders = LIBRARY.get(db.root), _Folders()
        stamps = known("file", None)
        for name, path, stamp in folders.walk(str(db.root), "", _in_store):
            if stamps.pop(f"file:{name}", None) != stamp and (fit := _SOURCE_OF.fullmatch(name)):
                source = sources.FILES[int(str(fit.lastgroup)[1:])]
                yield Change(f"file:{name}", stamp, partial(_load, source.build, name, path), source.private)
        yield from (Change(origin, None) for origin in stamps)

        project = _project(db.location)
        roots = {_shown(project, folder): folder for folder in library}
        self.missing = [folder for root, folder in roots.items() if not (project / root).is_dir()]
        stamps = known("library", None)
        walks = (folders.walk(str(project / root), f"{root}/", _in_library) for root in roots)
        for name, path, stamp in dict.fromkeys(file for walk in walks for file in walk):
            if stamps.pop(f"library:{name}", None) != stamp:
                yield Change(f"library:{name}", stamp, partial(_load, documents.units, name, path))
        # Another process may have other folders, so what lies outside ours is hidden and not removed.
        ours = tuple(f"library:{root}/" for root in roots)
        yield from (Change(origin, None, private=not origin.startswith(ours)) for origin in stamps)
        self._library, self._watched, self._scanned_at = library, folders.to_watch(), time.monotonic()


class _Folders:
    """A walk that remembers the stamps it saw."""

    def __init__(self) -> None:
        self._folders: dict[str, str | None] = {}
        self._files: list[dict[str, str]] = []

    def walk(
        self, folder: str, prefix: str, wanted: Callable[[str, bool], bool]
    ) -> Iterator[tuple[str, str, str]]:
        """The name, path and stamp of each wanted file. Links to folders are not followed."""
        self._folders[folder] = _stamp(folder)
        try:
            entries = list(os.scandir(folder))
        except OSError:
            return
        files: dict[str, str] = {}
        self._files.append(files)
        for entry in entries:
            name, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
            if not (wanted(name, is_folder) and name.isprintable()):
                continue
            if is_folder:
                yield from self.walk(entry.path, f"{name}/", wanted)
            elif entry.is_file() and (stamp := _stamp(entry.path)):
                files[entry.path] = stamp
                yield name, entry.path, stamp

    def to_watch(self) -> dict[str, str | None]:
        small = sum(map(len, self._files)) <= _SMALL_STORE
        watched = (files for files in self._files if small or len(files) <= _SMALL_FOLDER)
        return self._folders | {path: stamp for files in watched for path, stamp in files.items()}


def _in_store(name: str, is_folder: bool) -> bool:
    if "/." in name:
        return False
    if is_folder:
        return name not in sources.SKIPPED_FOLDERS and (
            name[0] != "." or name.startswith(sources.HIDDEN_FOLDER)
        )
    return _SOURCE_OF.fullmatch(name) is not None


def _in_library(name: str, is_folder: bool) -> bool:
    last = name.rpartition("/")[2].lower()
    fits = last != "node_modules" if is_folder else last.endswith((".md", ".markdown", ".yaml", ".yml"))
    return fits and last[0] != "."


def _project(location: Location) -> Path:
    """The project in the main checkout, so that every worktree means the same library."""
    checkout = location.checkout
    return checkout.main / location.project.relative_to(checkout.root) if checkout else location.project


def _shown(project: Path, folder: str) -> str:
    """A library folder as hits name it: relative to the project, if it lies inside."""
    path = Path(os.path.normpath(project / os.path.expanduser(folder)))
    return (path.relative_to(project) if path.is_relative_to(project) else path).as_posix()


def _stamp(path: str) -> str | None:
    try:
        stat = os.stat(path)
    except (OSError, ValueError):
        return None
    now = time.time_ns()
    unsettled = now if 0 <= now - stat.st_ctime_ns < _UNSETTLED_NS else 0
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{unsettled}"


def _load(build: Callable[[str, str], Iterable[Memory]], name: str, path: str) -> list[Memory]:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError("it is larger than 8 MB")
        return list(build(name, decode(data, name)))
    except FileNotFoundError:
        return []
    except (OSError, ValueError, RecursionError) as error:
        raise Damaged(name, str(error)) from error
