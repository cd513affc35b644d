"""Maps of hexagons: solid where there is room, outlined when small, bare bricks when tiny."""

import math
from functools import cache
from typing import NamedTuple

from mbrl_tui.draw.canvas import Target
from mbrl_tui.draw.worlds import maps, tiles
from mbrl_tui.draw.worlds.stage import ARROWS, EIGHTHS, Spot, Stage

ROUNDER = 0.2  # rows added to a tip, which thins the slanted gaps to match the upright ones


class Size(NamedTuple):
    pitch: int  # columns from one tile to the next, one of them a gap
    body: int  # rows at full width
    tip: int  # rows of each point; 0 for an outline, which shares one row between two tiles
    brick: bool = False  # no points at all

    @property
    def step(self) -> int:
        """Rows from one tile to the next."""
        return self.body + self.tip + (not self.brick)

    @property
    def top(self) -> int:
        return 0 if self.brick else max(self.tip, 1)

    def height(self, rows: int) -> int:
        return (rows - 1) * self.step + self.body + 2 * self.top


def _sizes(*sizes: tuple[int, int, int]) -> list[Size]:
    return [Size(*size) for size in sizes]


SOLID = _sizes((18, 5, 3), (16, 4, 2), (14, 4, 2), (12, 3, 2), (10, 3, 1), (8, 2, 1), (7, 2, 1))
SOLID += _sizes((6, 2, 1), (5, 2, 1), (6, 1, 1))
OUTLINED = _sizes((18, 7, 0), (12, 4, 0), (10, 3, 0), (8, 3, 0), (6, 2, 0))
_BRICKS = (6, 2), (5, 2), (4, 2), (3, 2), (3, 1), (2, 1)
SMALL = [Size(4, 1, 0), *(Size(pitch, body, 0, brick=True) for pitch, body in _BRICKS)]


