"""A style as the codes that one terminal takes, kept readable however few its colours."""

from typing import NamedTuple

from rich.color import Color, ColorSystem
from rich.style import Style

_EFFECTS = {"bold": "1", "dim": "2", "italic": "3", "underline": "4", "reverse": "7"}


class Pen(NamedTuple):
    effects: str
    ink: str
    paper: str


PLAIN = Pen("", "39", "49")


class Pens(dict[Style | None, Pen]):
    """Works out a style's pen when it first meets it. With no `colours`, it sends none."""

    def __init__(self, colours: ColorSystem | None) -> None:
        super().__init__({None: PLAIN})
        self._colours = colours

    def __missing__(self, style: Style) -> Pen:
        effects = ";".join(code for name, code in _EFFECTS.items() if getattr(style, name))
        pen = PLAIN._replace(effects=effects)
        if self._colours:
            ink, paper = style.color or Color.default(), style.bgcolor or Color.default()
            ink, paper = _fitted(ink, paper, self._colours)
            pen = Pen(effects, *map(";".join, (ink.get_ansi_codes(), paper.get_ansi_codes(False))))
        self[style] = pen
        return pen


def _fitted(ink: Color, paper: Color, colours: ColorSystem) -> tuple[Color, Color]:
    return ink.downgrade(colours), paper.downgrade(colours)


def change(old: Pen, new: Pen) -> str:
    """The shortest sequence that swaps pens."""
    codes = []
    if old.effects != new.effects:
        if old.effects:
            codes, old = ["22" if old.effects == "1" else "22;23;24;27"], old._replace(effects="")
        codes += [new.effects] * bool(new.effects)
    codes += [new.ink] * (old.ink != new.ink) + [new.paper] * (old.paper != new.paper)
    return f"\x1b[{';'.join(codes)}m"
