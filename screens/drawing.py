"""Drawing one line. All text passes `printable` here, so none of it can steer the terminal."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.segment import Segment
from textual.strip import Strip

from dokoro.screens import ink
from dokoro.screens.categories.base import Column
from dokoro.screens.ink import Line, Span, Tick
from dokoro.screens.theme import Palette
from dokoro.server.memory.text import printable

GUTTER = 2

_GAP = 2
_LONGEST = 600  # characters of a cell that any terminal could show
_LEAST_SHARE = 16
_BLANKS = str.maketrans("\n\t\u2028\u2029", "    ")


class Pen(NamedTuple):
    palette: Palette
    now: float
    ground: str = "ground"

    def line(self, line: Line) -> Strip:
        return Strip(
            Segment(
                printable(span.text[:_LONGEST]).translate(_BLANKS), self.palette.style(span.tone, self.ground)
            )
            for span in ink.spans(line, self.now)
        )

    def fit(self, line: Line, width: int, *, right: bool = False) -> Strip:
        """The line, exactly `width` cells wide."""
        strip = self.line(line)
        if strip.cell_length > width:
            return Strip.join([strip.crop(0, width - 1), self.line(ink.muted("…"))]).crop(0, width)
        room = self.line(" " * (width - strip.cell_length))
        return Strip.join([room, strip] if right else [strip, room])

    def lit(self, strip: Strip) -> Strip:
        """The strip on this pen's ground."""
        return Strip(
            Segment.apply_style(strip, post_style=self.palette.style("", self.ground).background_style)
        )

    def spread(self, left: Line, right: Line, width: int) -> Strip:
        """Two lines at the two ends. The left one gives way."""
        end = self.line(right)
        return Strip.join([self.fit(left, max(width - end.cell_length, 0)), end]).crop(0, width)

    def row(
        self, mark: Span, cells: Sequence[Line], columns: Sequence[Column], widths: Sequence[int]
    ) -> Strip:
        strips = [self.fit(mark, GUTTER)]
        for cell, column, width in zip(cells, columns, widths, strict=True):
            if width:
                strips += (self.fit(cell, width, right=column.right), self.line(" " * _GAP))
        return Strip.join(strips)

    def widths(self, columns: Sequence[Column], rows: Sequence[Sequence[Line]], room: int) -> list[int]:
        """Each column's width, 0 for one that is empty or must give way."""
        needed = [
            max((self.line(row[i]).cell_length for row in rows), default=0) for i in range(len(columns))
        ]
        fixed = [min(need, column.width) for need, column in zip(needed, columns, strict=True)]
        shown = [i for i, need in enumerate(needed) if need]
        while True:
            sharing = sorted((i for i in shown if not columns[i].width), key=needed.__getitem__)
            left = room - GUTTER + 1 - sum(fixed[i] + _GAP for i in shown)
            spare = max(shown, key=lambda i: columns[i].spare, default=None)
            enough = left >= sum(min(needed[i], _LEAST_SHARE) for i in sharing)
            if enough or spare is None or not columns[spare].spare:
                break
            shown.remove(spare)
        for done, i in enumerate(sharing):
            rest = len(sharing) - done
            fixed[i] = max(left if rest == 1 else min(needed[i], left // rest), 1)
            left -= fixed[i]
        return [width * (i in shown) for i, width in enumerate(fixed)]


def ticks(lines: Iterable[Line]) -> list[Tick]:
    return [part for line in lines for part in ink.parts(line) if isinstance(part, Tick)]
