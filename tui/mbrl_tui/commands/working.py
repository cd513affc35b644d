"""What `run` and `reproduce` share: their workers' options, a progress bar, and stopping."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console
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
def _progress_of(gathering: "Gathering") -> Iterator[Callable[[], None]]:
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
