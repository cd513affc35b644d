"""421: the dice on the table, what the learner expects of the game, and its chart of hands."""

from itertools import compress
from typing import NamedTuple

from mbrl_engine.worlds.dice import KEEPS, STATES, score
from mbrl_tui.draw.palette import BLACK
from mbrl_tui.draw.scene import Scene
from mbrl_tui.draw.worlds.hands import ENTRY, ROWS, digits, draw_chart
from mbrl_tui.draw.worlds.stage import AGENT, Stage, count

IVORY, KEPT = "#eadfc4", "#9fdcf0"  # the faces of dice
PIPS = ("", "4", "26", "246", "0268", "02468", "023568")  # places on a 3 by 3 face
FACT = 17  # the width of a label with its figure


class Die(NamedTuple):
    width: int
    height: int
    across: int  # from one pip to the next
    down: int
    pip: str

    @property
    def pitch(self) -> int:
        return self.width + self.width // 5

    @property
    def span(self) -> int:
        """The width of all three."""
        return 2 * self.pitch + self.width


TINY, SMALL = Die(5, 3, 1, 1, "●"), Die(7, 3, 2, 1, "●")
LARGE, HUGE = Die(11, 5, 3, 1, "●"), Die(18, 9, 5, 3, "██")


def draw(stage: Stage) -> None:
    if stage.height >= ROWS + 12 and stage.width >= 4 * ENTRY + 20:
        _draw_stacked(stage)
    else:
        _draw_side_by_side(stage)
    stage.scale = None


def _draw_stacked(stage: Stage) -> None:
    die = HUGE if stage.height >= ROWS + 20 and stage.width >= 110 else LARGE
    table = die.height + 4
    step = 2 if stage.height >= table + 2 * ROWS + 4 else 1
    margin = (stage.height - table - ROWS * step - 2) // 3
    facts = min(stage.width - die.span - 10, 48)
    x = (stage.width - die.span - 6 - facts) // 2
    _draw_dice(stage, die, x, margin, stage.height)
    _draw_facts(stage, x + die.span + 6, margin + die.height // 2, facts)
    top = margin + table
    draw_chart(stage, 0, top, stage.width, stage.height - top, step)


def _draw_side_by_side(stage: Stage) -> None:
    columns = max(n for n in (0, 1, 2, 4, 8) if not n or TINY.span + 1 + n * ENTRY <= stage.width)
    chart = columns * ENTRY + bool(columns)
    fits = [die for die in (TINY, SMALL, LARGE) if die.span <= stage.width - chart]
    die = fits[-1] if stage.height >= 13 else fits[:2][-1]
    panel = min(stage.width - chart, die.span + 4)
    x, y = (stage.width - panel - chart) // 2, max(stage.height - die.height - 8, 0) // 2
    below = _draw_dice(stage, die, x + (panel - die.span) // 2, y, stage.height - 2)
    _draw_facts(stage, x + (panel - FACT) // 2, below + (stage.height >= 14), FACT)
    if columns:
        draw_chart(stage, x + panel + 1, 0, columns * ENTRY, stage.height, 1)


def _draw_dice(stage: Stage, die: Die, x: int, y: int, limit: int) -> int:
    """The agent's dice, with which were kept and which just rolled. Returns the next free row."""
    palette = stage.palette
    horizon, hand = STATES[stage.scene.agent]
    roomy = die.height > 3
    left = f"{AGENT} {horizon}{(' throw' + 's' * (horizon != 1)) * roomy} left"
    points = f"   scores {score(hand)}" if roomy else f"  {score(hand)} pts"
    stage.say(x, y, die.span, [(left, palette.agent), (points, palette.text)])
    y += 1 + roomy
    kept, labelled = _kept(stage.scene), y + die.height < limit
    for n, pips in enumerate(hand):
        face, label, colour = IVORY, "rolled" if die.width > 5 else "new", palette.faint
        if pips in kept:
            kept.remove(pips)
            face, label, colour = KEPT, "kept", palette.accent
        _draw_die(stage, die, pips, x + n * die.pitch, y, face)
        if labelled:
            stage.canvas.centre(x + n * die.pitch, y + die.height, die.width, label, colour)
    return y + die.height + labelled


def _kept(scene: Scene) -> list[int]:
    """The dice that the last move left on the table; none at the start of a game."""
    if scene.last_move is None or scene.last_move[3] != scene.agent:
        return []
    return list(compress(STATES[scene.last_move[0]][1], KEEPS[scene.last_move[1]]))


def _draw_die(stage: Stage, die: Die, pips: int, x: int, y: int, face: str) -> None:
    canvas = stage.canvas
    canvas.fill(x, y, die.width, die.height, face)
    if stage.palette.line_art:
        for side in (x, x + die.width - 1):
            canvas.fill(side, y, 1, die.height, None, "│", BLACK)
    for place in map(int, PIPS[pips]):
        column = x + (die.width - 1) // 2 + (place % 3 - 1) * die.across
        canvas.text(column, y + die.height // 2 + (place // 3 - 1) * die.down, die.pip, BLACK)


def _draw_facts(stage: Stage, x: int, y: int, width: int) -> None:
    """What the learner believes beside what is so, and how the last game ended."""
    canvas, scene, palette = stage.canvas, stage.scene, stage.palette
    best = float(scene.world.start @ scene.best.values) if scene.best else None
    facts = [
        ("predicts", scene.predicted, palette.accent),
        ("truly worth", scene.worth, palette.truth),
        ("best play", best, palette.good),
    ]
    if scene.last_move and scene.world.terminal[scene.last_move[3]]:
        hand = STATES[scene.last_move[3]][1]
        facts.append((f"last game {digits(hand)}", score(hand), palette.text))
    for row, (label, figure, colour) in zip(range(y, stage.height), facts, strict=False):
        text = "-" if figure is None else count(figure, 5)
        canvas.text(x, row, label, palette.faint)
        canvas.text(x + FACT - len(text), row, text, colour, bold=True)
        if figure is not None and (room := width - FACT - 1) > 0:
            bar = "■" * round(room * min(max(0, figure / score((4, 2, 1))), 1))
            canvas.text(x + FACT + 1, row, "·" * room, palette.line)
            canvas.text(x + FACT + 1, row, bar, colour)
