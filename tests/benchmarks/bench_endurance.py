"""The app's memory over as many steps as `sweeping` takes on Hex World in an hour."""

import os
import select
import time

from bench_app import SIZE, STEP, app, wait_until_idle

AN_HOUR = 6_000_000_000


def run_on(terminal, seconds):
    """Flat out for a while. Returns the step reached."""
    terminal.press("space")
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        if select.select([terminal.master], [], [], 0.1)[0]:
            os.read(terminal.master, 1 << 16)
    terminal.press("space")
    for width in (SIZE[0] + 1, SIZE[0]):  # a whole new frame, since the last were dropped unread
        terminal.resize(width, SIZE[1])
        terminal.sleep(1)
    return int(terminal.wait_for(STEP)[1])


def measure(quick):
    with app("trail", "--method", "egreedy") as terminal:  # the quickest way to so many steps
        process = wait_until_idle(terminal)
        terminal.send("+" * 6)
        first = step = run_on(terminal, 10)
        before = process.memory_info().rss
        while step < AN_HOUR // (30 if quick else 1):
            step = run_on(terminal, 20)
        after = process.memory_info().rss
    what = f"the app's memory, from step {first:,} to step {step:,}"
    yield what, f"{before / 1e6:.0f} MB, then {after / 1e6:.0f} MB", "flat"
