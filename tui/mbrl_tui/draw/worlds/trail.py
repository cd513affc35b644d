"""The trail as a mountain, with a ledge for each position, shaded by its value."""

import numpy as np

from mbrl_engine.arrays import Floats
from mbrl_engine.worlds.trail import BACK, CLIMB
from mbrl_tui.draw.canvas import Target
from mbrl_tui.draw.palette import mix, text_on
from mbrl_tui.draw.worlds.line import Entry, Slots, arrange, draw_table, tried
from mbrl_tui.draw.worlds.stage import AGENT, EIGHTHS, TRUE, Stage, fitted

HIKER = (f" {AGENT} ", "▐█╲", "╱ ╲")
FAR_RANGE = (0.0, 0.45, 0.3, 0.72, 0.5, 0.9, 0.62, 0.75, 0.4, 0.55, 0.3)  # heights, left to right


def draw(stage: Stage) -> None:
    gutter = 13 if stage.width >= 70 else 6 if stage.width >= 36 else 0
    least = 3 if stage.width < 36 else 5 if stage.scene.world.n_states <= 8 else 6
    slots = arrange(stage, gutter, max(least, stage.width // 24), stage.width)
    entries = _entries(stage)
    base = stage.height - len(entries) - 1
    tall = base >= 9
    ledges = _ledges(len(slots.spots), base - (len(HIKER) if tall else 1))
    if tall and not stage.palette.line_art:
        _draw_far_range(stage, base)
    _draw_mountain(stage, slots, base, _profile(stage, slots, ledges))
    _draw_positions(stage, slots, base)
    _draw_figures(stage, slots, base, ledges, tall)
    draw_table(stage, slots, base + 1, entries)


def _entries(stage: Stage) -> list[Entry]:
    """The table's rows: as many as leave the mountain half the height."""
    palette, shown = stage.palette, stage.scene.truth is not None
    value = Entry(
        ("value U", "U"), lambda spot, n: fitted(spot.value, min(n, 6)), palette.text, True
    )
    prefers = Entry(
        ("prefers", "pick"), lambda spot, n: stage.wording(spot.action, n) or "tie", palette.accent
    )
    entries = [value, prefers, tried(stage, CLIMB, "climbs tried", "climbs")]
    if stage.height >= 16 + 4 * shown:
        entries.append(tried(stage, BACK, "backs tried", "backs"))
    if shown and stage.height >= 12:
        entries += [
            Entry(
                (f"true U{TRUE}", "U*"), lambda s, n: fitted(s.true_value, min(n, 6)), palette.truth
            ),
            Entry(
                ("best action", "best"), lambda s, n: stage.wording(s.true_action, n), palette.truth
            ),
        ]
    elif shown and stage.height >= 6:
        entries.append(
            Entry(
                (f"U{TRUE}",),
                lambda s, n: fitted(s.true_value, min(n - 1, 6)) + stage.arrow(s.true_action),
                palette.truth,
            )
        )
    return entries


def _ledges(count: int, rows: int) -> Floats:
    """Each position's height above the base: in whole rows, to stand on, if there are enough."""
    heights = rows * np.linspace(0, 1, count) ** (1.25 if rows > 2 * count else 1)
    return heights.round() if rows >= count - 1 else heights


def _profile(stage: Stage, slots: Slots, ledges: Floats) -> Floats:
    """The height in each column: flat at a ledge, rising between, and falling past the summit."""
    flat = max(slots.width // 7, 0.5)
    columns = [slots.middle(n) + side for n in range(len(ledges)) for side in (-flat, flat)]
    summit = slots.spots[-1].state == stage.scene.world.n_states - 1
    beyond = ledges[-1] * (0.72 if summit else 1)
    return np.interp(np.arange(stage.width), [*columns, stage.width], [*ledges.repeat(2), beyond])


def _draw_far_range(stage: Stage, base: int) -> None:
    peaks = np.linspace(0, stage.width, len(FAR_RANGE))
    heights = np.interp(np.arange(stage.width), peaks, FAR_RANGE) * (base - 2)
    haze = mix(stage.palette.background, stage.palette.line, 0.2)
    _draw_land(stage, base, heights, [haze] * stage.width)


def _draw_mountain(stage: Stage, slots: Slots, base: int, heights: Floats) -> None:
    slot = ((np.arange(stage.width) - slots.x) // slots.width).clip(0, len(slots.spots) - 1)
    colours = [slots.spots[n].shade for n in slot.tolist()]
    _draw_land(stage, base, heights, colours)
    stage.canvas.paint(0, base, " " * stage.width, colours, colours)


def _draw_land(stage: Stage, base: int, heights: Floats, colours: list[str]) -> None:
    """Fill each column upward from row `base`, to an eighth of a row."""
    eighths = np.rint(heights * 8).astype(int)
    for y in range(base):
        levels = (eighths - 8 * (base - 1 - y)).clip(0, 8)
        edges = np.flatnonzero(np.diff(levels, prepend=0, append=0)).tolist()
        for start, stop in zip(edges, edges[1:], strict=False):  # noqa: RUF007
            if level := int(levels[start]):
                run = colours[start:stop]
                glyphs = EIGHTHS[level % 8] * len(run)
                stage.canvas.paint(start, y, glyphs, run, run if level == 8 else ())


def _draw_positions(stage: Stage, slots: Slots, base: int) -> None:
    """Each position's number and badges, along the foot of the mountain."""
    if slots.x - slots.left >= 8:
        stage.canvas.text(slots.left, base, "position", text_on(slots.spots[0].shade))
    for n, spot in enumerate(slots.spots):
        badges = spot.badges if slots.width > 3 else spot.badges.replace(AGENT, "")
        label = badges + stage.name(spot.state)
        if spot.state == stage.scene.selected:
            label = f"[{label}]" if len(label) + 2 <= slots.width else f"[{label}"
        elif len(label) + 2 <= slots.width:
            label = f" {label} "
        x = slots.middle(n) - len(label) // 2
        stage.canvas.text(x, base, label, spot.ink, spot.fill, bold=True)
        left = slots.x + n * slots.width
        stage.canvas.targets.append(Target(left, 0, slots.width, stage.height, spot.state))


def _draw_figures(stage: Stage, slots: Slots, base: int, ledges: Floats, tall: bool) -> None:
    """The hiker, and the reward at each end."""
    canvas, palette = stage.canvas, stage.palette
    for n, spot in enumerate(slots.spots):
        x, y = slots.middle(n), base - 1 - int(np.ceil(ledges[n] - 0.3))
        here = spot.state == stage.scene.agent
        if mark := stage.layout.marks.get(spot.state):
            sign = f"⚑ {mark}" if spot.state else f"⌂ {mark}"
            left = x - len(sign) - 1 - tall if here or not spot.state else x - 1
            if left < 0:
                left, sign = x - 1, mark
            canvas.text(
                max(left, 0), y - (left == x - 1 and not spot.state), sign, palette.good, bold=True
            )
        if here and tall:
            for up, line in enumerate(reversed(HIKER)):
                canvas.text(x - 1, y - up, line, palette.agent, bold=True)
        elif here:
            canvas.text(x, y, AGENT, text_on(palette.agent), palette.agent, bold=True)
