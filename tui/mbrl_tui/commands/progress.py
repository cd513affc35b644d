"""One line on standard error that says what a long command is doing, if that is a terminal."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

QUIET_SECONDS = 0.5  # quick work shows nothing
_REFRESH_SECONDS = 0.2


@contextmanager
def showing(doing: str | Callable[[], str]) -> Iterator[None]:
    """Keep `doing` and the time so far on the line, and wipe it at the end."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    done = threading.Event()
    ticker = threading.Thread(target=_tick, args=(doing, done), daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def clock(seconds: float) -> str:
    """A length of time as 1:05 or 2:01:05."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def _tick(doing: str | Callable[[], str], done: threading.Event) -> None:
    began, line = time.monotonic(), ""
    while not done.wait(_REFRESH_SECONDS if line else QUIET_SECONDS):
        text = f"[{clock(time.monotonic() - began)}] {doing if isinstance(doing, str) else doing()}"
        line = text.ljust(len(line))[: shutil.get_terminal_size().columns - 1]
        _overwrite(line)
    if line:
        _overwrite(" " * (len(line) + 2) + "\r")  # and the ^C that the terminal may have echoed


def _overwrite(line: str) -> None:
    with suppress(OSError):  # a terminal that has hung up must not stop the work
        print(f"\r{line}", end="", file=sys.stderr, flush=True)
