"""One sitting of the bot: however the games end, the model is saved and the result is shown."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import islice

import click

from mbrl_engine.bot import Bot
from mbrl_engine.bot.progress import Progress
from mbrl_tui.commands.output import console, print_json, table
from mbrl_tui.text import printable

_REFRESH = 0.25  # seconds
_TRIAL_GAMES = 10
_SECONDS_TO_COMPILE = 3.0


class _Signals:
    """The first signal to stop interrupts the games. None interrupts the save that follows."""

    def __init__(self) -> None:
        self.received = 0
        self.playing = True

    def __call__(self, number: int, frame: object) -> None:
        self.received = self.received or number
        self.check()

    def check(self) -> None:
        if self.received and self.playing:
            raise KeyboardInterrupt

    @contextmanager
    def handled(self) -> Iterator[None]:
        stopping = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
        heeded = [s for s in stopping if signal.getsignal(s) != signal.SIG_IGN]  # as under nohup
        before = {s: signal.signal(s, self) for s in heeded}
        try:
            yield
        finally:
            for s, handler in before.items():
                signal.signal(s, handler)


def play_and_report(bot: Bot, scores: Iterator[float], wanted: int | None, as_json: bool) -> None:
    progress, signals, fault = Progress(bot.experience), _Signals(), None
    with signals.handled():
        try:
            try:
                _play(_compiling(bot, scores, wanted), progress, signals, wanted)
            finally:
                signals.playing = False
        except (KeyboardInterrupt, Exception) as error:
            fault = error
        if progress.games:
            bot.save()
        if progress.games or not fault:
            (_print_json if as_json else _print_text)(bot, progress)
        if progress.games and (fault or progress.games < (wanted or 0)):
            cause = "Stopped" if fault else "The server stopped"
            click.echo(f"{cause} after {_games(progress.games)}.", err=True)
        if signals.received:
            # At once: Python's own clean-up can crash after an interrupted compilation.
            sys.stdout.flush()
            os._exit(128 + signals.received)
    if fault:
        raise fault


def _play(scores: Iterator[float], progress: Progress, signals: _Signals, most: int | None) -> None:
    live, shown_at, line = sys.stderr.isatty(), time.monotonic(), ""
    try:
        with redirect_stdout(sys.stderr):  # whatever the engine or a plug-in prints
            for score in scores:
                progress.add(score)
                signals.check()  # the compiler can swallow an interruption
                if live and time.monotonic() > shown_at + _REFRESH:
                    played = _games(progress.games) + (f" of {most:,}" if most else "")
                    line = f"{played}, mean score {progress.mean_score:5.1f}"
                    click.echo(f"\r{line}", nl=False, err=True)
                    shown_at = time.monotonic()
    finally:
        if line:
            click.echo(f"\r{' ' * len(line)}\r", nl=False, err=True)


def _compiling(bot: Bot, scores: Iterator[float], most: int | None) -> Iterator[float]:
    """The agent sees one step at a time, so it cannot tell that compiling now would pay."""
    began = time.process_time()
    yield from islice(scores, _TRIAL_GAMES)
    seconds_a_game = (time.process_time() - began) / _TRIAL_GAMES
    if most and seconds_a_game * (most - _TRIAL_GAMES) > _SECONDS_TO_COMPILE:
        bot.agent.run.compile(surveys=False)
    yield from scores


def _print_json(bot: Bot, progress: Progress) -> None:
    now = progress.now()
    print_json(
        {
            "world": bot.experience.world.name,
            "method": str(bot.agent.run.method),
            "games": progress.games,
            "mean_score": progress.mean_score,
            "policy_value": now.policy_value,
            "predicted_value": now.predicted,
            "optimal_value": progress.best,
            "total_games": now.games,
            "notes": bot.file.notes if bot.file else [],
        }
    )


def _print_text(bot: Bot, progress: Progress) -> None:
    out, now = console(), progress.now()
    title = f"{bot.experience.world.name} on HackaGames, {bot.agent.run.method}"
    mean = "" if progress.mean_score is None else f", mean score {progress.mean_score:.1f}"
    out.print(printable(f"{title}: {_games(progress.games)}{mean}") + "\n", style="bold")
    standings = [*(row for row in progress.standings if 0 < row.games < now.games), now]
    rows = [(*row, 100 * row.policy_value / progress.best) for row in standings]
    out.print(table(("games seen", "it predicts", "truly worth", "% of the best"), rows, places=1))
    out.print(
        f"\nIts policy is worth {now.policy_value:.2f} a game, and it predicts "
        f"{now.predicted:.2f}. The best is {progress.best:.2f}."
    )
    if bot.file and os.path.exists(bot.file.path):
        holds = f"{os.fspath(bot.file.path)} holds {_games(bot.file.games)}."
        for line in (holds, *(f"- {note}" for note in bot.file.notes)):
            out.print(printable(line), soft_wrap=True)


def _games(count: int) -> str:
    return f"{count:,} game{'s' * (count != 1)}"
