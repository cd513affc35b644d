"""Modified policy iteration for large discounted worlds, on two cores."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mbrl_engine.arrays import Floats, Ints
from mbrl_engine.solve.sweep import SWEEP
from mbrl_engine.solve.table import Matrix, Table

LARGE = 300_000  # outcomes, from which a second thread and a compile are worth their cost
BRIEF = 1e9  # outcomes that SciPy gets through in less time than a compile takes
MOST_ROUNDS = 400  # of sweeps in place, before exact evaluation is the better bet


class _Block:
    """A range of states, which one thread works on."""

    def __init__(self, table: Table, low: int, high: int) -> None:
        self.states, self.gamma = slice(low, high), table.gamma
        n_states, self.n_actions = table.shape
        self.R = table.R[low * self.n_actions : high * self.n_actions]
        first = table.T.indptr[low * self.n_actions : high * self.n_actions + 1]
        # Set by hand, because the constructor copies a small share of a large array.
        self.T: Matrix = csr_array((len(self.R), n_states))
        self.T.indptr = first - first[0]
        self.T.indices = table.T.indices[first[0] : first[-1]]
        self.T.data = table.T.data[first[0] : first[-1]]
        self.first_rows = table.first_rows[: high - low]
        self.policy = np.zeros(high - low, np.int32)
        self._chain: tuple[Matrix, Floats] | None = None

    def chain(self) -> tuple[Matrix, Floats]:
        """The policy's own rows of T and R, packed together."""
        if self._chain is None:
            rows = self.first_rows + self.policy
            self._chain = self.T[rows], self.R[rows]
        return self._chain

    def back_up(self, discounted: Floats, result: Floats) -> None:
        q = self.T @ discounted
        q += self.R
        self.q = q.reshape(-1, self.n_actions)
        self._adopt(self.q.argmax(1).astype(np.int32))
        result[self.states] = q[self.first_rows + self.policy]

    def follow(self, discounted: Floats, result: Floats) -> None:
        P, r = self.chain()
        np.add(P @ discounted, r, out=result[self.states])

    def sweep(self, values: Floats, result: Floats, follows: int) -> None:
        """Sweep in place, up and down: twice over every action, then along the policy."""
        own, policy = values.copy(), self.policy.copy()
        for turn in range(2):
            self._sweep(self.T, self.R, own, policy, turn)
        self._adopt(policy)
        unused = np.empty_like(policy)
        for turn in range(follows):
            self._sweep(*self.chain(), own, unused, turn)
        result[self.states] = own[self.states]

    def _sweep(self, T: Matrix, R: Floats, values: Floats, policy: Ints, turn: int) -> None:
        table = T.indptr.view(np.uint32), T.indices.view(np.uint32), T.data, R, self.gamma
        SWEEP(True, *table, values, policy, self.states.start, turn % 2 == 0)

    def _adopt(self, policy: Ints) -> None:
        if not np.array_equal(policy, self.policy):
            self.policy, self._chain = policy, None


class _Iteration:
    """The blocks read the old values and write their share of the new, so threads never race."""

    def __init__(self, table: Table, tolerance: float, pool: ThreadPoolExecutor) -> None:
        self.table, self.pool, self.large = table, pool, table.T.nnz >= LARGE
        n_states = table.shape[0]
        cuts = [0, n_states // 2, n_states] if self.large and n_states > 1 else [0, n_states]
        self.blocks = [_Block(table, *ends) for ends in zip(cuts, cuts[1:], strict=False)]
        self.tolerance = tolerance

    def each(self, work: Callable[..., None], values: Floats, **options: Any) -> Floats:
        result = np.empty_like(values)
        job = partial(work, **options)
        others = [self.pool.submit(job, block, values, result) for block in self.blocks[1:]]
        job(self.blocks[0], values, result)
        for other in others:
            other.result()
        return result

    def enough(self, values: Floats) -> float:
        """The spread of changes at which to stop. Tiny values get a tolerance to match."""
        tolerance = self.tolerance * min(1, np.abs(values).max())
        return max(tolerance * (1 - self.table.gamma), 2 * self.table.rounding(values))

    def back_up(self, values: Floats) -> tuple[Floats, float]:
        """One backup of every state, and the spread of the changes that it makes."""
        after = self.each(_Block.back_up, self.table.gamma * values)
        return after, float(np.ptp(after - values))

    def follow(self, values: Floats, spread: float, goal: float) -> tuple[Floats, bool]:
        """Evaluate the policy until the spread is down to `goal`; say whether that was quick."""
        for _ in range(10):
            for _ in range(3):
                before, values = values, self.each(_Block.follow, self.table.gamma * values)
            last, spread = spread, float(np.ptp(values - before))
            if spread <= goal:
                break
            if spread > 0.8 * last and self.large:
                return values, False
        return values, spread <= max(goal, 0.8 * last)

    def sweep(self, values: Floats) -> Floats:
        """Sweep in place until little changes."""
        for _ in range(MOST_ROUNDS):
            before, values = values, self.each(_Block.sweep, values, follows=FOLLOWS)
            if np.abs(values - before).max() <= self.enough(values) / 2:
                break
        return values

    def rows(self) -> Ints:
        return self.table.first_rows + np.concatenate([block.policy for block in self.blocks])

    def finish(self, values: Floats, after: Floats) -> tuple[Ints, Floats, float]:
        """The middle of MacQueen's bounds, which hold for the greedy policy's values too."""
        table, change = self.table, after - values
        rounding = max(table.rounding(values), table.rounding(after))
        for block in self.blocks:
            block.policy = (block.q >= after[block.states, None] - rounding).argmax(1)
        low, high, later = change.min(), change.max(), table.gamma / (1 - table.gamma)
        bound = later * (high - low) / 2 + 2 * rounding / (1 - table.gamma)
        return self.rows(), after + later * (low + high) / 2, float(bound)


FOLLOWS = 8


def iterate(table: Table, tolerance: float) -> tuple[Ints, Floats, float]:
    """The best policy, its values and their error bound, which is inf if this is too slow a way.

    Backing up all states at once suits a well-mixed world: the error soon becomes the same in
    every state, and the bounds take it out. On a map it stalls, and sweeps in place do better.
    """
    with ThreadPoolExecutor(1) as pool:
        run = _Iteration(table, tolerance, pool)
        values, swept, work = np.zeros(table.shape[0]), False, 0.0
        for turn in range(2000):
            after, spread = run.back_up(values)
            enough = run.enough(after)
            if spread <= enough:
                return run.finish(values, after)
            goal = max(enough / 2, spread * 0.1 ** (turn + 1))
            values, quick = run.follow(after, spread, goal)
            # A round follows the policy up to 30 times, and each gains a factor of gamma at least.
            cost = table.T.nnz * (4 + 30 / table.shape[1]) + 60 * table.shape[0] + 300_000
            rounds = math.log(spread / enough) / (30 * (1 - table.gamma)) if enough else math.inf
            work += cost
            if (quick and turn < 12) or work + rounds * cost < BRIEF:
                continue
            if swept or not run.large:
                break
            values, swept, work = run.sweep(_from_below(table)), True, 0.0
        return run.rows(), values, np.inf


def _from_below(table: Table) -> Floats:
    """Values that are surely too low. From there, a sweep carries good news along a whole path."""
    least = table.R[table.best_rows(table.R)].min() / (1 - table.gamma)
    return np.where(table.terminal, 0, least)
