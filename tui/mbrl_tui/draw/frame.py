"""Rectangles of a screen, and the borders that neighbours share."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from mbrl_tui.draw.canvas import Canvas

SMALLEST = 60, 18
_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_JOINTS = "     ╯╮┤ ╰╭├ ┴┬┼"  # by the ways that lines leave


class Area(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def holds(self, x: int, y: int) -> bool:
        return 0 <= x - self.x < self.width and 0 <= y - self.y < self.height


def draw_frame(canvas: Canvas, areas: Iterable[Area]) -> None:
    ink = canvas.palette.line
    corners: defaultdict[tuple[int, int], int] = defaultdict(int)
    for x, y, width, height in areas:
        for edge in (y - 1, y + height):
            canvas.fill(x, edge, width, 1, glyph="─", fg=ink)
        for edge in (x - 1, x + width):
            canvas.fill(edge, y, 1, height, glyph="│", fg=ink)
        for corner_x, across in ((x - 1, _RIGHT), (x + width, _LEFT)):
            for corner_y, upright in ((y - 1, _DOWN), (y + height, _UP)):
                corners[corner_x, corner_y] |= across | upright
    for (x, y), ways in corners.items():
        canvas.text(x, y, _JOINTS[ways], ink)
