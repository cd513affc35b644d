"""421: the dice on the table, and the learned policy as a chart of hands beside the best one."""

from itertools import compress

from mbrl_engine.world import World
from mbrl_engine.worlds.dice import HANDS, KEEPS, STATES, score
from mbrl_tui.draw.canvas import shorten
from mbrl_tui.draw.palette import BLACK, mix
from mbrl_tui.draw.worlds.stage import AGENT, TRUE, Phrase, Spot, Stage, window

ROWS, COLUMNS = 14, 8  # the chart: four columns of hands for each number of throws left
ENTRY = 13  # the width of one hand in the chart
IVORY = "#f4efe2"
PIPS = ("", "4", "26", "246", "0268", "02468", "023568")  # places on a 3 by 3 face


def draw(stage: Stage) -> None:
    stage.keys.append([("·", stage.palette.text), (" roll", stage.palette.faint)])
    if stage.height >= ROWS + 11 and stage.width >= 4 * ENTRY + 20:
        scale = 2 if stage.height >= ROWS + 24 else 1
        step = 2 if stage.height >= 2 * ROWS + 20 else 1
        table = 7 + 4 * scale
        y = max(stage.height - table - ROWS * step - 3, 0) // 2
        x = stage.width // 2 - (27 * scale + 24 + 34) // 2
        _draw_dice(stage, x, y, 9 * scale + 4, 4 * scale + 1, y + table)
        _draw_facts(stage, x + 27 * scale + 24, y + 2 * scale, 34, y + table)
        _draw_chart(stage, 0, y + table, stage.width, stage.height - y - table, step)
    else:
        die = 7 if stage.width >= 23 + 4 * ENTRY or 23 <= stage.width < 18 + ENTRY else 5
        panel = 3 * die + 2
        columns = min((stage.width - panel - 1) // ENTRY, 4)
        panel = max(panel, min(stage.width - columns * ENTRY - 1, 24))
        x = (stage.width - panel - (columns * ENTRY + 1 if columns > 0 else 0)) // 2
        y = max(stage.height - 14, 0) // 2
        below = _draw_dice(stage, x + (panel - 3 * die - 2) // 2, y, die, 3, stage.height - 2)
        _draw_facts(stage, x, below + (stage.height >= 14), panel, stage.height)
        if columns > 0:
            _draw_chart(stage, x + panel + 1, 0, columns * ENTRY, stage.height, 1)
    stage.scale = None


def neighbour(world: World, state: int, dx: int, dy: int) -> int:
    live = ROWS * COLUMNS
    moved = state + dy + ROWS * dx
    return moved if 0 <= moved < live else state if state < live else state - len(HANDS)


def _draw_dice(stage: Stage, x: int, y: int, width: int, height: int, limit: int) -> int:
    """The agent's dice, with which were kept and which just rolled. Returns the next free row."""
    canvas, palette, scene = stage.canvas, stage.palette, stage.scene
    horizon, hand = STATES[scene.agent]
    gap = max(width // 5, 1)
    left = f"{horizon} throw{'s' * (horizon != 1)} left"
    points = f"scores {score(hand)}" if width > 5 else str(score(hand))
    heading = [(f"{AGENT} {left}", palette.agent), (f"  {points}", palette.text)]
    if width == 5:
        heading = [(f"{AGENT} {horizon} left", palette.agent), (f"  {points} pts", palette.text)]
    elif width == 7:
        heading[1] = (f"  {score(hand)} pts", palette.text)
    stage.say(x - 1, y, 3 * width + 2 * gap + 2, heading)
    y += 1 + (height > 3)
    kept = []
    if scene.last_move and scene.last_move[3] == scene.agent:
        kept = list(compress(STATES[scene.last_move[0]][1], KEEPS[scene.last_move[1]]))
    labelled = y + height < limit
    for n, pips in enumerate(hand):
        was_kept = pips in kept
        if was_kept:
            kept.remove(pips)
        face = mix(IVORY, palette.accent, 0.35) if was_kept else IVORY
        _draw_die(stage, pips, x + n * (width + gap), y, width, height, face)
        if labelled:
            label = "kept" if was_kept else "rolled" if width > 5 else "new"
            colour = palette.accent if was_kept else palette.faint
            canvas.centre(x + n * (width + gap), y + height, width, label, colour)
    stage.canvas.targets += []
    return y + height + labelled


def _draw_die(stage: Stage, pips: int, x: int, y: int, width: int, height: int, face: str) -> None:
    canvas = stage.canvas
    if stage.palette.background > "#8":
        face = mix(face, BLACK, 0.14)
    canvas.fill(x, y, width, height, face)
    if height > 3 and stage.palette.line_art:
        canvas.text(x, y, f"╭{'─' * (width - 2)}╮", BLACK)
        canvas.text(x, y + height - 1, f"╰{'─' * (width - 2)}╯", BLACK)
    across, down = max(width // 4, 1) + (width == 7), max(height // 4, 1)
    for place in map(int, PIPS[pips]):
        column = x + (width - 1) // 2 + (place % 3 - 1) * across
        row = y + height // 2 + (place // 3 - 1) * down
        canvas.text(column, row, "██" if height > 5 else "●", BLACK)


def _draw_facts(stage: Stage, x: int, y: int, width: int, limit: int) -> None:
    """What the learner believes beside what is so, and how the last game ended."""
    scene, palette = stage.scene, stage.palette
    best = float(scene.world.start @ scene.best.values) if scene.best else None
    facts = [
        ("predicts", scene.predicted, palette.accent),
        ("truly worth", scene.worth, palette.truth),
        ("best play", best, palette.text),
    ]
    if scene.last_move and scene.world.terminal[scene.last_move[3]]:
        hand = STATES[scene.last_move[3]][1]
        facts.append((f"last game {_digits(hand)}", score(hand), palette.text))
    for row, (label, figure, colour) in zip(range(y, limit), facts, strict=False):
        text = "-" if figure is None else f"{figure:.0f}"
        room = min(width, 17)
        stage.canvas.text(x + (width - room) // 2, row, label, palette.faint)
        text = shorten(text, room - len(label))
        stage.canvas.text(x + (width + room) // 2 - len(text), row, text, colour, bold=True)


def _draw_chart(stage: Stage, x: int, y: int, width: int, height: int, step: int) -> None:
    canvas, palette = stage.canvas, stage.palette
    column, row = divmod(min(stage.follow, stage.follow % len(HANDS) + len(HANDS)), ROWS)
    count = max(n for n in (1, 2, 4, 8) if n * ENTRY <= width)
    across = range(column // count * count, column // count * count + count)
    down = window(ROWS, (height - 2) // step, row)
    spots = stage.survey([c * ROWS + r for c in across for r in down])
    pitch = min(width // count, ENTRY + 10)
    x += (width - pitch * count) // 2
    y += (height - 2 - len(down) * step) // 2
    for half in range(0, count, 4):
        horizon = STATES[across[half] * ROWS][0]
        span = min(count, 4) * pitch
        title = f" {horizon} throw{'s' * (horizon > 1)} left " if span > 16 else f" {horizon} left "
        canvas.text(x + half * pitch + 1, y, title.center(span - 1, "─"), palette.line)
        canvas.centre(x + half * pitch + 1, y, span - 1, title, palette.text, bold=True)
    for n, c in enumerate(across):
        left = x + n * pitch + (pitch - ENTRY) // 2
        canvas.text(left + 1, y + 1, "hand now", palette.faint)
        canvas.text(left + 10, y + 1, f"{TRUE:^3}", palette.truth)
        for line, r in enumerate(down):
            _draw_entry(stage, spots[c * ROWS + r], left, y + 2 + line * step)
    stage.keys.append([(TRUE, palette.truth), (" best", palette.faint)])
    stage.keys.append([("≠", palette.bad), (" worse", palette.faint)])
    if len(spots) < len(HANDS):
        stage.note = f"{len(spots)} of {len(HANDS)} hands"


def _draw_entry(stage: Stage, spot: Spot, x: int, y: int) -> None:
    """A hand, the dice that the learner would keep, and those that the best policy keeps."""
    canvas, palette, best = stage.canvas, stage.palette, stage.scene.best
    hand = STATES[spot.state][1]
    canvas.text(x + 2, y, _digits(hand), spot.ink, spot.fill, bold=True)
    canvas.text(x, y, spot.badges, spot.fill, bold=True)
    stage.select(spot.state, x + 2, y, 3)
    pieces: Phrase = [
        (_kept(hand, spot.action), palette.text if spot.action >= 0 else palette.faint)
    ]
    if best:
        wrong = spot.action >= 0 and _is_worse(stage, spot)
        colour = palette.faint if spot.action < 0 else palette.bad if wrong else palette.good
        pieces = [
            (_kept(hand, spot.action) + ("≠" if wrong else " "), colour),
            (_kept(hand, int(best.policy[spot.state])), palette.truth if wrong else palette.faint),
        ]
    x += 6
    for text, colour in pieces:
        x = canvas.text(x, y, text, colour)


def _is_worse(stage: Stage, spot: Spot) -> bool:
    """Whether the preferred action loses anything: many hands have several best actions."""
    world, best = stage.scene.world, stage.scene.best
    if best is None or spot.action == best.policy[spot.state]:
        return False
    rows = world.outcomes(spot.state, spot.action)
    later = world.probability[rows] @ best.values[world.next_state[rows]]
    worth = world.mean_reward[spot.state, spot.action] + world.gamma * later
    return bool(worth < best.values[spot.state] - 1e-6)


def _kept(hand: tuple[int, ...], action: int) -> str:
    if action < 0:
        return " ? "
    return "".join(str(die) if kept else "·" for die, kept in zip(hand, KEEPS[action], strict=True))


def _digits(hand: tuple[int, ...]) -> str:
    return "{}{}{}".format(*hand)
