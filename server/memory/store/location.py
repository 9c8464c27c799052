"""Finding the store, the same way for every face. Hooks import this, so it stays light."""

import os
from pathlib import Path
from typing import NamedTuple

from dokoro.server.memory.errors import Unavailable
from dokoro.server.memory.store.git import Checkout, find_checkout

DATABASE = ".dokoro/db/dokoro.sqlite"

_MARKERS = (".dokoro", ".mcp", "current.md", "daily", "retrospective")


class Location(NamedTuple):
    store: Path
    #: The project as this process sees it: inside its own worktree, if it is in one.
    project: Path
    #: Why this store was chosen, for `dokoro doctor`.
    reason: str
    checkout: Checkout | None = None
    #: False where a new store would be an accident.
    may_create: bool = True

    def exists(self) -> bool:
        return is_store(self.store) or (self.store.parent / DATABASE).is_file()

    def require(self) -> None:
        if not self.exists():
            raise Unavailable(
                f"There is no dokoro store at {self.store} ({self.reason})."
                " Run `dokoro init` in the project, or name the store with --path."
            )

    def require_creatable(self) -> None:
        if not self.may_create and not self.exists():
            raise Unavailable(
                f"No store is created in {self.store.parent}, which is not a project."
                " Start dokoro in the project, pass --project, or set DOKORO_PATH."
            )

    def branch(self) -> str | None:
        return self.checkout.branch() if self.checkout else None

    def worktree(self) -> str | None:
        """The root of this process's checkout, if that is a linked worktree."""
        linked = self.checkout and self.checkout.root != self.checkout.main
        return str(self.checkout.root) if self.checkout and linked else None


def is_store(folder: Path) -> bool:
    return any(os.path.exists(folder / marker) for marker in _MARKERS)


def is_filled_in(folder: str) -> bool:
    """A host passes on a variable that it does not know as it is, and that names no folder."""
    return "${" not in folder


def make_folder(store: Path, folder: Path) -> None:
    """Make a folder in `.dokoro/`, which ignores itself in git."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (ignore := store / ".dokoro" / ".gitignore").exists():
        ignore.write_text("*\n")


def locate(
    path: str | None = None,
    project: str | None = None,
    *,
    client_root: str | None = None,
    cwd: Path | None = None,
) -> Location:
    """The store for `--path` and `--project`, the environment, the client's root and the working folder."""
    here = (cwd or Path.cwd()).resolve()
    named = _first(
        ("--project", project),
        ("CLAUDE_PROJECT_DIR", os.environ.get("CLAUDE_PROJECT_DIR")),
        ("the client's root", client_root),
    )
    start = _absolute(named[1], here) if named else here
    checkout = find_checkout(start)
    reason, root = (f"the project from {named[0]}", start) if named else _search_upwards(here, checkout)

    if explicit := _first(("--path", path), ("DOKORO_PATH", os.environ.get("DOKORO_PATH"))):
        return Location(_absolute(explicit[1], here), root, f"from {explicit[0]}", checkout)

    store = _store_of(root, checkout)
    if not store.is_relative_to(root):
        reason += ", shared with the main checkout"
    accidental = root in (Path.home().resolve(), Path(root.anchor))
    return Location(store, root, reason, checkout, bool(project) or (root.is_dir() and not accidental))


def _search_upwards(here: Path, checkout: Checkout | None) -> tuple[str, Path]:
    for folder in (here, *here.parents):
        if Location(_store_of(folder, checkout), folder, "").exists():
            return "the nearest folder with a store", folder
        if checkout and folder == checkout.root:
            # A home folder under git holds dotfiles; it is not the project of all that lies below it.
            if folder != Path.home().resolve():
                return "the git root", folder
            break
    return "the working folder", here


def _store_of(project: Path, checkout: Checkout | None) -> Path:
    own = _store_in(project)
    if checkout is None or checkout.main == checkout.root or (own / DATABASE).exists():
        return own
    return _store_in(checkout.main / project.relative_to(checkout.root))


def _store_in(project: Path) -> Path:
    usual, under_docs = project / "dokoro", project / "docs" / "dokoro"
    return under_docs if not is_store(usual) and is_store(under_docs) else usual


def _first(*candidates: tuple[str, str | None]) -> tuple[str, str] | None:
    return next(((source, value) for source, value in candidates if value and is_filled_in(value)), None)


def _absolute(path: str, here: Path) -> Path:
    return (here / os.path.expanduser(path)).resolve()
