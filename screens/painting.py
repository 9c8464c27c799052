"""A detail's blocks as lines of a given width. This runs off the UI thread."""

from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from rich.segment import Segment
from rich.text import Text

from dokoro.screens import ink, prose
from dokoro.screens.drawing import Pen, ticks
from dokoro.screens.ink import Block, Para, Prose, Section, Span, Tick
from dokoro.screens.theme import Palette
from dokoro.server.memory.text import printable

_LONG = 5_000
_BETWEEN = Span(" │ ", "faint")


class Painted(NamedTuple):
    segments: list[Segment]
    #: Equal for a line that says the same as before, however its times are spelled now.
    source: Hashable
    ticks: list[Tick]


def paint(blocks: Iterable[Block], width: int, pen: Pen) -> Iterator[Painted]:
    for block in blocks:
        timed = ticks([block.line]) if isinstance(block, Para) else []
        for line in _lines(block, width, pen):
            yield Painted(line, block if timed else "".join(segment.text for segment in line).rstrip(), timed)


def _lines(block: Block, width: int, pen: Pen) -> Iterator[list[Segment]]:
    if isinstance(block, Para):
        yield from _wrapped(block, width, pen)
    elif isinstance(block, Prose):
        yield from prose.lines(block.markdown, width, pen.palette)
    elif isinstance(block, Section):
        title = Span(f"{block.title} ", "bold muted")
        yield from ([], pen.line((title, Span("─" * (width - pen.measure(title)), "faint"))))
    else:
        half = max((width - len(_BETWEEN.text)) // 2, 1)
        sides = ([line.segments for line in paint(side, half, pen)] for side in block)
        for left, right in zip_longest(*sides, fillvalue=pen.blank(0)):
            yield [*pen.strip(left, half), *pen.line(_BETWEEN), *right]


def _wrapped(para: Para, width: int, pen: Pen) -> Iterator[list[Segment]]:
    lead, indent = pen.line(para.lead), pen.measure(para.lead)
    spans = ink.spans(para.line, pen.now)
    if pen.measure(para.line) <= width - indent and all(span.text.isprintable() for span in spans):
        yield lead + pen.line(para.line)
        return
    wrap = _wrap_long if sum(len(span.text) for span in spans) > _LONG else _wrap
    for line in wrap(tuple(spans), max(width - indent, 2), pen.palette):
        yield lead + line
        lead = pen.blank(indent)


def _wrap(spans: tuple[Span, ...], width: int, palette: Palette) -> list[list[Segment]]:
    text = Text.assemble(*((printable(span.text), palette.style(span.tone)) for span in spans))
    console = prose.console(palette)
    return [list(line.render(console)) for line in text.wrap(console, width)]


# A countdown has its whole detail painted every second, and a megabyte takes about that long to wrap.
_wrap_long = lru_cache(maxsize=4)(_wrap)
