"""Worlds whose states stand in a row: a slot for each, and a table underneath."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mbrl_tui.draw.canvas import shorten
from mbrl_tui.draw.worlds.stage import Spot, Stage, part, times, window


class Slots(NamedTuple):
    spots: list[Spot]
    left: int  # where the table's labels start
    x: int  # where the first slot starts
    width: int  # of one slot

    @property
    def right(self) -> int:
        return self.x + len(self.spots) * self.width

    def middle(self, n: int) -> int:
        return self.x + n * self.width + self.width // 2


class Entry(NamedTuple):
    """A row of the table."""

    labels: Sequence[str]  # from the longest to the shortest
    text: Callable[[Spot, int], str]  # for a state, in so many cells
    colour: str
    bold: bool = False


def arrange(stage: Stage, gutter: int, least: int, most: int) -> Slots:
    """Share the width after `gutter` among the states; scroll if each gets under `least`."""
    total = stage.scene.world.n_states
    room = stage.width - gutter
    shown = window(total, room // least, stage.follow)
    stage.note = part("", shown, total)
    width = min(room // len(shown), most)
    left = (room - width * len(shown)) // 2
    return Slots(list(stage.survey(shown).values()), left, left + gutter, width)


def tried(stage: Stage, action: int, *labels: str) -> Entry:
    tries = stage.scene.tries
    return Entry(labels, lambda spot, n: times(tries[spot.state, action], n), stage.palette.text)


def draw_table(stage: Stage, slots: Slots, y: int, entries: Sequence[Entry]) -> None:
    gutter = slots.x - slots.left
    room = slots.width - 1
    for row, entry in enumerate(entries, y):
        label = next((label for label in entry.labels if len(label) <= gutter), "")
        stage.canvas.text(slots.left, row, label, stage.palette.faint)
        for n, spot in enumerate(slots.spots):
            text = shorten(entry.text(spot, room), room)
            x = slots.middle(n) - (len(text) - slots.width % 2) // 2
            stage.canvas.text(x, row, text, entry.colour, bold=entry.bold)
