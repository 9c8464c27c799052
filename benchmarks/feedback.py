"""Routing on the `large` store: 100,000 rows of 50 agents and 40 tools, and then a million.

Ours is the whole round trip to a real server over stdio. The yardstick is one GROUP BY over the raw rows with
the decay weight, on an open `sqlite3` connection. The two take turns, and each figure is a median.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from benchmarks.harness import Figure, medians, process, project
from dokoro.server.memory.store.location import DATABASE
from tests.support import DOKORO, ServerProcess

GROUP_BY = """
    SELECT agent_id, tool_name, count(*), total(outcome = 'success'), total(weight),
        total(weight * (outcome = 'success'))
    FROM (
        SELECT *, pow(0.5, max(0, julianday('now') - julianday(recorded_at)) / 14) AS weight
        FROM agent_feedback
    )
    GROUP BY agent_id, tool_name
"""
TENFOLD = """
    INSERT INTO agent_feedback (agent_id, tool_name, outcome, latency_ms, recorded_at)
    SELECT agent_id, tool_name, outcome, latency_ms, recorded_at
    FROM agent_feedback, json_each('[1, 2, 3, 4, 5, 6, 7, 8, 9]')
"""


def measure() -> Iterator[Figure]:
    with (
        project("large") as folder,
        closing(ServerProcess(cwd=folder, env={"DOKORO_EMBEDDER": "off"})) as server,
        closing(sqlite3.connect(folder / "dokoro" / DATABASE, isolation_level=None, timeout=60)) as raw,
    ):

        def beside_group_by(
            name: str, at_most: float | None, rounds: int = 15, **arguments: object
        ) -> Figure:
            ours, plain = medians(
                partial(server.feedback_route, **arguments),
                lambda: raw.execute(GROUP_BY).fetchall(),
                rounds=rounds,
            )
            return Figure(
                f"`dokoro_feedback_route`, {name}", ours, "ms", at_most, None, plain, "plain GROUP BY"
            )

        yield beside_group_by("100,000 rows", 0.25)
        yield beside_group_by("100,000 rows, one agent", 0.25, agent_id="agent-1")
        yield beside_group_by("100,000 rows, a half-life with no rollup", None, 5, half_life_days=10)
        raw.execute(TENFOLD)
        process([*DOKORO, "migrate", "--project", folder])()
        yield beside_group_by("1,000,000 rows", 0.25, 3)
