"""The pages' `[[links]]` as facts in the graph."""

from dokoro.models.tables.dream import dream_links
from dokoro.server.memory.actor import SYSTEM
from dokoro.server.memory.dream import pages
from dokoro.server.memory.graph import facts, listing
from dokoro.server.memory.store.store import Store
from dokoro.server.memory.store.transactions import Reading
from dokoro.server.memory.text import plural

RELATION = "links_to"
ENTITY_TYPE = "page"
_SOURCE = "dream"

Link = tuple[str, str]


def state(store: Store) -> None:
    """Bring the graph up to date with the pages, whoever changed them."""
    with store.read() as reading:
        if _written(reading) == _stated(reading):
            return
    with store.write(SYSTEM) as db:
        written, stated = _written(db), _stated(db)
        for page, target in sorted(written - stated):
            ends = [facts.ensure(db, name, ENTITY_TYPE) for name in (page, target)]
            facts.state(db, ends[0], RELATION, ends[1], source=_SOURCE)
            db.execute(dream_links.insert().values(page=page, target=target))
        for page, target in sorted(stated - written):
            ends = [facts.ensure(db, name, ENTITY_TYPE) for name in (page, target)]
            facts.retract(db, ends[0], RELATION, ends[1], source=_SOURCE)
            db.execute(dream_links.delete().filter_by(page=page, target=target))
        # An entity that only shares its name with a deleted page stays.
        gone = listing.by_name(
            db, {name for link in stated - written for name in link} - set(pages.by_name(db))
        )
        facts.remove(db, [name for name, entity in gone.items() if entity.type == ENTITY_TYPE])
        if changed := len(written ^ stated):
            db.record(
                "dream.linked", RELATION, f"updated {plural(changed, 'link')} between pages in the graph"
            )


def _written(db: Reading) -> set[Link]:
    found = pages.by_name(db)
    return {
        (name, link) for name, page in found.items() for link in page.links if link in found and link != name
    }


def _stated(db: Reading) -> set[Link]:
    return {(row.page, row.target) for row in db.execute(dream_links.select())}
