"""Synchronous value iteration, from the current U."""

from typing import NamedTuple, Self

import numpy as np

from mbrl_engine.arrays import Floats, Record, record
from mbrl_engine.jit import compiled
from mbrl_engine.learner import Learner
from mbrl_engine.spec import Parameter
from mbrl_engine.table import Table, bellman
from mbrl_engine.world import World

TOLERANCE = Parameter("tol", 1e-6, "stop when no value changes by this much", 1e-15, 1e6)
MAX_SWEEPS = 10_000
TYPICAL_SWEEPS = 100
RESIDUALS = 64  # how many of the latest sweeps' largest changes are kept


@compiled
class ValueIteration(NamedTuple):
    tolerance: float
    swept: Floats  # [s]: this sweep's new values, which replace U when it ends
    residuals: Floats  # a ring: each sweep's largest change
    latest: Record

    @classmethod
    def of(cls, world: World, tolerance: float) -> Self:
        latest = record(sweeps=int, running=int, capped=int)
        return cls(tolerance, np.zeros(world.n_states), np.zeros(RESIDUALS), latest)

    def converge(self, learner: Learner, table: Table) -> None:
        """Sweep every state until the largest change is below the tolerance."""
        U, swept, latest = learner.U, self.swept, self.latest
        latest["sweeps"], latest["running"], latest["capped"] = 0, 1, 0
        residual = np.inf
        while residual >= self.tolerance:
            if latest["sweeps"] == MAX_SWEEPS:
                latest["capped"] = 1
                learner.clock["capped"] += 1
                break
            learner.probe.poll()
            mean_U = learner.mean_value()
            for s in range(len(U)):
                swept[s] = bellman(table, U, mean_U, s)
                learner.report_backup(s, U[s], swept[s])
            residual, sum_U = 0.0, 0.0
            for s in range(len(U)):
                residual = max(residual, abs(swept[s] - U[s]))
                U[s] = swept[s]
                sum_U += swept[s]
            learner.clock["sum_U"] = sum_U
            self.residuals[latest["sweeps"] % RESIDUALS] = residual
            latest["sweeps"] += 1
        latest["running"] = 0
