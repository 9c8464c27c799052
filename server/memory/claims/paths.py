"""What a claim is about: a path relative to the project, spelled one way. A folder's ends with a slash."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from dokoro.server.memory.claims import overlap
from dokoro.server.memory.errors import Invalid
from dokoro.server.memory.store.git import Checkout, find_checkout
from dokoro.server.memory.store.location import Location

MAX_PATH_LENGTH = 4096


def key(path: str) -> str:
    return path.lower().rstrip("/")


def normalise(paths: Sequence[str], location: Location, root: str | None = None) -> list[str]:
    """The paths relative to `root` or the project, without repeats. One bad path refuses them all."""
    if root and _unfit(root):
        raise Invalid(f"root {root[:80]!r} is not a path.")
    unique: dict[str, str] = {}
    for given in paths:
        if not given.strip() or _unfit(given):
            raise Invalid(f"{given[:80]!r} is not a path. Name a file of the project.")
        absolute = _absolute(given, location, root)
        path = _relative(given, absolute, location, root)
        if given.endswith(("/", "\\")) or os.path.isdir(absolute):
            path += "/"
        overlap.check(path)
        if key(path) not in unique or path.endswith("/"):
            unique[key(path)] = path
    return list(unique.values())


def other_worktree(given: str, location: Location, root: str | None = None) -> Checkout | None:
    """The checkout that a path lies in, if that is another of this repository's than the process's own."""
    ours = location.checkout
    if ours is None or (ours.root == ours.main and not os.path.isdir(f"{ours.git_dir}/worktrees")):
        return None
    theirs = find_checkout(Path(os.path.realpath(_absolute(given, location, root))))
    return theirs if theirs and theirs.main == ours.main and theirs.root != ours.root else None


def _unfit(path: str) -> bool:
    return len(path) > MAX_PATH_LENGTH or bool(re.search(r"[\x00-\x1f]", path))


def _relative(given: str, absolute: str, location: Location, root: str | None) -> str:
    for path, folder in _readings(absolute, location, root):
        prefix = folder.rstrip("/") + "/"
        if key(path) == key(folder):
            raise Invalid(f"{given!r} is the project itself. Name a file or a folder in it.")
        if path[: len(prefix)].lower() == prefix.lower():
            return path[len(prefix) :]
    base = _absolute(".", location, root)
    raise Invalid(f"{given!r} is outside the project, {base}. Use a path inside it, or pass its root.")


def _readings(absolute: str, location: Location, root: str | None) -> Iterator[tuple[str, str]]:
    """A path and the folder it may lie in: in another worktree, as written, and through symlinks."""
    # The worktree comes first, because it may itself lie inside the project.
    if root is None and location.checkout and (theirs := other_worktree(absolute, location)):
        project = theirs.root / location.project.relative_to(location.checkout.root)
        yield _slashes(os.path.realpath(absolute)), _slashes(project)
    base = _absolute(".", location, root)
    yield absolute, base
    yield _slashes(os.path.realpath(absolute)), _slashes(os.path.realpath(base))


def _absolute(given: str, location: Location, root: str | None) -> str:
    path = _slashes(location.project)
    for part in map(_slashes, (root or ".", given)):
        path = part if re.match(r"[A-Za-z]:/", part) else posixpath.join(path, part)
    return posixpath.normpath(path)


def _slashes(path: str | Path) -> str:
    return unicodedata.normalize("NFC", str(path)).replace("\\", "/")
