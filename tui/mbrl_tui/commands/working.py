"""What `run` and `reproduce` share: showing how the runs are going, and stopping."""

import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from mbrl_tui.commands.progress import clock, showing

if TYPE_CHECKING:
    from mbrl_engine.experiments.gather import Gathering


def work_and_report(
    gathering: "Gathering",
    work: Callable[[], None],
    report: Callable[[], None],
) -> None:
    """Call `work`, and then `report` the runs that finished, however it ended."""
    try:
        with showing(_Standing(gathering)):
            work()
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


class _Standing:
    """Call it for the runs done, and the time left at the pace since the first were seen."""

    def __init__(self, gathering: "Gathering") -> None:
        self._gathering = gathering
        self._first: tuple[int, float] | None = None

    def __call__(self) -> str:
        finished, wanted, now = self._gathering.finished, self._gathering.wanted, time.monotonic()
        if not finished:
            return f"Working on {wanted:,} run{'s' * (wanted != 1)}"
        before, began = self._first = self._first or (finished, now)
        text = f"{finished:,} of {wanted:,} runs ({100 * finished // wanted}%)"
        if finished == before:
            return text
        return (
            f"{text}, about {clock((now - began) * (wanted - finished) / (finished - before))} left"
        )
