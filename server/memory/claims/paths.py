"""What a claim is about: a path relative to the project, spelled one way."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from dokoro.server.memory.errors import Invalid
from dokoro.server.memory.store.git import find_checkout
from dokoro.server.memory.store.location import Location

MAX_PATH_LENGTH = 4096


def key(path: str) -> str:
    return path.lower()


def normalise(paths: Sequence[str], location: Location, root: str | None = None) -> list[str]:
    """The paths relative to `root` or the project, without repeats. One bad path refuses them all."""
    unique: dict[str, str] = {}
    for given in paths:
        path = _relative(given, location, root)
        unique.setdefault(key(path), path)
    return list(unique.values())


def _relative(given: str, location: Location, root: str | None) -> str:
    if not given.strip() or len(given) > MAX_PATH_LENGTH or "\0" in given:
        raise Invalid(f"{given[:80]!r} is not a path. Name a file of the project.")
    base = _join(_slashes(location.project), _slashes(root or "."))
    absolute = _join(base, _slashes(given))
    for path, folder in _readings(absolute, base, location, search=root is None):
        if key(path) == key(folder):
            raise Invalid(f"{given!r} is the project itself. Name a file or a folder in it.")
        if key(path).startswith(key(prefix := folder.rstrip("/") + "/")):
            return path[len(prefix) :]
    raise Invalid(f"{given!r} is outside the project, {base}. Use a path inside it, or pass its root.")


def _readings(absolute: str, base: str, location: Location, *, search: bool) -> Iterator[tuple[str, str]]:
    """A path and the folder it may lie in: as written, then through symlinks, then in another worktree."""
    yield absolute, base
    real = os.path.realpath(absolute)
    yield _slashes(real), _slashes(os.path.realpath(base))
    ours = location.checkout
    if search and ours and (theirs := find_checkout(Path(real))) and theirs.main == ours.main:
        yield _slashes(real), _slashes(theirs.root / location.project.relative_to(ours.root))


def _slashes(path: str | Path) -> str:
    return unicodedata.normalize("NFC", str(path)).replace("\\", "/")


def _join(base: str, path: str) -> str:
    return posixpath.normpath(path if re.match(r"[A-Za-z]:/", path) else posixpath.join(base, path))