def draw(stage: Stage) -> None:
    size, fits = _choose(stage)
    rows, columns = stage.layout.cells.shape
    if not fits:
        rows = (stage.height - size.height(1)) // size.step + 1
        columns = (stage.width - 1 - size.pitch // 2) // size.pitch
    down, across, spots = maps.view(stage, rows, columns)
    width = _width(stage, size) if fits else len(across) * size.pitch + size.pitch // 2 + 1
    spare = stage.height - size.height(len(down))
    gutter = len(f"r{down[-1]}")
    axes = spare >= 3 and stage.width - width >= gutter and not size.brick
    x = (stage.width - width + gutter * axes) // 2 + 1
    y = (spare - (spare > 0) + axes) // 2 + size.top
    if axes:
        shift = down.start % 2 * (size.pitch // 2)
        maps.label_columns(stage, across, x + shift, y - size.top - 1, size.pitch)
    placed = []
    for row, line in zip(down, spots, strict=True):
        left = x + row % 2 * (size.pitch // 2)
        if axes:
            maps.label_row(stage, row, left - 1, y + (size.body - 1) // 2)
        placed += [(spot, left + n * size.pitch, y) for n, spot in enumerate(line) if spot]
        y += size.step
    # Three passes, because neighbours share their edges and a mark must stay on top of them.
    for spot, left, top in [] if size.brick else placed:
        (_points if size.tip else _outline)(stage, size, spot, left, top)
    for spot, left, top in placed:
        _face(stage, size, spot, left, top)
    for spot, left, top in placed:
        stage.select(spot.state, left, top, size.pitch - 1, size.body)
    if spare > 0:
        maps.draw_caption(stage, spots, stage.height - 1)


def _choose(stage: Stage) -> tuple[Size, bool]:
    """The largest size at which the whole map fits, or else a size to scroll at."""
    large = OUTLINED if stage.palette.line_art else SOLID
    if stage.scene.truth:  # which takes a third line
        large = [size._replace(body=max(size.body, 3)) for size in large] + large
    rows = len(stage.layout.cells)
    if stage.layout.cells.size <= 400:
        for size in large + SMALL:
            if _width(stage, size) <= stage.width and size.height(rows) <= stage.height:
                return size, True
    for size in large + SMALL[:1]:
        if size.pitch * 11 <= stage.width and size.height(3) <= stage.height:
            return size, False
    return SMALL[-1], False


def _width(stage: Stage, size: Size) -> int:
    """The columns that the whole map takes, with both of its outer edges."""
    cells = stage.layout.cells
    overhang = size.pitch // 2 if (cells[1::2, -1] >= 0).any() else 0
    return int(cells.shape[1] * size.pitch + overhang + 1)


def _points(stage: Stage, size: Size, spot: Spot, x: int, y: int) -> None:
    canvas, background = stage.canvas, stage.palette.background
    for out, (indent, levels) in enumerate(_slope(size)):
        n = len(levels)
        # Blocks only grow upward, so the lower point is cut out of a filled cell.
        above = [EIGHTHS[level % 8] for level in levels]
        papers = [spot.fill if level == 8 else background for level in levels]
        canvas.paint(x + indent, y - 1 - out, above, [spot.fill] * n, papers)
        below = [EIGHTHS[8 - level] for level in levels]
        canvas.paint(x + indent, y + size.body + out, below, [background] * n, [spot.fill] * n)
        canvas.targets += [
            Target(x + indent, row, n, 1, spot.state) for row in (y - 1 - out, y + size.body + out)
        ]


@cache
def _slope(size: Size) -> list[tuple[int, list[int]]]:
    """Each row of a point, outward from the body: its indent, and each cell's eighths."""
    width = size.pitch - 1
    exact = [size.tip * (1 - abs(2 * n + 1 - width) / size.pitch) for n in range(width)]
    heights = [min(height + ROUNDER / size.tip, math.ceil(height)) for height in exact]
    rows = []
    for out in range(size.tip):
        levels = [min(round(8 * (height - out)), 8) for height in heights]
        inked = [level for level in levels if level > 0]
        rows.append(((width - len(inked)) // 2, inked))
    return rows


def _outline(stage: Stage, size: Size, spot: Spot, x: int, y: int) -> None:
    canvas, colour, width = stage.canvas, stage.palette.faint, size.pitch - 1
    rise = [4 * abs(2 * n + 1 - width) // size.pitch for n in range(width)]
    above, below = ("".join(glyphs[level] for level in rise) for glyphs in ("'-._", "_.-'"))
    if size.pitch == 4:
        # These outlines are half of the picture, so they step back behind the values and arrows.
        above, below, colour = "╱ ╲", "╲ ╱", stage.palette.line
    canvas.text(x, y - 1, above, colour)
    canvas.text(x, y + size.body, below, colour)
    for side in (x - 1, x + width):
        canvas.fill(side, y, 1, size.body, None, "│", colour)


def _face(stage: Stage, size: Size, spot: Spot, x: int, y: int) -> None:
    width = size.pitch - 1
    if size == SMALL[0]:
        _small_face(stage, spot, x, y)
    elif size.body >= 3 and width >= 9 and not stage.scene.truth:
        _large_face(stage, size, spot, x, y)
    else:
        lines = [tiles.value, tiles.sign] if size.brick else tiles.face(stage, size.body)
        tiles.draw_tiles(stage, [spot], x, y, width, lines[-size.body :])


def _small_face(stage: Stage, spot: Spot, x: int, y: int) -> None:
    """The value fills the body, so badges go in the upper point and the arrow in the lower."""
    canvas, palette = stage.canvas, stage.palette
    tiles.draw_tiles(stage, [spot], x, y, 3, [tiles.value])
    canvas.text(x + 1, y - 1, spot.badges, spot.fill, bold=True)
    if mark := stage.mark(spot.state, 3):
        colour = palette.bad if mark.startswith("-") else palette.good
        canvas.centre(x, y + 1, 3, mark, colour, bold=True)
        return
    canvas.text(x + 1, y + 1, stage.arrow(spot.action), bold=True)
    if spot.true_action != spot.action:
        canvas.text(x, y + 1, ARROWS.get(_direction(stage, spot.true_action), ""), palette.truth)


def _large_face(stage: Stage, size: Size, spot: Spot, x: int, y: int) -> None:
    """The arrow stands at the edge that it points to, so it reads from the back of a hall."""
    width = size.pitch - 1
    plain = spot._replace(action=-1)
    lines = tiles.padded([tiles.sign, tiles.value, tiles.blank], size.body)
    tiles.draw_tiles(stage, [plain], x, y, width, lines)
    arrow = stage.arrow(spot.action)
    if not arrow or spot.state in stage.layout.marks:
        return
    direction = _direction(stage, spot.action)
    down = {"N": 0, "S": size.body - 1}.get(direction[0], lines.index(tiles.value))
    inset = 1 if len(direction) == 1 else width // 5
    right = width - len(arrow) - inset if "E" in direction else inset
    stage.canvas.text(x + right, y + down, arrow, spot.ink, bold=True)


def _direction(stage: Stage, action: int) -> str:
    directions = stage.layout.directions
    return directions[action] if 0 <= action < len(directions) else ""
