"""The index's tables, in an SQLite database of their own: on disk, or in this process's memory."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any, NamedTuple

from dokoro.server.memory.recall import terms
from dokoro.server.memory.recall.memories import Memory, Scope, version_of
from dokoro.server.memory.text import printable

# `memories` is narrow because a filter reads it for every match. `terms` has done the tokenising already.
_SCHEMA = """
CREATE TABLE origins (origin TEXT PRIMARY KEY, stamp TEXT, problem TEXT) WITHOUT ROWID;
CREATE INDEX origins_problem ON origins (problem) WHERE problem IS NOT NULL;
CREATE TABLE memories (
    n INTEGER PRIMARY KEY, kind TEXT, at REAL, merged INTEGER, size INTEGER, agent TEXT, session TEXT,
    origin TEXT, id TEXT, version TEXT, digest TEXT
);
CREATE INDEX memories_at ON memories (at);
CREATE INDEX memories_session ON memories (session);
CREATE INDEX memories_origin ON memories (origin);
CREATE INDEX memories_id ON memories (id);
CREATE INDEX memories_version ON memories (version);
CREATE INDEX memories_digest ON memories (digest);
CREATE TABLE bodies (n INTEGER PRIMARY KEY, record TEXT, terms TEXT);
CREATE TABLE totals AS SELECT 0 AS memories, 0 AS size;
CREATE TABLE first_seen (id TEXT PRIMARY KEY, version TEXT, at REAL);
CREATE INDEX first_seen_version ON first_seen (version);
CREATE TABLE vectors (n INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT, model TEXT, matrix BLOB);
CREATE UNIQUE INDEX vectors_digest ON vectors (digest, model);
CREATE VIRTUAL TABLE words USING fts5(terms, content='', tokenize="ascii tokenchars '+#_@'");
CREATE VIRTUAL TABLE vocabulary USING fts5vocab(words, row)
"""
_ENTRIES = "SELECT record, terms, digest FROM memories JOIN bodies USING (n)"
_LISTED = "(SELECT value FROM json_each(?))"
_WITHOUT_SUFFIX = f"iif(agent GLOB '*-{'[0-9a-f]' * 4}', substr(agent, 1, length(agent) - 5), agent)"
_FIELDS = [field.name for field in fields(Memory)]


class Entry(NamedTuple):
    memory: Memory
    #: See `terms.indexed`.
    terms: str
    #: What its vectors are filed under, so that they outlive a move.
    digest: str


class Catalog:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        #: Origins of which a newer state is known elsewhere.
        self.hidden: list[str] = []

    @property
    def is_laid_out(self) -> bool:
        return self.connection.execute("SELECT 1 FROM sqlite_master").fetchone() is not None

    @contextmanager
    def writing(self) -> Iterator[None]:
        self.connection.execute("BEGIN IMMEDIATE")
        with self.connection:
            for statement in [] if self.is_laid_out else _SCHEMA.split(";"):
                self.connection.execute(statement)
            yield

    def stamps(self, group: str, origins: list[str] | None) -> dict[str, str | None]:
        if origins is not None:
            return dict(self._all(f"SELECT origin, stamp FROM origins WHERE origin IN {_LISTED}", origins))
        query = "SELECT origin, stamp FROM origins WHERE origin > ? AND origin < ?"
        return dict(self._all(query, f"{group}:", f"{group};"))

    def origins(self) -> list[str]:
        return [origin for (origin,) in self._all("SELECT origin FROM origins")]

    def problems(self) -> list[str]:
        query = f"SELECT problem FROM origins WHERE problem IS NOT NULL AND origin NOT IN {_LISTED}"
        return [problem for (problem,) in self._all(query, self.hidden)]

    def put(
        self, origin: str, stamp: str | None, memories: Iterable[Memory], problem: str | None = None
    ) -> bool:
        """Replace an origin's memories, leaving those that are the same. Returns whether any was removed."""
        query = "SELECT record, n FROM memories JOIN bodies USING (n) WHERE origin = ?"
        old = dict(self._all(query, origin))
        for record, memory in {
            json.dumps([getattr(m, name) for name in _FIELDS]): m for m in memories
        }.items():
            if old.pop(record, None) is None:
                self._insert(origin, memory, record)
        for n in old.values():
            self._delete(n)
        self._all("REPLACE INTO origins VALUES (?, ?, ?)", origin, stamp, problem and printable(problem))
        return bool(old)

    def drop(self, origin: str) -> bool:
        removed = self.put(origin, None, [])
        self._all("DELETE FROM origins WHERE origin = ?", origin)
        return removed

    def tidy(self) -> None:
        """Forget what belonged to removed memories. It comes last, so that a moved file keeps it."""
        self._all("DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM memories)")
        self._all("DELETE FROM first_seen WHERE id NOT IN (SELECT id FROM memories)")

    def first_seen(self, memory: Memory) -> float | None:
        query = "SELECT min(at) FROM first_seen WHERE id = ? OR version = ?"
        at: float | None = self._all(query, printable(memory.id), memory.version)[0][0]
        return at

    def dated(self, memory: Memory, at: float) -> Memory:
        self._all("REPLACE INTO first_seen VALUES (?, ?, ?)", printable(memory.id), memory.version, at)
        return replace(memory, at=at)

    def totals(self) -> tuple[int, int]:
        """How many memories there are, and the characters of their terms."""
        count, size = self._all("SELECT memories, size FROM totals")[0]
        return count, size

    def frequency(self, term: str) -> int:
        return int(self._all("SELECT count(*) FROM words WHERE words MATCH ?", f'"{term}"')[0][0])

    def starting(self, prefix: str, limit: int) -> list[str]:
        query = "SELECT term FROM vocabulary WHERE term > ? AND term < ? ORDER BY doc DESC LIMIT ?"
        return [term for (term,) in self._all(query, prefix, f"{prefix}\U0010ffff", limit)]

    def matching(self, wanted: Collection[str], scope: Scope, limit: int) -> list[Entry]:
        """The best by BM25 of those that have any of the terms."""
        where, values = self._where(scope)
        joined = "CROSS JOIN memories ON n = words.rowid" if values else ""
        best = f"SELECT words.rowid FROM words {joined} WHERE words MATCH ? {where}"
        best += " ORDER BY bm25(words), 1 DESC LIMIT ?"
        match = " OR ".join(f'"{term}"' for term in wanted)
        return self._entries(f"WHERE n IN ({best})", match, *values, limit) if match else []

    def newest(self, scope: Scope, limit: int) -> list[Entry]:
        """Without the summaries that a compacted one stands for."""
        where, values = self._where(scope)
        return self._entries(f"WHERE NOT merged {where} ORDER BY at DESC, n DESC LIMIT ?", *values, limit)

    def having(self, column: str, keys: list[str], scope: Scope) -> list[Entry]:
        """Those whose `id`, `version` or `digest` is among the keys."""
        where, values = self._where(scope)
        return self._entries(f"WHERE {column} IN {_LISTED} {where}", keys, *values)

    def _insert(self, origin: str, memory: Memory, record: str) -> None:
        indexed = terms.indexed(memory)
        agent, session = (name and printable(name) for name in (memory.agent, memory.session))
        narrow = (
            memory.kind,
            memory.at,
            bool(memory.details.get("merged")),
            len(indexed),
            agent and agent.casefold(),
            session,
        )
        row = (*narrow, origin, printable(memory.id), memory.version, version_of(memory.text))
        n = self.connection.execute(
            "INSERT INTO memories VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row
        ).lastrowid
        self._all("INSERT INTO bodies VALUES (?, ?, ?)", n, record, indexed)
        self._all("INSERT INTO words (rowid, terms) VALUES (?, ?)", n, indexed)
        self._all("UPDATE totals SET memories = memories + 1, size = size + ?", len(indexed))

    def _delete(self, n: int) -> None:
        (indexed,) = self._all("DELETE FROM bodies WHERE n = ? RETURNING terms", n)[0]
        self._all("DELETE FROM memories WHERE n = ?", n)
        self._all("INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)", n, indexed)
        self._all("UPDATE totals SET memories = memories - 1, size = size - ?", len(indexed))

    def _where(self, scope: Scope) -> tuple[str, list[Any]]:
        agent = scope.agent and printable(scope.agent).strip().casefold()
        tests: list[tuple[str, Any]] = [
            (f"kind IN {_LISTED}", list(scope.kinds)),
            (f"? IN (agent, {_WITHOUT_SUFFIX})", agent),
            ("session = ?", scope.session and printable(scope.session)),
            ("at >= ?", scope.since),
            ("at <= ?", scope.until),
            (f"id NOT IN {_LISTED}", list(scope.without)),
            (f"origin NOT IN {_LISTED}", self.hidden),
        ]
        given = [(test, value) for test, value in tests if value not in (None, "", [])]
        return "".join(f" AND {test}" for test, _ in given), [value for _, value in given]

    def _entries(self, rest: str, *values: Any) -> list[Entry]:
        rows = self._all(f"{_ENTRIES} {rest}", *values)
        return [Entry(Memory(*json.loads(record)), indexed, digest) for record, indexed, digest in rows]

    def _all(self, query: str, *values: Any) -> list[Any]:
        bound = [json.dumps(value) if isinstance(value, list) else value for value in values]
        return self.connection.execute(query, bound).fetchall()
