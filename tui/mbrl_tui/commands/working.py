"""What `run` and `reproduce` share: their workers' options, a progress bar, and stopping."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NoReturn

import click

if TYPE_CHECKING:
    from rich.console import Console

    from mbrl_engine.experiments.gather import Gathering
    from mbrl_tui.draw.canvas import Canvas

QUIET_SECONDS = 0.5  # quick work shows no bar

jobs_option = click.option(
    "--jobs", type=int, metavar="J", help="How many cores to use; all of them by default."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Send the runs to the Dask cluster at this address."
)


@contextmanager
def progress_of(gathering: "Gathering") -> Iterator[Callable[[], None]]:
    """A function to call often. Once the work has proved long, it keeps a bar up to date."""
    began, shown = time.monotonic(), []

    def update() -> None:
        if not sys.stderr.isatty() or time.monotonic() < began + QUIET_SECONDS:
            return
        if not shown:
            from rich import progress

            from mbrl_tui.commands.output import console

            bar = progress.Progress(
                "{task.description}",
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(),
                console=console(stderr=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            shown.append((stack.enter_context(bar), bar.add_task("", total=gathering.wanted)))
        bar, task = shown[0]
        finished = gathering.finished
        bar.update(task, completed=finished, description="Runs" if finished else "Starting")

    with ExitStack() as stack:
        yield update


def leave_interrupted() -> NoReturn:
    """Exit at once. Python's own clean-up can crash a thread that is inside the compiler."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(130)


def print_drawing(out: "Console", height: int, draw: Callable[["Canvas"], None]) -> None:
    """Print what `draw` puts on a canvas as wide as the terminal, within reason."""
    from dataclasses import replace

    from mbrl_tui.draw.canvas import Canvas
    from mbrl_tui.draw.palette import DARK

    plain = out.no_color or out.color_system is None
    canvas = Canvas(min(out.width, 120), height, replace(DARK, line_art=plain))
    draw(canvas)
    out.print("\n".join(line.rstrip() for line in canvas.lines()) if plain else canvas)
