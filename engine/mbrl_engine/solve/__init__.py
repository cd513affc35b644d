"""Exact answers about a known world: best values, a policy's values, and best totals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mbrl_engine.arrays import Floats, Ints
from mbrl_engine.errors import InputError
from mbrl_engine.world import World


class Unbounded(InputError):
    """At gamma 1, a loop makes a value infinite."""


@dataclass(frozen=True)
class Solution:
    values: Floats
    policy: Ints
    start_value: float
    error_bound: float


def _expected(world: World, values: Floats) -> Floats:
    q = np.full(world.offered.shape, -np.inf)
    rows = world.first[:-1][world.offered.ravel()]
    q[world.offered] = np.add.reduceat(world.probability * values[world.next_state], rows)
    return q


def action_values(world: World, values: Floats) -> Floats:
    return world.mean_reward + _expected(world, world.gamma * values)


def solve(world: World, tolerance: float = 1e-9) -> Solution:
    values = np.zeros(world.n_states)
    for _ in range(100_000):
        q = action_values(world, values)
        old, values = values, np.where(world.terminal, 0, q.max(1))
        if np.abs(values - old).max() < 1e-13:
            break
    policy = np.where(world.terminal, -1, (q >= values[:, None] - 1e-11).argmax(1))
    return Solution(values, policy, float(world.start @ values), tolerance)


def evaluate(world: World, policy: ArrayLike) -> Floats:
    weights = np.asarray(policy)
    if weights.ndim == 1:
        weights = np.eye(world.n_actions)[weights]
    values = np.zeros(world.n_states)
    for _ in range(100_000):
        q = np.where(world.offered, action_values(world, values), 0)
        old, values = values, (q * weights).sum(1)
        if np.abs(values - old).max() < 1e-13:
            break
    return values


def best_totals(world: World, steps: ArrayLike) -> Floats:
    counts = np.asarray(steps)
    values, totals = np.zeros(world.n_states), [0.0]
    for _ in range(min(int(counts.max()), 5000)):
        values = (world.mean_reward + _expected(world, values)).max(1)
        values[world.terminal] = 0
        totals.append(float(world.start @ values))
        values[world.terminal] = totals[-1]
    known = np.minimum(counts, len(totals) - 1)
    result: Floats = np.array(totals)[known] + (counts - known) * totals[-1] / len(totals)
    return result


class BestTotals:
    """`best_totals` for one world, to call again and again."""

    def __init__(self, world: World) -> None:
        self._world = world

    def __call__(self, steps: ArrayLike) -> Floats:
        return best_totals(self._world, steps)


def best_episode_total(world: World) -> float:
    values = np.zeros(world.n_states)
    for _ in range(world.time_limit or 5000):
        values = (world.mean_reward + _expected(world, values)).max(1)
        values[world.terminal] = 0
    return float(world.start @ values)
