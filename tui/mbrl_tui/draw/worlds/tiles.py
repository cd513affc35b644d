"""The face of a tile: its value, its preferred action, its badges and the truth."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from mbrl_tui.draw.canvas import cells, shorten
from mbrl_tui.draw.palette import mix
from mbrl_tui.draw.worlds.stage import ARROWS, TRUE, Spot, Stage, fitted

Line = Callable[[Stage, Spot, int], str]  # one line of a face, for a width


def draw_tiles(
    stage: Stage,
    spots: Sequence[Spot | None],
    x: int,
    y: int,
    width: int,
    lines: Sequence[Line],
    gap: int = 0,
) -> None:
    """A row of tiles, None being a wall. Whole rows are painted at once, for large grids."""
    palette = stage.palette
    inks: list[str] = []
    papers: list[str] = []
    for spot in spots:
        inks += [spot.ink if spot else palette.line] * (width + gap)
        papers += [spot.fill if spot else palette.background] * width + [palette.background] * gap
    wall, space = "▒" * width + " " * gap, " " * gap
    for down, line in enumerate(lines):
        glyphs: list[str] = []
        for spot in spots:
            glyphs += _centred(line(stage, spot, width), width, space) if spot else wall
        fg, bg = inks, papers
        if line is truth:
            fg = [palette.line if ink == palette.line else palette.truth for ink in inks]
            bg = [mix(paper, palette.background, 0.8) for paper in papers]
        elif line is compared:
            fg, bg = _tinted(stage, glyphs, inks, papers, width + gap, width)
        stage.canvas.paint(x, y + down, glyphs, fg, bg, [line is not truth] * len(glyphs))


def _tinted(
    stage: Stage, glyphs: list[str], inks: list[str], papers: list[str], pitch: int, width: int
) -> tuple[list[str], list[str]]:
    """The colours of a row, with each tile in the truth's from its star on."""
    inks, papers, palette = list(inks), list(papers), stage.palette
    for star in (at for at, glyph in enumerate(glyphs) if glyph == TRUE):
        for at in range(star, star - star % pitch + width):
            inks[at], papers[at] = palette.truth, mix(papers[at], palette.background, 0.8)
    return inks, papers


def draw_node(stage: Stage, spot: Spot, x: int, y: int, width: int, height: int) -> None:
    """One tile by itself, with its name."""
    shown = stage.scene.truth is not None
    lines: list[Line] = [title, value, choice]
    if height < 3 + shown:
        lines = [title, brief]
    lines = padded(lines + [truth] * shown, height) if height > 1 else [whole]
    draw_tiles(stage, [spot], x, y, width, lines[:height])
    stage.select(spot.state, x, y, width, height)


def face(stage: Stage, height: int) -> list[Line]:
    """The lines of a map's tile."""
    if stage.scene.truth is None:
        return padded([value, sign], height) if height > 1 else [badged]
    if height < 3:
        return [badged, truth] if height == 2 else [compared]
    return padded([value, sign, truth], height)


def padded(lines: list[Line], height: int) -> list[Line]:
    spare = height - len(lines)
    return [blank] * ((spare + 1) // 2) + lines + [blank] * (spare // 2)


def blank(stage: Stage, spot: Spot, width: int) -> str:
    return ""


def value(stage: Stage, spot: Spot, width: int) -> str:
    return "end" if spot.terminal and width > 2 else fitted(spot.value, min(width, 5 + (width > 8)))


def title(stage: Stage, spot: Spot, width: int) -> str:
    return f"{spot.badges} {stage.name(spot.state)}".strip()


def choice(stage: Stage, spot: Spot, width: int) -> str:
    return stage.wording(spot.action, width)


def brief(stage: Stage, spot: Spot, width: int) -> str:
    return _with_action(stage, spot.value, spot.action, width)


def whole(stage: Stage, spot: Spot, width: int) -> str:
    text = f"{title(stage, spot, width)}   U {brief(stage, spot, 12)}"
    return f"{text}   {truth(stage, spot, 13)}" if stage.scene.truth else text


def sign(stage: Stage, spot: Spot, width: int) -> str:
    """Badges, and the tile's reward or else its arrow."""
    text = stage.mark(spot.state, width - len(spot.badges)) or stage.arrow(spot.action)
    if len(text) > width and not spot.badges:
        text = ARROWS.get(text, "")
    space = " " * bool(spot.badges and text and len(spot.badges + text) < width)
    line = spot.badges + space + text
    return line if len(line) <= width else spot.badges[:width]


def badged(stage: Stage, spot: Spot, width: int) -> str:
    """Everything in one line; the value gives way first."""
    room, mark = width - len(spot.badges) - 1, stage.mark(spot.state, 1)
    if room < 3 or spot.terminal or (mark and not spot.value):
        return sign(stage, spot, width)
    return (
        spot.badges + fitted(spot.value, min(room, 5)) + (mark or stage.arrow(spot.action) or " ")
    )


def compared(stage: Stage, spot: Spot, width: int) -> str:
    """Learned and true in one line: both values, or else the best arrow where it is better."""
    if width >= 10:
        return badged(stage, spot, width // 2) + truth(stage, spot, width - width // 2)
    if spot.terminal or width < 3 or spot.state in stage.layout.marks:
        return sign(stage, spot, width)
    if spot.action >= 0 and not stage.errs(spot):
        return badged(stage, spot, width)
    best = TRUE + stage.arrow(spot.true_action)
    return sign(stage, spot, width - len(best)).center(width - len(best)) + best


def truth(stage: Stage, spot: Spot, width: int) -> str:
    if spot.terminal:
        return ""
    return TRUE + _with_action(stage, spot.true_value, spot.true_action, width - 1)


def _with_action(stage: Stage, worth: float, action: int, width: int) -> str:
    label = stage.arrow(action)
    if action >= 0 and not label:
        name = stage.scene.world.actions[action]
        label = " " * (width > 5 or name[-1:].isdigit()) + (
            name if len(name) + 5 <= width else name[-1:]
        )
    return fitted(worth, max(min(width - len(label), 5), 1)) + label


@lru_cache(maxsize=4096)
def _centred(text: str, width: int, gap: str) -> tuple[str, ...]:
    glyphs = cells(shorten(text, width))
    spare = width - len(glyphs)
    return (*" " * (spare // 2), *glyphs, *" " * (spare - spare // 2), *gap)
