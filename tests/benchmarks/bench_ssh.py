"""A class over SSH on loopback, with the real OpenSSH client."""

import os
import random
import select
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from classroom import Classroom, SlowLink, answer_questions
from terminal import APP, Terminal

SIZE = 120, 40
FLAT_OUT = "+" * 8 + " "


def measure(quick: bool) -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _endings(Path(folder))
        yield from _own_simulators(Path(folder), 10 if quick else 30, 3 if quick else 6)
        yield from _presenting(Path(folder), 10 if quick else 30)
        yield from _slow_link(Path(folder), 2 if quick else 5)


def _endings(folder):
    env = {"MBRL_TUI_DATA": str(folder / "data"), "XDG_CACHE_HOME": str(folder / "cold")}
    for what, target in (("hang-up", "3,000 ms"), ("quit", "")):
        with Terminal(APP, SIZE, env) as terminal:
            terminal.wait_for("step 0")
            terminal.send(FLAT_OUT)
            terminal.sleep(1.5)
            began = time.perf_counter()
            if what == "quit":
                terminal.press("q")
                terminal.wait_for_exit()
            terminal.close()
            seconds = time.perf_counter() - began
        yield f"Saved and gone after a {what}, while compiling", f"{seconds * 1e3:.0f} ms", target


def _own_simulators(folder, count, seconds):
    with Classroom(folder) as room:
        guests = [room.join(size=SIZE) for _ in range(count)]
        firsts = [guest.first_frame for guest in guests]
        yield "SSH: password to first frame", _spread(firsts), "500 ms"
        each = f"SSH: key to paint, {count} guests"
        yield f"{each} stepping twice a second", _spread(_step(guests, seconds)), "100 ms"
        together = _step(guests, seconds, together=True)
        yield f"{each} all pressing at the same instant", _spread(together), "100 ms"
        yield f"SSH: memory of each of {count} guests", _memory(room), "40 MB"

        stalled, busy, *others = guests
        for guest in (stalled, busy):
            guest.send(FLAT_OUT)
        os.kill(stalled.process.pid, signal.SIGSTOP)
        latencies = _step(others, seconds, draining=[busy])
        yield f"{each}, one stalled and one flat out", _spread(latencies), "100 ms"
        os.kill(stalled.process.pid, signal.SIGCONT)
        for guest in others[1:]:
            guest.send(FLAT_OUT)
        latencies = _step(others[:1], seconds + 2, draining=[stalled, busy, *others[1:]])[4:]
        yield f"{each}, all but one flat out", _spread(latencies), "100 ms"
        yield f"SSH: memory of each of {count} guests, flat out", _memory(room), "40 MB"


def _presenting(folder, count):
    with Classroom(folder, "--present", size=SIZE) as room:
        guests = [room.join(size=(100 + n, 30)) for n in range(count)]
        yield "SSH: password to a presenter's run", _spread(g.first_frame for g in guests), "500 ms"
        latencies = []
        for _ in range(8):
            _drain([room.host, *guests], 0.5)
            began = time.perf_counter()
            room.host.send("n")
            latencies += [at - began for at in _drain(guests, 0.5).values()]
        yield f"SSH: a presenter's step reaches {count} guests", _spread(latencies), ""
        room.host.send(FLAT_OUT)
        _drain(guests, 4.0, shown=room.host)
        pause = room.host.press("space", expect="paused")
        what = f"SSH: a presenter's pause, flat out before {count} guests"
        yield what, f"{pause * 1e3:.0f} ms", ""
        yield f"SSH: memory of each of {count} watching", _memory(room), "40 MB"


def _slow_link(folder, pauses):
    with Classroom(folder) as room:
        for size, answers in ((SIZE, True), (SIZE, False), ((200, 60), True), ((200, 60), False)):
            link = SlowLink(room.port, 50_000)
            guest = room.join(port=link.port, size=size, user="truecolor")
            if answers:
                answer_questions(guest)
            guest.send(FLAT_OUT[:-1])
            latencies = []
            for _ in range(pauses):
                guest.press("space", expect="running")
                guest.sleep(1.5 + random.random() / 2)
                latencies.append(guest.press("space", expect="paused"))
            terminal = "a terminal that " + ("answers" if answers else "never answers")
            what = f"SSH: pause at 50 kB/s, flat out, {size[0]}x{size[1]}, {terminal}"
            yield what, _spread(latencies), "500 ms"
            guest.close()


def _step(guests, seconds, together=False, draining=()):
    """Times to the first output after each key. Emulating so many screens would skew them."""
    _drain(guests, 0.3)
    start = time.perf_counter()
    due = {g.master: start + (0 if together else random.random() / 2) for g in guests}
    pressed, latencies = {}, []
    while (now := time.perf_counter()) < start + seconds or pressed:
        assert now < start + seconds + 30, "a guest has frozen"
        for master, at in due.items():
            if at <= now < start + seconds and master not in pressed:
                os.write(master, b"n")
                pressed[master], due[master] = now, at + 0.5
        for master in select.select([*due, *(g.master for g in draining)], [], [], 0.005)[0]:
            os.read(master, 2**16)
            if master in pressed:
                latencies.append(time.perf_counter() - pressed.pop(master))
    return latencies


def _drain(terminals, seconds, shown=None):
    """Throw output away, and say when each terminal first had any."""
    firsts, end = {}, time.perf_counter() + seconds
    while time.perf_counter() < end:
        for master in select.select([t.master for t in terminals], [], [], 0.01)[0]:
            firsts.setdefault(master, time.perf_counter())
            os.read(master, 2**16)
        if shown:
            shown.read()
    return firsts


def _memory(room):
    memories = [process.memory_full_info() for process in room.simulators()]
    everything = sum(process.memory_full_info().pss for process in room.processes())
    return (
        f"{max(memory.uss for memory in memories) / 1e6:.0f} MB of its own at most; "
        f"{everything / len(memories) / 1e6:.0f} MB with its part of the server"
    )


def _spread(seconds):
    seconds = list(seconds)
    return f"median {statistics.median(seconds) * 1e3:.0f} ms, worst {max(seconds) * 1e3:.0f} ms"
