"""A priority queue of states: a binary heap that also knows where each state is in it."""

import heapq
from typing import NamedTuple, Self

import numpy as np

from mbrl_engine.arrays import Array, Floats, Record, record
from mbrl_engine.jit import compiled


@compiled
class Queue(NamedTuple):
    """Place 1 is the top, and the children of place i are 2i and 2i + 1."""

    state: Array  # [place]
    priority: Floats  # [place]
    place: Array  # [s]: 0 for a state that is not queued
    cause: Array  # [s]: the state whose change gave it its priority
    fill: Record

    @classmethod
    def empty(cls, n_states: int) -> Self:
        state, place, cause = (np.zeros(n_states + 1, np.uint32) for _ in range(3))
        return cls(state, np.zeros(n_states + 1), place, cause, record(length=int))

    def priority_of(self, s: int) -> float:
        return self.priority[self.place[s]]  # type: ignore[no-any-return]  # place 0 holds 0

    def raise_to(self, s: int, priority: float, cause: int) -> None:
        """priority(s) <- max(priority(s), priority)."""
        if priority <= self.priority_of(s):
            return
        self.cause[s] = cause
        at = np.int64(self.place[s])
        if at == 0:
            self.fill["length"] += 1
            at = self.fill["length"]
        while at > 1 and self.priority[at >> 1] < priority:
            self.seat(at, self.state[at >> 1], self.priority[at >> 1])
            at >>= 1
        self.seat(at, s, priority)

    def take_top(self) -> int:
        """Remove the state with the highest priority, and return it."""
        top, length = int(self.state[1]), self.fill["length"] - 1
        last, priority = self.state[length + 1], self.priority[length + 1]
        self.fill["length"] = length
        at = 1
        while 2 * at <= length:
            child = 2 * at
            child += child < length and self.priority[child + 1] > self.priority[child]
            if self.priority[child] <= priority:
                break
            self.seat(at, self.state[child], self.priority[child])
            at = child
        self.seat(at, last, priority)
        self.place[top] = 0
        return top

    def seat(self, at: int | np.int64, s: int, priority: float) -> None:
        self.state[at], self.priority[at], self.place[s] = s, priority, at


class Queued(NamedTuple):
    state: int
    priority: float
    cause: int


def highest(queue: Queue, most: int) -> list[Queued]:
    """The first `most` entries in order, without disturbing the queue."""
    found: list[Queued] = []
    frontier = [(-queue.priority[1], 1)] if queue.fill["length"] else []
    while frontier and len(found) < most:
        _, at = heapq.heappop(frontier)
        s = int(queue.state[at])
        found.append(Queued(s, float(queue.priority[at]), int(queue.cause[s])))
        for child in range(2 * at, min(2 * at + 1, queue.fill["length"]) + 1):
            heapq.heappush(frontier, (-queue.priority[child], child))
    return found
