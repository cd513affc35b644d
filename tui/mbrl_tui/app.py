"""The Textual app: themes, and the main screen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rich.segment import Segment
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme

from mbrl_tui.draw.ascii import to_ascii
from mbrl_tui.draw.palette import DARK, LIGHT, Palette, mix
from mbrl_tui.screens.main import MainScreen
from mbrl_tui.session import Session


class Simulator(App[None], inherit_bindings=False):
    TITLE = "mbrl-tui"
    ENABLE_COMMAND_PALETTE = False  # the main screen opens its own, which takes no screenshots

    def __init__(
        self, session: Session, *, ascii: bool = False, light: bool = False, **options: Any
    ) -> None:
        self._ascii = [_Ascii()] if ascii else []
        super().__init__(**options)
        self.session = session
        self.jobs: int | None = None  # worker processes for comparisons; None for all cores
        self.animation_level = "none"
        self.register_theme(_theme("dark", DARK))
        self.register_theme(_theme("light", LIGHT))
        self.use_light(light)

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(self.session)
        return self.main

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def use_light(self, light: bool) -> None:
        self.theme = "mbrl-light" if light else "mbrl-dark"
        self.palette = replace(
            LIGHT if light else DARK, line_art=bool(self._ascii) or self.no_color
        )

    def when_link_is_free(self, then: Callable[[], None]) -> None:
        """Call `then` once the terminal can take another frame."""
        self.call_after_refresh(then)


class _Ascii(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style) for text, style, _ in segments]


def _theme(name: str, palette: Palette) -> Theme:
    return Theme(
        f"mbrl-{name}",
        primary=palette.accent,
        secondary=palette.faint,
        accent=palette.accent,
        warning=palette.agent,
        error=palette.bad,
        success=palette.good,
        foreground=palette.text,
        background=palette.background,
        surface=mix(palette.background, palette.line, 0.15),
        panel=mix(palette.background, palette.line, 0.55),
        dark=name == "dark",
        variables={
            "block-cursor-blurred-background": palette.accent,
            "block-cursor-blurred-foreground": palette.background,
            "block-cursor-blurred-text-style": "bold",
        },
    )
