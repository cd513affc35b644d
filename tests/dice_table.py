"""For tests of the bot: a HackaGames server on the loopback interface, and a student's own bot."""

import threading
from contextlib import contextmanager, suppress

import hacka
import zmq
from hacka.interprocess import TabletopNet
from hackagames.py421 import GameMaster


class Died(Exception):
    pass


class LoopbackTabletop(TabletopNet):
    """The engine's own protocol. Its constructor is not called, as that binds every interface."""

    def __init__(self, fails_after, fault):
        self.context = zmq.Context()
        self.socket = self.context.socket(zmq.ROUTER)
        self.socket.rcvtimeo, self.socket.linger = 100, 1000
        self.address = f"127.0.0.1:{self.socket.bind_to_random_port('tcp://127.0.0.1')}"
        self.scores, self.finished, self.closing = [], False, threading.Event()
        self.fails_after, self.fault = fails_after, fault
        self.raw, self.socket = self.socket, self

    def send_multipart(self, frames):
        self.raw.send_multipart(frames)

    def recv_multipart(self):
        while not self.closing.is_set():
            with suppress(zmq.Again):
                return self.raw.recv_multipart()
        raise Died

    def wakeUpPlayers(self, configuration):
        if len(self.scores) != self.fails_after:
            return super().wakeUpPlayers(configuration)
        if self.fault not in ("dies", "stalls"):
            self.raw.send_multipart([self.players[1], b"", self.fault])
        if self.fault != "dies":
            self.closing.wait()
        raise Died

    def sleepPlayer(self, player, hand, result):
        super().sleepPlayer(player, hand, result)
        self.scores.append(result)


@contextmanager
def server(games, fails_after=None, fault="dies"):
    """`fault` is "dies", "stalls", or the bytes to send in place of a wake-up."""
    table = LoopbackTabletop(fails_after, fault)

    def serve():
        with table.context, table.raw, suppress(Died):
            GameMaster("Solo").launchWithTabletop(table, games)
            table.finished = True

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield table
    finally:
        thread.join(0.3)
        table.closing.set()
        thread.join()


class StudentBot(hacka.Player):
    """Counts as the tutorial says: gains for rewards, short actions, and a start at 3-4-2-1."""

    def __init__(self, random):
        self.random, self.transitions, self.rewards, self.tries = random, {}, {}, {}

    def wakeUp(self, playerId, numberOfPlayers, gameConf):
        self.state, self.action, self.score = "3-4-2-1", "r-r-r", 0

    def perceive(self, gameState):
        throw = gameState.child(2)
        reached = "-".join(map(str, [gameState.child(1).integer(1), *throw.integers()]))
        tries, rewards, rows = (
            table.setdefault(self.state, {})
            for table in (self.tries, self.rewards, self.transitions)
        )
        n, gain = tries.get(self.action, 0), throw.value(1) - self.score
        rewards[self.action] = (rewards.get(self.action, 0) * n + gain) / (n + 1)
        tries[self.action] = n + 1
        row = rows.setdefault(self.action, {})
        row[reached] = row.get(reached, 0) + 1
        self.state, self.score = reached, throw.value(1)

    def decide(self):
        self.action = "-".join(self.random.choices("kr", k=3))
        return hacka.Pod(self.action)
