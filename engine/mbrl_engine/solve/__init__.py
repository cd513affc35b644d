"""Exact answers about a known world: the best values, a policy's values, and the best totals."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mbrl_engine.arrays import Floats, Ints
from mbrl_engine.errors import InputError
from mbrl_engine.solve.chain import chain_values
from mbrl_engine.solve.discounted import solve_discounted
from mbrl_engine.solve.linear import discounted_sum
from mbrl_engine.solve.table import EPSILON, Table, chain_table, table_of
from mbrl_engine.solve.totals import BestTotals
from mbrl_engine.solve.undiscounted import Loop, solve_undiscounted
from mbrl_engine.world import ROUNDING, World

__all__ = [
    "BestTotals",
    "Solution",
    "Unbounded",
    "action_values",
    "best_episode_total",
    "best_totals",
    "evaluate",
    "solve",
    "start_value",
]

TOLERANCE = 1e-9


class Unbounded(InputError):
    """At gamma 1, a loop leaves some state with no finite value. The message names the loop."""


@dataclass(frozen=True)
class Solution:
    """The best values, and a policy that attains them."""

    values: Floats  # [s]
    policy: Ints  # [s]: an action; -1 at terminal states
    start_value: float
    error_bound: float  # neither the true U* nor the policy's true value is further from `values`


def solve(world: World, tolerance: float = TOLERANCE) -> Solution:
    """Solve the world to within `tolerance`, or as closely as floating point allows."""
    if not tolerance >= 0:
        raise InputError(f"the tolerance must be 0 or more, not {tolerance}")
    table = table_of(world)
    if world.gamma < 1:
        rows, values, bound = solve_discounted(table, tolerance)
    else:
        try:
            rows, values, bound = solve_undiscounted(_with_fair_bets_free(world, table))
        except Loop as loop:
            raise _unbounded(world, loop) from None
    policy = rows - table.first_rows
    values[world.terminal], policy[world.terminal] = 0, -1
    return Solution(values + 0.0, policy, float(world.start @ values), bound)  # -0.0 + 0.0 is 0.0


def evaluate(world: World, policy: ArrayLike) -> Floats:
    """The true values of a policy: an action for each state, or probabilities [s, a].

    At gamma 1 a state is worth -inf or inf if it can lead to a loop that costs or pays.
    """
    table, choices = table_of(world), np.asarray(policy)
    if world.gamma == 1:
        table = _with_fair_bets_free(world, table)
    if choices.ndim == 1:
        rows = table.first_rows + _checked_actions(world, choices)
        P, r = table.T[rows], table.R[rows]
    else:
        weights = _checked_weights(world, choices)
        paid = weights * np.where(weights > 0, table.by_state(table.R), 0)
        P, r = table.mix(weights), paid.sum(1)
        r[np.abs(r) <= world.n_actions * EPSILON * np.abs(paid).sum(1)] = 0
    if world.gamma == 1:
        values = chain_values(P, r, world.terminal)
    elif table.dense:
        values = discounted_sum(P, r, world.gamma)
    else:
        values = solve_discounted(chain_table(P, r, world.gamma, world.terminal), TOLERANCE)[1]
    values[world.terminal] = 0
    return values + 0.0


def start_value(world: World, values: Floats) -> float:
    """The mean of `values` at the start. An infinite value elsewhere does not spoil it."""
    starts = world.start > 0
    with np.errstate(invalid="ignore"):
        return float(world.start[starts] @ values[starts])


def action_values(world: World, values: Floats) -> Floats:
    """Q[s, a]: one step of the true world, and then `values`. It is -inf where not offered."""
    q = np.full(world.offered.shape, -np.inf)
    with np.errstate(invalid="ignore"):
        ahead = world.probability * np.asarray(values)[world.next_state]
        ahead = np.add.reduceat(ahead, world.first[:-1][world.offered.ravel()])
    q[world.offered] = world.mean_reward[world.offered] + world.gamma * ahead
    return q


def best_totals(world: World, steps: ArrayLike) -> Floats:
    """The best expected total reward in each number of steps. See `BestTotals`."""
    return BestTotals(world)(steps)


def best_episode_total(world: World) -> float:
    """The best expected undiscounted total of one episode; NaN if there is no such bound."""
    if world.time_limit:
        return float(BestTotals(world, restart=False)(world.time_limit))
    try:
        return solve(world.with_gamma(1.0)).start_value
    except Unbounded:
        return math.nan


def _with_fair_bets_free(world: World, table: Table) -> Table:
    """0.6 x 2 - 0.4 x 3 rounds to a tiny reward, which a loop would add up to infinity."""
    noise = (table.width + 1) * EPSILON
    largest = max(-world.reward.min(), world.reward.max())
    R = table.R
    if np.any((R != 0) & (np.abs(R) <= noise * largest)):
        stakes = np.abs(world.probability * world.reward)
        offered = np.append(world.offered, False)
        size = np.zeros(len(R))
        size[offered] = np.add.reduceat(stakes, world.first[offered])
        return replace(table, R=np.where(np.abs(R) <= noise * size, 0, R))
    return table


def _checked_actions(world: World, actions: Ints) -> Ints:
    if actions.shape != world.start.shape or actions.dtype.kind not in "iu":
        raise InputError(f"a policy needs an action's number for each of {world.n_states} states")
    actions = np.where(world.terminal, 0, actions.astype(np.int64))
    table = table_of(world)
    valid = (actions >= 0) & (actions < world.n_actions)
    valid &= table.R[table.first_rows + actions * valid] > -np.inf
    if not valid.all():
        s = int(valid.argmin())
        raise InputError(f"state {world.states[s]!r} does not offer action {actions[s]}")
    return actions


def _checked_weights(world: World, weights: Floats) -> Floats:
    if weights.shape != world.offered.shape:
        raise InputError(f"a policy's probabilities need the shape {world.offered.shape}")
    weights = np.where(world.terminal[:, None], 0.0, weights)
    sums = weights.sum(1) + world.terminal
    valid = (np.abs(sums - 1) <= ROUNDING) & ((weights == 0) | (weights > 0) & world.offered).all(1)
    if not valid.all():
        raise InputError(
            f"state {world.states[int(valid.argmin())]!r}: the policy's probabilities must sum "
            "to 1 over the actions that it offers"
        )
    weights /= sums[:, None]
    return weights


def _unbounded(world: World, loop: Loop) -> Unbounded:
    pairs = [divmod(int(row), world.n_actions) for row in loop.rows[:6]]
    steps = ", ".join(f"{world.actions[a]!r} in {world.states[s]!r}" for s, a in pairs)
    if len(loop.rows) > len(pairs):
        steps += f" and {len(loop.rows) - len(pairs):,} more"
    return Unbounded(
        f"at gamma 1 the value is unbounded: the loop of {steps} {loop.fault}; use a gamma below 1"
    )
