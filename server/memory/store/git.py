"""What we need to know of a git checkout, read from its files: starting git would cost every hook 10 ms."""

from pathlib import Path
from typing import NamedTuple


class Checkout(NamedTuple):
    root: Path
    git_dir: Path
    #: The main checkout's root. It differs from `root` in a linked worktree.
    main: Path

    def branch(self) -> str | None:
        """The branch that is checked out now, or the short commit when detached."""
        head = _read(self.git_dir / "HEAD")
        if not head.startswith("ref:"):
            return head[:8] or None
        name = head.removeprefix("ref:").strip().removeprefix("refs/heads/")
        return None if name == ".invalid" else name  # the reftable format keeps HEAD elsewhere

    def worktrees(self) -> set[Path]:
        """The roots of the main checkout and of all its linked worktrees."""
        pointers = (self.main / ".git" / "worktrees").glob("*/gitdir")
        linked = ((one.parent / target).resolve().parent for one in pointers if (target := _read(one)))
        return {self.main, self.root, *linked}


def find_checkout(start: Path) -> Checkout | None:
    for folder in (start, *start.parents):
        marker = folder / ".git"
        if marker.is_dir():
            return Checkout(folder, marker, folder)
        if (pointer := _read(marker)).startswith("gitdir:"):
            git_dir = folder / pointer.removeprefix("gitdir:").strip()
            return Checkout(folder, git_dir, _main_of(git_dir) or folder)
    return None


def _main_of(git_dir: Path) -> Path | None:
    """A linked worktree's main checkout, or its bare repository. A submodule has neither."""
    if not (pointer := _read(git_dir / "commondir")):
        return None
    common = (git_dir / pointer).resolve()
    if (common.parent / ".git").exists():
        return common.parent
    return common if "bare = true" in _read(common / "config") else None


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""
