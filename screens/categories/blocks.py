"""Shared blocks."""

from collections.abc import Iterator, Sequence
from typing import Any

from dokoro.screens import ink
from dokoro.screens.categories.base import Category, Column, Item, Look
from dokoro.screens.ink import GAP, Line, Para, Prose
from dokoro.server.memory import blocks, times
from dokoro.server.memory.blocks import Block


class Blocks(Category[Block]):
    id, label, kind = "blocks", "Blocks", "block"
    columns = (Column("Block"), Column("Version", 7), Column("By", 14), Column("Age", 4, right=True))
    empty = "No shared blocks. An agent writes one with dokoro_block_write."

    def records(self, look: Look, limit: int) -> Sequence[Block]:
        return blocks.latest(look.db)

    def key(self, record: Block) -> str:
        return record.key

    def item(self, look: Look, record: Block) -> Item:
        return Item(record.key, f"v{record.version} · {record.updated_by}")

    def fields(self, look: Look, record: Block) -> dict[str, Any]:
        return {"version": record.version, "updated_by": record.updated_by, "updated_at": record.updated_at}

    def cells(self, look: Look, record: Block) -> tuple[Line, ...]:
        updated = ink.age(times.stored(record.updated_at))
        return record.key, ink.muted(f"v{record.version}"), ink.agent(record.updated_by), updated

    def detail(self, look: Look, record: Block) -> Iterator[ink.Block]:
        block = blocks.read(look.db, record.key) or record
        yield ink.title(block.key)
        yield Para((ink.muted(f"v{block.version} by "), ink.agent(block.updated_by)))
        yield from (GAP, Prose(block.content))
