"""Dates that a text names, in the usual spellings."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(rf"{name[:3]}(?:{name[3:]}|\.)?" for name in _MONTHS) + r"|sept\.?"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"((?:19|20)\d\d)"
_NUMERIC = re.compile(rf"(?<!\d){_YEAR}(?:[-/._年](\d\d?)[-/._月](\d\d?)|(\d\d)(\d\d))(?!\d)")
_WORDED = re.compile(
    rf"\b(?:{_DAY}(?: of)? )?({_MONTH})(?![a-z])(?: {_DAY}\b)?(?:,? ?{_YEAR}\b)?", re.IGNORECASE
)
_HAS_DIGIT = re.compile(r"\d")


class Date(NamedTuple):
    """A day, or with `day` 0 a month. A `year` of 0 is any year."""

    year: int
    month: int
    day: int


def named(text: str) -> Iterator[Date]:
    """A month's name counts only beside a number: `may` and `march` are words too."""
    if not _HAS_DIGIT.search(text):
        return
    found = [
        Date(int(year), int(month or packed_month), int(day or packed_day))
        for year, month, day, packed_month, packed_day in _NUMERIC.findall(text)
    ]
    for before, name, after, year in _WORDED.findall(text):
        if before or after or year:
            month = next(n for n, full in enumerate(_MONTHS, 1) if full.startswith(name[:3].casefold()))
            found.append(Date(int(year or 0), month, int(before or after or 0)))
    for date in found:
        with suppress(ValueError):
            datetime(date.year or 2000, date.month, date.day or 1, tzinfo=UTC)
            yield date


def first_day(text: str) -> float | None:
    """Midnight UTC of the first whole date in the text."""
    return next((datetime(*date, tzinfo=UTC).timestamp() for date in named(text) if all(date)), None)
