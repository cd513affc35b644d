"""A program on a real pseudo-terminal, and the screen that it has drawn there."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import pyte

APP = [sys.executable, "-m", "mbrl_tui"]
KEYS = {
    "space": " ",
    "enter": "\r",
    "tab": "\t",
    "escape": "\x1b",
    "backspace": "\x7f",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
}
# Keyboard-protocol requests, which pyte would print.
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[[<>=][0-9;]*u|\x1b\[\?[0-9]+\$p")


def _take_the_terminal():
    os.setsid()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    """Output is read only inside `read`, `wait_for`, `press` and `text`; None in `env` unsets."""

    def __init__(self, command, size=(100, 30), env=None, cwd=None):
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self.master, slave = os.openpty()
        self.resize(*size)
        base = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        unset = dict.fromkeys(("COLUMNS", "LINES", "NO_COLOR", "LC_ALL"))
        settings = {**os.environ, **unset, **base, **(env or {})}
        self.output = bytearray()
        self.started = self.arrived = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={name: value for name, value in settings.items() if value is not None},
            cwd=cwd,
            preexec_fn=_take_the_terminal,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def read(self, timeout=0.0, most=65536):
        """Take in what has been written, waiting this long for any. Returns the byte count."""
        if not select.select([self.master], [], [], timeout)[0]:
            return 0
        self.arrived = time.perf_counter()
        try:
            data = os.read(self.master, most)
        except OSError:  # the program has closed its end
            time.sleep(min(timeout, 0.01))
            return 0
        self.output += data
        self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", data))
        return len(data)

    def text(self):
        deadline = time.perf_counter() + 0.2
        while self.read() and time.perf_counter() < deadline:
            pass
        return self._shown()

    def _shown(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        columns = range(self.screen.columns)
        return "\n".join("".join(row[x].data for x in columns).rstrip() for row in rows)

    def wait_for(self, pattern, timeout=30.0):
        """Wait for text, or a compiled pattern. Returns the match."""
        wanted = re.compile(re.escape(pattern)) if isinstance(pattern, str) else pattern
        deadline = time.perf_counter() + timeout
        while not (found := wanted.search(self._shown())):
            while not self.read(0.05):
                if self.process.poll() is not None and not self.read():
                    deadline = 0
                if time.perf_counter() > deadline:
                    break
            if time.perf_counter() > deadline and not wanted.search(self._shown()):
                raise TimeoutError(f"no {wanted.pattern!r} on:\n{self._shown()}")
        return found

    def sleep(self, seconds):
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self.read(left)

    def send(self, data):
        os.write(self.master, data.encode() if isinstance(data, str) else data)

    def press(self, key, expect=None, timeout=30.0):
        """Press a key. With `expect`, return the seconds until the output that shows it came."""
        control = key.startswith("ctrl+")
        began = time.perf_counter()
        self.send(chr(ord(key[-1]) % 32) if control else KEYS.get(key, key))
        if expect is None:
            return None
        self.wait_for(expect, timeout)
        return self.arrived - began

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def wait_for_exit(self, timeout=30.0):
        deadline = time.perf_counter() + timeout
        while self.process.poll() is None and time.perf_counter() < deadline:
            self.read(0.05)
        self.text()
        return self.process.poll()

    def close(self, grace=5.0):
        """Hang up, and return the exit status. A program that stays is killed."""
        if self.master is not None:
            os.close(self.master)
            self.master = None
        try:
            return self.process.wait(grace)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            return self.process.wait()
