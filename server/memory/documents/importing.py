"""Importing every Markdown file of the store, a few to a transaction, so that agents keep writing."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dokoro.server.memory.actor import HUMAN
from dokoro.server.memory.documents import registry
from dokoro.server.memory.errors import Damaged, Invalid, NotFound
from dokoro.server.memory.store.store import Store
from dokoro.server.memory.store.transactions import Reading
from dokoro.server.memory.text import plural

MAX_DOCUMENT_BYTES = 16 * 1024 * 1024

_BATCH_SECONDS = 0.1

Verdict = Literal["imported", "updated", "skipped", "error"]


@dataclass(frozen=True, slots=True)
class Outcome:
    path: str
    verdict: Verdict
    detail: str = ""


def markdown_files(store: Path) -> list[str]:
    """The store's `*.md`, outside dot folders and `node_modules`. A folder that cannot be listed is kept."""
    found: list[str] = []
    for folder, folders, names in os.walk(store, onerror=lambda error: found.append(error.filename)):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        found.extend(f"{folder}/{name}" for name in names if name[0] != "." and name.lower().endswith(".md"))
    return sorted(Path(path).relative_to(store).as_posix() for path in found if os.path.lexists(path))


def run(store: Store, paths: list[str], *, dry_run: bool) -> Iterator[Outcome]:
    """Import the files, and say what became of each once it is stored."""
    waiting = paths[::-1]
    while waiting:
        batch: list[tuple[Outcome, registry.Document | None]] = []
        with store.read() as db:
            deadline = time.monotonic() + _BATCH_SECONDS
            while waiting and (not batch or time.monotonic() < deadline):
                batch.append(_examine(db, waiting.pop()))
        documents = [document for _, document in batch if document]
        if documents and not dry_run:
            _save(store, documents)
        yield from (outcome for outcome, _ in batch)


def _examine(db: Reading, path: str) -> tuple[Outcome, registry.Document | None]:
    try:
        _require_importable(db, path)
        known = registry.find(db, path, md5 := registry.fingerprint(db.files.data(path) or b""))
        if known and (known.path, known.md5) == (path, md5):
            return Outcome(path, "skipped"), None
        document = registry.read(db.files, path)
    except NotFound:
        return Outcome(path, "skipped", "it is gone"), None
    except Invalid as error:
        return Outcome(path, "error", str(error)), None
    except Damaged as error:
        if error.path != path:
            raise
        return Outcome(path, "error", error.cause), None
    if known is None:
        return Outcome(path, "imported"), document
    return Outcome(path, "updated", "" if known.path == path else f"moved from {known.path}"), document


def _require_importable(db: Reading, path: str) -> None:
    file = db.files.path(path)
    if path != path.encode(errors="replace").decode():
        raise Invalid("its name is not UTF-8")
    if file.is_file() and file.stat().st_size > MAX_DOCUMENT_BYTES:
        raise Invalid(f"it is larger than {MAX_DOCUMENT_BYTES >> 20} MB, the limit for a document")
    if os.path.lexists(file) and not (file.is_file() or file.is_dir()):
        raise Invalid("it is neither a file nor a link to one")


def _save(store: Store, documents: list[registry.Document]) -> None:
    with store.write(HUMAN) as db:
        for document in documents:
            # A sweep may have moved it since it was read.
            if db.files.exists(document.path):
                registry.save(db, document)
        db.record("documents.imported", documents[0].path, f"imported {plural(len(documents), 'document')}")
