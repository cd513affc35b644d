"""A picture of each kind of world, at any size, and how the arrow keys move about in it."""

from collections.abc import Callable

from mbrl_engine.world import World
from mbrl_tui.draw.canvas import Canvas
from mbrl_tui.draw.scene import Scene
from mbrl_tui.draw.worlds import (
    bandit,
    chain,
    dice,
    hexagons,
    listing,
    maps,
    rooms,
    squares,
    trail,
)
from mbrl_tui.draw.worlds.legend import draw_legend
from mbrl_tui.draw.worlds.stage import Stage

Step = Callable[[World, int, int, int], int]

# Layout kind: its drawing, its arrow keys, and the least width and height that it needs.
_KINDS: dict[str, tuple[Callable[[Stage], None], Step, int, int]] = {
    "hex": (hexagons.draw, maps.neighbour, 6, 1),
    "square": (squares.draw, maps.neighbour, 6, 1),
    "trail": (trail.draw, maps.neighbour, 12, 5),
    "chain": (chain.draw_chain, maps.neighbour, 30, 6),
    "river": (chain.draw_river, maps.neighbour, 30, 6),
    "loop": (rooms.draw_loop, rooms.loop_neighbour, 36, 7),
    "sixarms": (rooms.draw_sixarms, rooms.sixarms_neighbour, 36, 7),
    "bandit": (bandit.draw, listing.neighbour, 12, 6),
    "dice": (dice.draw, dice.neighbour, 17, 6),
}
_LISTING = (listing.draw, listing.neighbour, 0, 0)


def draw_world(canvas: Canvas, scene: Scene) -> None:
    """Fill `canvas` with the scene's world; as a list of states if no picture would fit."""
    if not (canvas.width and canvas.height):
        return
    has_legend = canvas.height >= 7
    stage = Stage(canvas, scene, canvas.width, canvas.height - has_legend)
    draw, _, width, height = _KINDS.get(_kind(scene.world), _LISTING)
    (draw if stage.width >= width and stage.height >= height else listing.draw)(stage)
    if has_legend:
        draw_legend(stage, canvas.height - 1)


def neighbour(world: World, state: int, dx: int, dy: int) -> int:
    """The state that an arrow key selects from `state`; dy is 1 for down."""
    return _KINDS.get(_kind(world), _LISTING)[1](world, state, dx, dy)


def _kind(world: World) -> str:
    return world.layout.kind if world.layout else ""
