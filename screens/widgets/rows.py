"""A list of one category's rows, with a cursor that stays on its record."""

from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from dokoro.screens import ink, prose
from dokoro.screens.drawing import GUTTER, ticks
from dokoro.screens.ink import Span
from dokoro.screens.paging import ORDERS, PAGE, SCAN, Ask, Page, Row
from dokoro.screens.widgets.pane import Pane
from dokoro.server.memory.text import printable


class RowList(Pane):
    class Moved(Message):
        """The cursor went to another row."""

    class Opened(Message):
        """A row was double-clicked."""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        #: What to show, if this list is part of the view.
        self.ask: Ask | None = None
        self.key: str | None = None
        self.page = Page()
        self.headed = True
        self._answered: Ask | None = None
        self._index = 0
        #: The rest of a move that went past the rows at hand.
        self._beyond = 0
        self._widths: list[int] = []

    @property
    def current(self) -> Row | None:
        return self.page.rows[self._index] if self.page.rows else None

    @property
    def wants_more(self) -> bool:
        return self.ask != self._answered

    def point(self, ask: Ask | None, key: str | None) -> None:
        """Turn to another category. No row of the old one stays for a key to act on."""
        self.ask, self.key, self.page, self._answered, self._index = ask, key, Page(), None, 0
        self._beyond = 0
        self.display = ask is not None
        self.caption(ask.category.label if ask else "")
        self.refresh()

    def start_over(self) -> None:
        """The next rows are other ones, not changed ones."""
        self._answered = self.key = None

    def show(self, ask: Ask, page: Page) -> None:
        before = {row.key: row.cells for row in self.page.rows}
        if ask == self._answered:
            self.flash(row.key for row in page.rows if before.get(row.key) != row.cells)
        drawn = [(row.key, row.cells) for row in page.rows]
        changed = drawn != list(before.items()) or page.message != self.page.message
        self.page, self._answered = page, ask
        self._caption(ask)
        index = next((i for i, row in enumerate(page.rows) if row.key == self.key), None)
        if changed or index != self._index:
            self._widths = []
            self.virtual_size = Size(0, max(len(page.rows), 1) + self.headed)
            self._place(((self._index if self.key else 0) if index is None else index) + self._beyond)
        self._beyond = 0

    def move(self, lines: int) -> None:
        wanted, reach = self._index + lines, min(self.page.length, SCAN)
        self._place(wanted)
        if self.ask and len(self.page.rows) < min(wanted + PAGE // 2, reach):
            self.ask = self.ask._replace(limit=min(wanted + 2 * PAGE, SCAN))
            self._beyond = wanted - self._index
        self.post_message(self.Moved())

    def tick(self, now: float) -> None:
        top = int(self.scroll_offset.y)
        for index, row in enumerate(self.page.rows[top : top + self.size.height], top):
            if any(tick.spell(now) != tick.spell(self.now) for tick in ticks(row.cells)):
                self._widths = []
                self.refresh_line(index + self.headed)
        super().tick(now)

    def render_line(self, y: int) -> Strip:
        pen, width = self.pen(), self.scrollable_content_region.width
        if not self.ask or not self.page.rows:
            return self._message_line(y, width)
        columns = self.ask.category.columns
        titles = [ink.muted(column.title) for column in columns]
        if not self._widths:
            start = max(int(self.scroll_offset.y) - PAGE // 2, 0)
            sample = [row.cells for row in self.page.rows[start : start + PAGE + self.size.height]]
            self._widths = pen.widths(columns, sample + [tuple(titles)] * self.headed, width)
        index = y - self.headed + int(self.scroll_offset.y)
        if self.headed and y == 0:
            strip = pen.row(Span(""), titles, columns, self._widths)
        elif index < len(self.page.rows):
            row, here = self.page.rows[index], index == self._index and (self.has_focus or self.headed)
            lit = self.is_flashing(row.key)
            mark = Span("▸", "accent" if self.has_focus else "muted") if here else Span("•" * lit, "warn")
            pen = self.pen(
                "flash" if lit else "ground" if not here else "cursor" if self.has_focus else "rest"
            )
            strip = pen.row(mark, row.cells, columns, self._widths)
        else:
            strip = Strip([])
        return strip.crop_extend(0, width, pen.palette.style("", pen.ground))

    def on_resize(self) -> None:
        self._widths = []
        self._place(self._index)
        if self.ask:
            self._caption(self.ask)

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and at.y >= self.headed:
            index = at.y - self.headed + int(self.scroll_offset.y)
            if index < len(self.page.rows):
                self.move(index - self._index)
                if event.chain == 2:
                    self.post_message(self.Opened())

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.prevent_default()
        self.move(3)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.prevent_default()
        self.move(-3)

    def _place(self, index: int) -> None:
        if self.ask and self.page.rows:
            self._index = max(0, min(index, len(self.page.rows) - 1))
            follows = self.ask.category.is_feed and self._index == 0
            self.key = None if follows else self.page.rows[self._index].key
            region = Region(0, self._index, 1, 1 + self.headed)
            self.scroll_to_region(region, animate=False, force=True, immediate=True, x_axis=False)
        self.refresh()

    def _caption(self, ask: Ask) -> None:
        page = self.page
        sifted = ask.filter and not ask.category.searches
        notes = [f"/{ask.filter}"] if ask.filter else []
        if ask.order:
            notes.append(ORDERS[ask.order])
        if (sifted or ask.order) and page.total > SCAN:
            notes.append(f"within the first {SCAN:,}")
        count = f"{page.length:,} of {page.total:,}" if sifted else f"{page.length:,}" if page.length else ""
        self.caption(" · ".join(filter(None, [ask.category.label, count, *notes])), " ".join(page.remarks))

    def _message_line(self, y: int, width: int) -> Strip:
        pen = self.pen()
        lines = Text(printable(self.page.message)).wrap(
            prose.console(pen.palette), max(width - 2 * GUTTER, 2)
        )
        y -= self.size.height > len(lines) + 1
        tone = "bad" if self.page.damaged else "good" if self.page.message.startswith("✓") else "muted"
        return pen.fit((" " * GUTTER, Span(lines[y].plain if 0 <= y < len(lines) else "", tone)), width)
