"""What `run` and `reproduce` share: their workers' options, a progress bar, and stopping."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress
    from rich.table import Table

    from mbrl_engine.experiments.gather import Gathering
    from mbrl_tui.draw.canvas import Canvas

QUIET_SECONDS = 0.5  # quick work shows no bar

jobs_option = click.option(
    "--jobs", type=int, metavar="J", help="How many cores to use; all of them by default."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Send the runs to the Dask cluster at this address."
)


def work_and_report(
    gathering: "Gathering",
    work: Callable[[Callable[[], None]], None],
    report: Callable[[], None],
) -> None:
    """Call `work(progress)`, and then `report` the runs that finished, however it ended."""
    try:
        with _progress_of(gathering) as progress:
            work(progress)
    except (KeyboardInterrupt, Exception) as error:
        if gathering.finished:
            report()
            click.echo(
                f"Stopped after {gathering.finished:,} of {gathering.wanted:,} runs.", err=True
            )
        if isinstance(error, KeyboardInterrupt):
            # At once: Python's own clean-up can crash a thread that is inside the compiler.
            sys.stdout.flush()
            os._exit(130)
        raise
    report()


@contextmanager
def blaming_plugins() -> Iterator[None]:
    """Show an error in a plug-in as the user's own file and line."""
    try:
        yield
    except Exception as error:
        from mbrl_engine.errors import InputError
        from mbrl_engine.plugins import blame

        if message := blame(error):
            raise InputError(message) from None
        raise


@contextmanager
def _progress_of(gathering: "Gathering") -> Iterator[Callable[[], None]]:
    """A function to call often. Once the work has proved long, it keeps a bar up to date."""
    began = time.monotonic()

    @cache
    def bar() -> "Progress":
        from rich import progress

        from mbrl_tui.commands.output import console

        columns = (
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
        )
        shown = progress.Progress(
            "{task.description}",
            *columns,
            console=console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        shown.add_task("Starting", total=gathering.wanted)
        return stack.enter_context(shown)

    def update() -> None:
        if sys.stderr.isatty() and time.monotonic() > began + QUIET_SECONDS:
            finished = gathering.finished
            name = "Runs" if finished else "Starting"
            bar().update(bar().task_ids[0], completed=finished, description=name)

    with ExitStack() as stack:
        yield update


def print_drawing(out: "Console", height: int, draw: Callable[["Canvas"], None]) -> None:
    """Print what `draw` puts on a canvas as wide as the terminal, within reason."""
    from dataclasses import replace

    from mbrl_tui.draw.canvas import Canvas
    from mbrl_tui.draw.palette import DARK

    plain = out.no_color or out.color_system is None
    canvas = Canvas(min(out.width, 120), height, replace(DARK, line_art=plain))
    draw(canvas)
    out.print("\n".join(line.rstrip() for line in canvas.lines()) if plain else canvas)


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> "Table":
    """Names on the left, and numbers that are already text on the right."""
    from rich import box
    from rich.table import Table

    from mbrl_tui.text import printable

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(header[0], overflow="fold")
    for heading in header[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(printable, row))
    return table
