"""What every widget draws with, and what lists and details share: a frame, scrolling and flashes."""

from collections.abc import Hashable, Iterable
from functools import partial

from textual.content import Content
from textual.scroll_view import ScrollView
from textual.widget import Widget

from dokoro.screens.drawing import Pen
from dokoro.screens.theme import Palette
from dokoro.server.memory.text import one_line

_FLASH_SECONDS = 1.2


class Drawn(Widget):
    ALLOW_SELECT = False

    #: The moment that times are spelled for.
    now = 0.0

    def pen(self, ground: str = "ground") -> Pen:
        return Pen(Palette(self.app.current_theme.dark), self.now, ground)

    def tick(self, now: float) -> None:
        self.now = now

    def move(self, lines: int) -> None:
        """Go down, or up, if there is anywhere to go."""


class Pane(Drawn, ScrollView, can_focus=True):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._flashes: dict[Hashable, object] = {}
        self._captions = ("", "")

    def caption(self, title: str, note: str = "") -> None:
        # Textual pads a title only between corners. A small screen's frames have none, and no foot.
        framed = bool(self.styles.border_left[0])
        captions = (one_line(title), one_line(note)) if framed else (f" {one_line(f'{title} {note}')} ", "")
        if captions != self._captions:
            self._captions = captions
            self.border_title, self.border_subtitle = map(Content, captions)

    def flash(self, keys: Iterable[Hashable]) -> None:
        if fresh := dict.fromkeys(keys, token := object()):
            self._flashes |= fresh
            self.set_timer(_FLASH_SECONDS, partial(self._fade, token))

    def is_flashing(self, key: Hashable) -> bool:
        return key in self._flashes

    def _fade(self, token: object) -> None:
        self._flashes = {key: lit for key, lit in self._flashes.items() if lit is not token}
        self.refresh()
