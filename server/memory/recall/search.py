"""The one search behind every face."""

from dataclasses import dataclass, field, replace

from dokoro.server.memory import times
from dokoro.server.memory.recall import fading, index, marks, query, scoring, terms
from dokoro.server.memory.recall.marks import Marked
from dokoro.server.memory.recall.memories import EVERYTHING, Scope
from dokoro.server.memory.store.store import Store
from dokoro.server.memory.text import plural

_CANDIDATES = 40


@dataclass(frozen=True, slots=True)
class Hit(Marked):
    #: Its share of the best relevance for this query.
    relevance: float = 1
    weight: float = 1
    #: The sentence at which its best passage starts.
    sentence: int = 0
    #: The ids of the memories that a human linked to it.
    links: tuple[str, ...] = ()

    @property
    def tier(self) -> fading.Tier:
        return fading.tier(self.relevance)

    def span(self, characters: int) -> terms.Span:
        """The whole text if it is that short, else its best passage."""
        text = self.memory.text
        if len(text) <= characters:
            return 0, len(text)
        sentences = terms.sentences(text) or [(0, 0)]
        start = sentences[self.sentence if self.sentence < len(sentences) else 0][0]
        start = min(start, next((one for one, _ in sentences if one + characters >= len(text)), start))
        ends = (end for _, end in reversed(sentences) if start + characters / 2 < end <= start + characters)
        return start, next(ends, start + characters)

    def excerpt(self, characters: int) -> str:
        """The text of `span`, with an ellipsis where more comes before or after."""
        start, end = self.span(characters)
        return "…" * (start > 0) + self.memory.text[start:end] + "…" * (end < len(self.memory.text))


@dataclass(frozen=True, slots=True)
class Results:
    hits: list[Hit]
    #: What the reader should know: that the evidence is weak, or that something could not be searched.
    notes: list[str] = field(default_factory=list)


def period(store: Store, since: str | None, until: str | None) -> tuple[float | None, float | None]:
    """A caller's time filters. `until` takes in the whole of a day that is named without a time."""
    if not (since or until):
        return None, None
    with store.read() as db:
        first = times.argument(since, db.now, "since") if since else None
        last = times.argument(until, db.now, "until") if until else None
    if until and last is not None and last == times.leading_date(until.strip()) and len(until.strip()) == 10:
        last += times.DAY - 0.001
    return first, last


def search(
    store: Store, text: str, scope: Scope = EVERYTHING, *, limit: int = 10, history: bool = False
) -> Results:
    """The best memories for the text, or the newest if it is blank.

    `history` turns fading off and lets retired memories in. Do not call this inside a write: it may build
    the index and wait for a model.
    """
    with index.view(store) as view, store.read() as db:
        if not history:
            scope = replace(scope, without=scope.without + marks.retired_ids(db))
        asked = query.parse(view, text)
        wanted = max(_CANDIDATES, 2 * limit)
        entries = [e for one in view.catalogs for e in one.matching(asked.weights, scope, wanted)]
        if not asked.text:
            entries = view.newest(scope, wanted)
        matches = [scoring.match(asked, entry) for entry in entries]
        scores = [one.whole + one.passage / 2 or 1 for one in matches]
        curve = fading.Curve(db)
        hits = [
            Hit(
                one.memory,
                one.marks,
                one.filed_as,
                score / max(scores),
                curve.weight(one.memory, one.marks),
                match.sentence,
            )
            for one, score, match in zip(
                marks.of(db, view, [e.memory for e in entries]), scores, matches, strict=True
            )
            if history or not one.marks.retired
        ]
        if asked.text:
            hits.sort(key=lambda hit: (fading.TIERS.index(hit.tier), -hit.relevance * hit.weight))
        notes = [
            f"{plural(len(view.problems), 'source')} could not be searched: {'; '.join(view.problems[:3])}."
        ] * bool(view.problems)
        return Results(hits[:limit], notes)
