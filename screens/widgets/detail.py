"""The detail of the row under the cursor."""

from collections import Counter
from collections.abc import Hashable, Sequence

from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from dokoro.screens.ink import Span
from dokoro.screens.painting import Painted
from dokoro.screens.widgets.pane import Pane


class Detail(Pane):
    class Outdated(Message):
        """Its width or the spelling of a time has changed."""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.lines: Sequence[Painted] = ()
        self._subject: Hashable = None
        self._width = 0

    @property
    def room(self) -> int:
        """The width for text, less a margin and the scrollbar."""
        return max(self.content_size.width - 2, 10)

    def show(
        self, subject: Hashable, lines: Sequence[Painted], width: int, *, from_end: bool = False
    ) -> None:
        same = subject == self._subject and width == self._width
        before = self.lines
        at_end = from_end and (not same or self.max_scroll_y <= self.scroll_offset.y)
        self.lines, self._subject, self._width = lines, subject, width
        if not same or len(before) != len(lines):
            self.virtual_size = Size(0, len(lines))
            if at_end or not same:
                self.scroll_to(y=len(lines) if at_end else 0, animate=False, force=True, immediate=True)
            self.refresh()
        else:
            for number, (old, new) in enumerate(zip(before, lines, strict=True)):
                if old.strip != new.strip:
                    self.refresh_line(number)
        if same:
            fresh = Counter(line.source for line in lines) - Counter(line.source for line in before)
            self.flash((subject, source) for source in fresh if source)

    def move(self, lines: int) -> None:
        self.scroll_relative(y=lines, animate=False, immediate=True)

    def tick(self, now: float) -> None:
        top = int(self.scroll_offset.y)
        timed = (tick for line in self.lines[top : top + self.size.height] for tick in line.ticks)
        if any(tick.spell(now) != tick.spell(self.now) for tick in timed):
            self.post_message(self.Outdated())
        super().tick(now)

    def render_line(self, y: int) -> Strip:
        number = y + int(self.scroll_offset.y)
        line = self.lines[number] if number < len(self.lines) else None
        lit = line is not None and self.is_flashing((self._subject, line.source))
        pen = self.pen("flash" if lit else "ground")
        strip = Strip.join([pen.fit(Span("•" * lit, "warn"), 1), line and line.strip])
        strip = strip.crop_extend(0, self.scrollable_content_region.width, pen.palette.style(""))
        return pen.lit(strip) if lit else strip

    def on_resize(self) -> None:
        if self.room != self._width:
            self.post_message(self.Outdated())
