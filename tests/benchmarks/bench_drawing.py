"""Building the largest grid, and drawing each world at the sizes of the World pane."""

import sys
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

from mbrl_engine.worlds import WORLDS, load_world

sys.path.insert(0, str(Path(__file__).parents[1]))
from scenes import drawn, scene_of

PANES = {(74, 18): "2 ms", (126, 30): "4 ms", (198, 52): "4 ms"}


def measure(quick: bool) -> Iterator[tuple[str, str, str]]:
    large = f"grid:size={300 if quick else 1000}"
    tracemalloc.start()
    started = time.process_time()
    load_world(large)
    seconds, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield f"build {large}", f"{seconds:.2f} s, {peak / 1e6:.0f} MB at peak", "2 s, 700 MB"

    names = [*WORLDS, "grid:size=24", large, "garnet:states=200000"]
    scenes = {name: scene_of(name) for name in names}
    for (width, height), target in PANES.items():
        times = {name: _milliseconds(scene, width, height) for name, scene in scenes.items()}
        slowest = max(times, key=times.get)
        figure = ", ".join(f"{name} {times[name]:.1f} ms" for name in ("hex", "trail", large))
        figure += f"; slowest {slowest} {times[slowest]:.1f} ms"
        yield f"draw a world at {width}x{height}", figure, target


def _milliseconds(scene, width, height, repeats=20):
    drawn(scene, width, height)
    started = time.process_time()
    for _ in range(repeats):
        drawn(scene, width, height)
    return (time.process_time() - started) * 1000 / repeats
