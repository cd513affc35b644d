"""Maps of square tiles. One too large for the canvas scrolls, and follows a state."""

from mbrl_tui.draw.palette import mix
from mbrl_tui.draw.worlds import maps, tiles
from mbrl_tui.draw.worlds.stage import Spot, Stage

MOST_TILES = 1000  # beyond this a whole map is too fine to read, and slow to paint
SCROLLING = ((12, 5), (9, 4), (7, 3), (6, 2), (6, 1), (3, 1))  # columns and rows a tile


def draw(stage: Stage) -> None:
    gutter = len(f"r{len(stage.layout.cells) - 1}")
    pitch, step, framed = _choose(stage, gutter)
    room = (stage.height - 2 * framed) // step, (stage.width - 1 - gutter * framed) // pitch
    down, across, spots = maps.view(stage, *room)
    spare = stage.height - len(down) * step
    x = (stage.width - len(across) * pitch - 1 + gutter * framed) // 2 + 1
    y = max(spare - (spare > 0) + framed, 0) // 2
    if framed:
        maps.label_columns(stage, across, x, y - 1, pitch)
    body = step - (step > 2)
    for row, line in zip(down, spots, strict=True):
        if framed:
            maps.label_row(stage, row, x - 1, y + (body - 1) // 2)
        shown = line if step > 2 else _chequered(stage, line, row + across.start)
        tiles.draw_tiles(stage, shown, x, y, pitch - 1, tiles.face(stage, body), gap=1)
        if step > 2:
            _draw_hem(stage, line, x, y + body, pitch)
        for n, spot in enumerate(line):
            if spot:
                stage.select(spot.state, x + n * pitch, y, pitch - 1, step)
        y += step
    if spare > 0:
        maps.draw_caption(stage, spots, stage.height - 1)


def _choose(stage: Stage, gutter: int) -> tuple[int, int, bool]:
    """Columns and rows a tile, and whether there is room for axes and a caption."""
    rows, columns = stage.layout.cells.shape
    if rows * columns <= MOST_TILES:
        for framed, least in ((True, 5), (False, 2)):
            pitch = (stage.width - 1 - gutter * framed) // columns
            step = min((stage.height - 2 * framed) // rows, max(pitch // 2, 1), 9)
            if pitch >= least and step >= 1:
                return min(pitch, max(2 * step + 2, 7 + 4 * bool(stage.scene.truth))), step, framed
    for pitch, step in SCROLLING:
        if stage.width >= 7 * pitch + 4 and stage.height >= 8 * step:
            return pitch, step, True
    return *SCROLLING[-1], False


def _chequered(stage: Stage, line: list[Spot | None], parity: int) -> list[Spot | None]:
    """Dim every other tile, where there is no room for a gap between the rows."""
    background, dimmed = stage.palette.background, list(line)
    for n in range(parity % 2, len(line), 2):
        if (spot := line[n]) and not spot.badges:
            dimmed[n] = spot._replace(fill=mix(spot.fill, background, 0.12))
    return dimmed


def _draw_hem(stage: Stage, line: list[Spot | None], x: int, y: int, pitch: int) -> None:
    """A tile's last row, with the gap below it cut out."""
    palette = stage.palette
    glyphs, inks, papers = "", [], []
    for spot in line:
        glyphs += ("▃" if spot else "▒") * (pitch - 1) + " "
        inks += [palette.background if spot else palette.line] * pitch
        papers += [spot.fill if spot else palette.background] * (pitch - 1) + [palette.background]
    stage.canvas.paint(x, y, glyphs, inks, papers)
