"""A server on 127.0.0.1, guests who use the real OpenSSH client, and a slow link between."""

import contextlib
import os
import queue
import re
import socket
import subprocess
import threading
import time

import psutil

from terminal import APP, Terminal

SSH = "/usr/bin/ssh"


class Classroom:
    """`host` is the terminal that the server runs in."""

    def __init__(self, folder, *arguments, size=(120, 36), env=None):
        self.folder, self.guests = folder, []
        env = {"MBRL_TUI_DATA": str(folder / "data"), **(env or {})}
        command = [*APP, "serve", "--port", "0", *map(str, arguments)]
        self.host = Terminal(command, size, env, cwd=folder)
        try:
            self.host.wait_for("0 guests" if "--present" in arguments else "Ctrl-C stops", 120)
        except BaseException:
            self.host.close()
            raise
        said = self.host.output.decode(errors="replace")
        self.port = int(re.search(r"ssh -p (\d+) guest@127.0.0.1", said)[1])
        self.fingerprint = re.search(r"SHA256:\S+", said)[0]
        self.password = (re.search(r"Password: +(\S+)", said) or [None, None])[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for terminal in (*self.guests, self.host):
            terminal.close()

    def ssh(self, *options, user="guest", port=None):
        settings = {
            "UserKnownHostsFile": self.folder / "known_hosts",
            "GlobalKnownHostsFile": "/dev/null",
            "StrictHostKeyChecking": "accept-new",
            "IdentityAgent": "none",
            "IdentityFile": "none",
            "IdentitiesOnly": "yes",
            "Port": port or self.port,
            "User": user,
        }
        given = [f"-o{name}={value}" for name, value in settings.items()]
        return [SSH, "-F", "/dev/null", *map(str, options), *given, "127.0.0.1"]

    def knock(self, *options, size=(100, 30), env=None, **where):
        """A client that has yet to give a password."""
        env = {"SSH_ASKPASS_REQUIRE": "never", **(env or {})}
        self.guests.append(Terminal(self.ssh(*options, **where), size, env))
        return self.guests[-1]

    def join(self, *options, expect="paused", **settings):
        guest = self.knock(*options, **settings)
        guest.wait_for("password:")
        guest.send(self.password)
        guest.first_frame = guest.press("enter", expect=expect)
        return guest

    def batch(self, *options, then=()):
        """A client with no terminal, which is told the password by a script."""
        script = self.folder / "askpass"
        script.write_text(f"#!/bin/sh\necho {self.password}\n")
        script.chmod(0o700)
        return subprocess.run(
            [*self.ssh(*options), *then],
            env={"SSH_ASKPASS": str(script), "SSH_ASKPASS_REQUIRE": "force"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=30,
        )

    def processes(self):
        server = psutil.Process(self.host.process.pid)
        return [server, *server.children(recursive=True)]

    def simulators(self):
        """The guests' processes, oldest first: each leads a terminal of its own."""
        found = []
        for process in self.processes()[1:]:
            with contextlib.suppress(OSError):
                found += [process] * terminal_of(process.pid).startswith("/dev/pts/")
        return sorted(found, key=lambda process: (process.create_time(), process.pid))


def terminal_of(pid):
    return os.readlink(f"/proc/{pid}/fd/0")


def eventually(condition, timeout=10.0):
    deadline = time.monotonic() + timeout
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            found += [process] * (process.is_running() and process.status() != "zombie")
    return found


def answer_questions(terminal):
    """Reply to requests for the terminal's status, as real terminals do."""
    terminal.screen.write_process_input = terminal.send
    for _ in range(terminal.output.count(b"\x1b[5n")):
        terminal.send("\x1b[0n")


class SlowLink:
    """Carries one connection to a local port at `rate` bytes a second, buffering without limit."""

    def __init__(self, port, rate):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._connect, args=[port, rate], daemon=True).start()

    def _connect(self, port, rate):
        with self._listener:
            near = self._listener.accept()[0]
        far, waiting = socket.create_connection(("127.0.0.1", port)), queue.SimpleQueue()
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for source, deliver in ((near, far.sendall), (far, waiting.put)):
            threading.Thread(target=self._carry, args=[source, deliver], daemon=True).start()
        with near, far, contextlib.suppress(OSError):
            while data := waiting.get():
                time.sleep(len(data) / rate)
                near.sendall(data)

    @staticmethod
    def _carry(source, deliver):
        with contextlib.suppress(OSError):
            while data := source.recv(1000):
                deliver(data)
        with contextlib.suppress(OSError):
            deliver(b"")
            source.shutdown(socket.SHUT_RDWR)
