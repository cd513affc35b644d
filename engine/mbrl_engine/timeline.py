"""A run that can be stepped, rewound and changed. Whatever a key does is one call here.

The past is snapshots and a journal of edits. Any position is reached by restoring an earlier
snapshot and replaying, which gives the same run because every random stream is in the snapshot.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from mbrl_engine.breakpoints import Breakpoints, Position
from mbrl_engine.history import History
from mbrl_engine.methods import Method
from mbrl_engine.probe import HISTORY, Stop
from mbrl_engine.run import NEVER, Move, Run
from mbrl_engine.snapshot import LARGE, Snapshot

_FAR = 1024  # steps: after a replay this long, leave an anchor `_MARGIN` short of its end
_MARGIN = 256


class Event(NamedTuple):
    """One report to the probe; `probe` says what x and y are for each kind."""

    kind: int
    state: int
    x: float
    y: float


class Interrupted(Exception):
    """`interrupt` was called. The timeline is left at the start of a step."""


class Timeline:
    def __init__(self, run: Run, history: History | None = None) -> None:
        """Take over a run that has yet to take a step. A save brings its own history."""
        self.run = run
        self.first_method = run.method
        self.switches: dict[int, list[Method]] = {}  # the journal: made on arriving at a step,
        self.moves: dict[int, Move] = {}  # and dictated for that step
        self.breakpoints = Breakpoints()
        self.position = Position(0)
        self.frontier = 0  # the furthest step reached
        self.hit = ""  # the breakpoint that stopped it here
        self.history = history or History()
        self.history.note(run)
        self._probe = run.learner.probe
        self._mid_step = False
        self._traced = False  # whether the probe holds the events that led here

    @property
    def events(self) -> list[Event]:
        """The latest events of the step under way, or of the step just finished."""
        noted = int(self._probe.now["noted"]) if self._traced else 0
        rows = self._probe.events.tolist()
        return [
            Event(int(kind), int(state), x, y)
            for kind, state, x, y in (rows[i % HISTORY] for i in range(noted)[-HISTORY:])
        ]

    @property
    def ticks(self) -> int:
        """How many events that step has had."""
        return int(self._probe.now["ticks"]) if self._traced else 0

    @property
    def future(self) -> int:
        """How many steps already taken an edit here would drop."""
        return max(self.frontier - self._next_whole_step, 0)

    @property
    def at_end(self) -> bool:
        """Whether a log has run out."""
        return self.position.step >= self.run.last_step

    # Moving.

    def step(self) -> None:
        self.seek(self.position.step + 1)

    def step_back(self) -> None:
        self.seek(self.position.step - (self.position.tick == 0))

    def tick(self) -> None:
        self.seek(self.position.step, self.position.tick + 1)

    def tick_back(self) -> None:
        step, tick = self.position
        if tick or not step:
            self.seek(step, max(tick - 1, 0))
        else:
            if not self._traced:
                self.seek(step)
            self.seek(step - 1, self.ticks)

    def seek(self, step: int, tick: int = 0) -> None:
        """Stand at a position. A tick past the step's last is the start of the next step."""
        if not 0 <= step < self.run.last_step:
            step, tick = min(max(step, 0), self.run.last_step), 0
        with self._guarded():
            self._land(Position(step, tick))

    def advance(self, steps: int = NEVER, seconds: float = math.inf, tick: bool = False) -> bool:
        """Go forward this far or this long, or just one tick. True if a breakpoint stopped it."""
        here, deadline = self.position, time.perf_counter() + seconds
        goal = min(here.step + (1 if tick else steps), self.run.last_step)
        if goal <= here.step:
            return False
        with self._guarded():
            self._reach(here.step)
            with suppress(Stop), self._watching(here, Position(NEVER), stops=True):
                self._play(goal - 1, deadline)
                self._trace(here.tick + 1 if tick else 0)
            if self._mid_step and self._probe.now["interrupted"]:
                raise Stop
            return self._land_on_hit()

    def reverse(self) -> bool:
        """Go back to the last breakpoint before here, or to the start. True if there was one."""
        here = self.position
        with self._guarded():
            end = self._next_whole_step
            while end > 0:
                start, _ = self.history.latest(end - 1)
                self._reach(start)
                with self._watching(Position(start), here, stops=False):
                    self._play(end)
                if self._land_on_hit():
                    return True
                end = start
            self._land(Position(0))
        return False

    def interrupt(self) -> None:
        """From another thread: make the call under way raise `Interrupted` soon."""
        self._probe.now["interrupted"] = 1

    def checkpoint(self) -> Snapshot:
        """The state at the start of the step under way, or about to begin."""
        here, hit = self.position, self.hit
        at, snapshot = self.history.latest(here.step)
        if at == here.step:
            return snapshot
        if not self._mid_step and self.run.steps == here.step:
            return self.run.snapshot()
        with self._guarded():
            self._reach(here.step)
            snapshot = self.run.snapshot()
            self._land(here)
        self.hit = hit
        return snapshot

    def stand_on(self, step: int) -> None:
        """Stand at a step's start by way of a snapshot, with no events that led there."""
        self._mid_step = True
        self._reach(step)

    # Editing. An edit finishes the step under way, and drops the future.

    def switch(self, method: str | Method) -> None:
        """Go on under another method, keeping the experience."""
        method = Method.parse(method)
        with self._between_steps():
            self.run.switch(method)
        step = self._branch()
        self.switches.setdefault(step, []).append(method)
        self.history.forget_from(step)
        self.history.note(self.run)
        self._traced = False

    def take(self, move: Move) -> None:
        """Dictate the next step: an action, or a whole transition."""
        with self._between_steps():
            self.run.check(move)
        step = self._branch()
        self.moves[step] = move
        self.step()

    @contextmanager
    def _between_steps(self) -> Iterator[None]:
        """Finish the step under way; and if the edit is then refused, go back into it."""
        here, frontier = self.position, self.frontier
        if here.tick:
            self.seek(here.step + 1)
        try:
            yield
        except Exception:
            if here.tick:
                self.seek(*here)
                self.frontier = frontier
            raise

    def _branch(self) -> int:
        step = self.frontier = self.position.step
        self.switches = {at: made for at, made in self.switches.items() if at <= step}
        self.moves = {at: move for at, move in self.moves.items() if at < step}
        self.history.forget_from(step + 1)
        return step

    # The mechanism.

    @property
    def _next_whole_step(self) -> int:
        return self.position.step + (self.position.tick > 0)

    def _land(self, position: Position) -> None:
        """Stand at a position, with the events that led there in the probe."""
        if position == Position(0):
            self._reach(0)
        else:
            self._reach(position.step - (position.tick == 0))
            self._trace(position.tick)

    def _land_on_hit(self) -> bool:
        watch = self._probe.watch
        hit, watch["hit"] = int(watch["hit"]), 0
        if hit:
            self._land(Position(int(watch["hit_step"]), int(watch["hit_tick"])))
            self.hit = self.breakpoints.describe(hit, self.run.world)
        return bool(hit)

    def _reach(self, step: int) -> None:
        """Put the run at the start of `step`."""
        if self._mid_step or self.run.steps != step:
            at, snapshot = self.history.latest(step)
            if self._mid_step or not at <= self.run.steps <= step:
                self.run.restore(snapshot)
                self._mid_step = False
            if step - self.run.steps > _FAR:
                self._play(step - _MARGIN)
                self.history.anchor(self.run)
            self._play(step)
        self.position, self._traced = Position(step), False

    def _trace(self, stop_tick: int) -> None:
        """Take the next step with the probe listening, and stop at that tick if there is one."""
        step, now = self.run.steps, self._probe.now
        if self.run.size <= LARGE or (stop_tick and step - self.history.latest(step)[0] > _FAR):
            self.history.anchor(self.run)
        was_active, now["active"], now["stop_tick"] = now["active"], 1, stop_tick
        try:
            self._play(step + 1)
            self.position = Position(step + 1)
        except Stop:
            if now["interrupted"] or not stop_tick:
                raise
            self.position = Position(step, int(now["ticks"]))
        finally:
            now["active"], now["stop_tick"] = was_active, 0
        self._traced = True

    def _play(self, goal: int, deadline: float = math.inf) -> None:
        """Take whole steps, making the journal's edits and leaving marks on the way."""
        run = self.run
        while run.steps < goal and time.perf_counter() < deadline:
            step = run.steps
            self._mid_step = True
            if step in self.moves:
                run.play(step + 1, move=self.moves[step])
            else:
                edits = (at for at in (*self.switches, *self.moves) if at > step)
                run.play(min(goal, self.history.next_mark(step), *edits), deadline=deadline)
            for method in self.switches.get(run.steps, ()):
                run.switch(method)
            self._mid_step = False
            self.history.note(run)
            self.frontier = max(self.frontier, run.steps)

    @contextmanager
    def _watching(self, after: Position, before: Position, *, stops: bool) -> Iterator[None]:
        if self.breakpoints:
            self.breakpoints.arm(self._probe, after, before, stops=stops)
            self._probe.now["active"] = 1
        try:
            yield
        finally:
            self._probe.now["active"] = self._probe.watch["armed"] = 0

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """If a step is interrupted, or a user's part fails in it, go back to its start."""
        self.hit, self._probe.now["interrupted"], self._probe.watch["hit"] = "", 0, 0
        try:
            yield
        except Exception as error:
            self._probe.now["interrupted"], step = 0, self.run.steps
            try:
                self._reach(step)
            except Stop:  # interrupted again, so settle for a snapshot
                self._probe.now["interrupted"] = 0
                self._reach(self.history.latest(step)[0])
            if isinstance(error, Stop):
                raise Interrupted from None
            raise
