"""What a typed query asks for. No character in it is syntax, except that quotes mark a citation."""

import math
import re
from dataclasses import dataclass

from dokoro.server.memory.recall import dates, terms
from dokoro.server.memory.recall.index import View

MAX_CHARACTERS = 2000
_MAX_TERMS = 32
_MAX_COMPLETIONS = 8

STOP_TERMS = frozenset(
    terms.of(
        "a about after all also am an and any are as at be because been before being between both but by can"
        " could did do does doing during each for from had has have he her here hers him his how i if in into"
        " is it its me my no nor not of off on or our out over she should so some such than that the their"
        " them then there these they this those through to too under up us very was we were what when where"
        " which while who whom whose why will with would you your"
    )
)
_CITATION = re.compile(r'["“「]([^"“”「」]+)["”」]')
_HISTORY = re.compile(
    r"\b(?:histor(?:y|ical(?:ly)?)|originally|back (?:then|in|when)|used to|at the time|earliest|oldest|ago"
    r"|first time|in the past|previously|last (?:month|year)|in (?:19|20)\d\d)\b"
    r"|以前|当时|最初|曾经|历史|去年|昔",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    #: Each term that some memory has, in the order typed, with its inverse document frequency.
    weights: dict[str, float]
    #: The weight of all that was asked for, the terms that no memory has included.
    asked: float
    #: The quoted passages, in the form of `flat`.
    citations: tuple[str, ...]
    dates: tuple[dates.Date, ...]
    #: The average length of a memory's terms.
    usual_size: float

    @property
    def asks_for_history(self) -> bool:
        return bool(self.dates or self.citations or _HISTORY.search(self.text))


def flat(text: str) -> str:
    return " ".join(text.casefold().split())


def parse(view: View, text: str) -> Query:
    text = text.strip()[:MAX_CHARACTERS]
    count, size = map(sum, zip(*(one.totals() for one in view.catalogs), strict=True))

    def weight(term: str) -> tuple[int, float]:
        having = sum(one.frequency(term) for one in view.catalogs)
        return having, math.log(1 + (max(count - having, 0) + 0.5) / (having + 0.5))

    typed = list(dict.fromkeys(terms.of(text)))
    weights: dict[str, float] = {}
    asked = 0.0
    for term in [term for term in typed if term not in STOP_TERMS] or typed:
        having, own = weight(term)
        if having:
            weights[term] = own
        elif longer := _completions(view, term):
            weights |= {one: weight(one)[1] / 2 for one in longer if one not in weights}
            own = max(weights[one] for one in longer)
        asked += own
    rarest = set(sorted(weights, key=weights.__getitem__, reverse=True)[:_MAX_TERMS])
    return Query(
        text,
        {term: value for term, value in weights.items() if term in rarest},
        asked,
        tuple(filter(None, map(flat, _CITATION.findall(text)))),
        tuple(dates.named(text)),
        size / count if count else 1,
    )


def _completions(view: View, term: str) -> list[str]:
    """A word that no memory has may be the start of one: `auth`, or one character of a Chinese word."""
    if term.isascii() and (len(term) < 3 or not term.isalpha()):
        return []
    return [longer for one in view.catalogs for longer in one.starting(term, _MAX_COMPLETIONS)]
