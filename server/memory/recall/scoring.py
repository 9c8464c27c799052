"""How well a memory's words fit a query."""

from dataclasses import dataclass

from dokoro.server.memory.recall.catalog import Entry
from dokoro.server.memory.recall.query import Query

_K1, _B = 1.2, 0.75
_WINDOW = 300


@dataclass(frozen=True, slots=True)
class Match:
    whole: float
    passage: float
    #: The share of the query's weight that it has at all.
    coverage: float
    #: The sentence at which its best passage starts.
    sentence: int


def match(query: Query, entry: Entry) -> Match:
    found = {term: places for term in query.weights if (places := _places(entry.terms, f" {term} "))}
    damping = _K1 * (1 - _B + _B * len(entry.terms) / query.usual_size)
    whole = sum(query.weights[term] * len(at) / (len(at) + damping) for term, at in found.items())
    best, start = _best_window(query, sorted((place, term) for term, at in found.items() for place in at))
    coverage = sum(map(query.weights.__getitem__, found)) / query.asked if found else 0
    return Match(whole, best, coverage, entry.terms.count("\n", 0, start))


def _places(text: str, word: str) -> list[int]:
    places, place = [], text.find(word)
    while place >= 0:
        places.append(place)
        place = text.find(word, place + 1)
    return places


def _best_window(query: Query, places: list[tuple[int, str]]) -> tuple[float, int]:
    counts = dict.fromkeys(query.weights, 0)
    score, first, best, start = 0.0, 0, 0.0, 0
    for place, term in places:
        counts[term] += 1
        score += query.weights[term] * (counts[term] == 1)
        while place - places[first][0] > _WINDOW:
            left = places[first][1]
            counts[left] -= 1
            score -= query.weights[left] * (counts[left] == 0)
            first += 1
        if score > best + 1e-9:
            best, start = score, places[first][0]
    return best, start
