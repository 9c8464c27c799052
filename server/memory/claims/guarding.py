"""Which files of a commit another agent is working on."""

from collections.abc import Iterable
from contextlib import suppress

from dokoro.server.memory import presence
from dokoro.server.memory.actor import same_agent
from dokoro.server.memory.claims import listing, paths
from dokoro.server.memory.claims.listing import Claim
from dokoro.server.memory.errors import Invalid
from dokoro.server.memory.store.transactions import Reading


def held_by_others(db: Reading, files: Iterable[str], committer: str | None) -> list[tuple[str, Claim]]:
    """The files under the claim of a live agent, with that claim. Those outside the project are free."""
    inside: list[str] = []
    for file in files:
        with suppress(Invalid):
            inside += paths.normalise([file], db.location)
    own = committer and presence.resolve(db, committer)
    return [
        (path, claim)
        for path, claims in listing.overlapping(db, inside).items()
        for claim in claims
        if not claim.abandoned and not same_agent(claim.agent_id, own)
    ]
