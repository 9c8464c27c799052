"""How often recall finds the session that holds the answer.

Each conversation of a data set gets a store and a server process. Every session goes in through
`dokoro_session_summary_add`, `dokoro index` embeds them, and every question goes to `dokoro_session_recall`
as it stands. A hit at k means that an evidence session is among the first k.
LoCoMo counts categories 1 to 4.
"""

import json
import re
from collections.abc import Iterator
from contextlib import closing

from benchmarks.harness import SHARED, Figure, Missing, needed, project
from tests.support import ServerProcess, cli

DEPTHS = (1, 5, 10)
TARGETS = {
    ("LoCoMo", "local"): (74, 94.5, 98),
    ("LoCoMo", "off"): (72, 93, 96.5),
    ("GitBugs", "local"): (48, 72, 80),
    ("GitBugs", "off"): (None, None, None),
}


def measure() -> Iterator[Figure]:
    for name, file in (("LoCoMo", "locomo-dev.json"), ("GitBugs", "gitbugs.json")):
        ranks: dict[str, list[int]] = {"off": [], "local": []}
        for conversation in json.loads(needed(SHARED / "data" / file).read_bytes())["conversations"]:
            for embedder, found in ask(conversation):
                ranks[embedder] += found
        for embedder, found in ranks.items():
            for depth, target in zip(DEPTHS, TARGETS[name, embedder], strict=True):
                share = 100 * sum(rank < depth for rank in found) / len(found)
                how = "keywords" if embedder == "off" else "hybrid"
                yield Figure(f"{name}, {how}, hit at {depth}", share, "%", at_least=target)


def ask(conversation: dict) -> Iterator[tuple[str, list[int]]]:
    questions = [one for one in conversation["questions"] if one["category"] != 5]
    with project() as folder:
        with closing(ServerProcess(env={"DOKORO_EMBEDDER": "off"}, cwd=folder)) as server:
            for session in conversation["sessions"]:
                server.session_summary_add(session_id=session["id"], ai_model="data", summary=session["text"])
            yield "off", [rank(server, question) for question in questions]
        local = {"DOKORO_EMBEDDER": "local"}
        if (indexed := cli("index", env=local, cwd=folder, timeout=None)).returncode:
            raise Missing(indexed.stderr.strip().splitlines()[-1])
        with closing(ServerProcess(env=local, cwd=folder)) as server:
            yield "local", [rank(server, question) for question in questions]


def rank(server: ServerProcess, question: dict) -> int:
    reply = server.session_recall(query=question["query"], limit=max(DEPTHS)).text
    sessions = re.findall(r"^\[\S+\] session=(\S+) ", reply, re.MULTILINE)
    return next((at for at, session in enumerate(sessions) if session in question["evidence"]), max(DEPTHS))
