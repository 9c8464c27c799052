"""A detail's blocks as lines of a given width. This runs off the UI thread."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from rich.text import Text
from textual.strip import Strip

from dokoro.screens import ink, prose
from dokoro.screens.drawing import Pen, ticks
from dokoro.screens.ink import Beside, Block, Para, Prose, Section, Span, Tick
from dokoro.server.memory.text import printable

_BETWEEN = Span(" │ ", "faint")


class Painted(NamedTuple):
    strip: Strip
    #: Equal for a line that says the same as before, however its times are spelled now.
    source: Hashable
    ticks: list[Tick]


def paint(blocks: Iterable[Block], width: int, pen: Pen) -> Iterator[Painted]:
    for block in blocks:
        if isinstance(block, Para):
            timed = ticks([block.line])
            for strip in _wrapped(block, width, pen):
                yield Painted(strip, block if timed else strip.text, timed)
        else:
            yield from (Painted(strip, strip.text, []) for strip in _strips(block, width, pen))


def _strips(block: Section | Prose | Beside, width: int, pen: Pen) -> Iterator[Strip]:
    if isinstance(block, Prose):
        yield from prose.lines(block.markdown, width, pen.palette)
    elif isinstance(block, Section):
        yield Strip([])
        yield pen.line((Span(f"{block.title} ", "bold muted"), Span("─" * width, "faint"))).crop(0, width)
    else:
        half = max((width - len(_BETWEEN.text)) // 2, 1)
        sides = ([line.strip for line in paint(side, half, pen)] for side in block)
        for left, right in zip_longest(*sides, fillvalue=Strip([])):
            yield Strip.join([left.crop_extend(0, half, pen.palette.style("")), pen.line(_BETWEEN), right])


def _wrapped(para: Para, width: int, pen: Pen) -> Iterator[Strip]:
    lead = pen.line(para.lead)
    spans = ink.spans(para.line, pen.now)
    text = Text.assemble(*((printable(span.text), pen.palette.style(span.tone)) for span in spans))
    console = prose.console(pen.palette)
    for line in text.wrap(console, max(width - lead.cell_length, 2)):
        yield Strip.join([lead, Strip(line.render(console))])
        lead = pen.line(" " * lead.cell_length)
