"""The brief's past sessions: the newest, or those that fit a query."""

from sqlalchemy import select

from dokoro.models.tables.documents import docs
from dokoro.models.tables.recall import recall_marks
from dokoro.server.memory import summaries, times
from dokoro.server.memory.recall.memories import Scope, id_of_file
from dokoro.server.memory.resume.fitting import Section
from dokoro.server.memory.store.store import Store
from dokoro.server.memory.store.transactions import Reading
from dokoro.server.memory.text import one_line

_SHOWN = 5
_CHARACTERS = 300

# Read here and not through recall, whose index a session-start hook has no time to open.
_RETIRED = select(recall_marks.c.memory_id).where(recall_marks.c.retired)
_DUMPS = (
    select(docs.c.created_at, docs.c.title, docs.c.filepath)
    .where(docs.c.filepath.like("%daily/%-session%"))
    .order_by(docs.c.created_at.desc())
    .limit(2 * _SHOWN)
)


def recent(db: Reading) -> Section:
    """Summaries first, because they say more. The latest dump of each newer task follows."""
    retired = set(db.execute(_RETIRED).scalars())
    found = [one for one in summaries.latest(db, 4 * _SHOWN) if f"summary:{one.id}" not in retired]
    lines = []
    for one in found[:_SHOWN]:
        decided = f" | decided: {one_line('; '.join(one.decisions), 200)}" if one.decisions else ""
        lines.append(_line(one.started_at, one.session_id, one.agent_id, one.text) + decided)

    since = times.stored(found[_SHOWN].started_at) if len(found) > _SHOWN else None
    dumps: dict[str, str] = {}
    for created, title, path in db.execute(_DUMPS):
        if (times.stored(str(created)) or 0) > (since or 0) and id_of_file(path) not in retired:
            dumps.setdefault(title, _line(str(created), path, None, title))
    lines += list(dumps.values())[:2]
    return Section("Recent sessions", lines, "dokoro_search", 2, len(found) > _SHOWN or len(dumps) > 2)


def relevant(store: Store, query: str) -> Section:
    from dokoro.server.memory.recall import search

    hits = search.search(store, query, Scope(("summary", "dump")), limit=_SHOWN + 1).hits
    lines = [
        _line(
            times.iso(hit.memory.at or 0), hit.memory.session, hit.memory.agent, hit.excerpt(_CHARACTERS - 2)
        )
        + f" (dokoro_read {hit.memory.id})"
        for hit in hits[:_SHOWN]
    ]
    return Section("Relevant sessions", lines, "dokoro_search", 3, len(hits) > _SHOWN)


def _line(date: str, session: str | None, agent: str | None, text: str) -> str:
    about = " ".join(filter(None, [date[:10], session, agent and f"by {agent}"]))
    return f"- {one_line(about, 300)}: {one_line(text, _CHARACTERS)}"
