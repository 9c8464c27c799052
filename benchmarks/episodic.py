"""The working and episodic tools, each as a round trip to a real server.

The `large` store is compared with `usual`, calls taking turns. Both were migrated, and then swept by a
first claim. Linear time is the cost of 1 MB of text against that of 100 KB, each in a new workspace.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial

from benchmarks.harness import Figure, medians, project
from tests.support import ServerProcess

CALLS = {
    "resume": {},
    "remember": {"note": "We deploy on Tuesdays", "replaces": "We deploy"},
    "workspace_claim": {"task": "Gift cards"},
    "workspace_status": {},
    "session_log": {"entry": "Designed the table"},
    "update_current_section": {"section": "Next Steps", "content": "- [ ] Redeem"},
    "get_current_focus": {},
    "workspace_dump": {"reason": "break"},
    "session_summary_add": {"session_id": "s", "ai_model": "m", "summary": "OrderWorker now uses Kafka."},
}
SENTENCE = "The order worker in src/orders.py now retries twice.\n"


def measure() -> Iterator[Figure]:
    with ExitStack() as stack:
        folders = [stack.enter_context(project(size)) for size in ("large", "usual", None)]
        *grown, empty = (
            stack.enter_context(closing(ServerProcess("--project", str(one)))) for one in folders
        )
        for server in grown:
            server.workspace_claim(task="Warm up", force=True)
            server.remember(note="We deploy on Mondays")
        for name, arguments in CALLS.items():
            large, usual = medians(*(partial(getattr(server, name), **arguments) for server in grown))
            yield Figure(f"`dokoro_{name}` on `large`", large, "ms", 2, yardstick=usual, against="`usual`")

        _, small, big = (_through_a_session(empty, size) for size in (1_000, 100_000, 1_000_000))
        yield Figure("1 MB logged, dumped and summarised", big, "ms", 15, yardstick=small, against="100 KB")


def _through_a_session(server: ServerProcess, size: int) -> float:
    text = SENTENCE * (size // len(SENTENCE))
    server.workspace_claim(task=f"{size} bytes")
    started = time.perf_counter()
    server.session_log(entry=text)
    server.update_current_section(section="Notes", content=text)
    server.workspace_dump(reason="measured", keepActive=False)
    server.session_summary_add(session_id="s", ai_model="m", summary=text)
    return (time.perf_counter() - started) * 1000
