"""The best values for gamma below 1, by the quickest method that suits the world."""

from dataclasses import replace

import numpy as np

from mbrl_engine.arrays import Floats, Ints
from mbrl_engine.solve.improve import first_of_tied, policy_iteration
from mbrl_engine.solve.linear import discounted_sum
from mbrl_engine.solve.table import Table

TOLERANCE = 1e-9


def solve_discounted(table: Table, tolerance: float) -> tuple[Ints, Floats, float]:
    """The best policy, its values and a bound on their error."""
    if table.dense:
        return _exactly(table, table.best_rows(table.R), tolerance)
    from mbrl_engine.solve.iterate import iterate

    rows, values, bound = iterate(table, tolerance)
    return (rows, values, bound) if bound < np.inf else _exactly(table, rows, tolerance)


def _exactly(table: Table, rows: Ints, tolerance: float) -> tuple[Ints, Floats, float]:
    def evaluate(rows: Ints) -> tuple[Ints, Floats]:
        return rows, discounted_sum(table.T[rows], table.R[rows], table.gamma)

    rows, values = policy_iteration(table, rows, evaluate, table.best_rows)
    q, rounding = table.lookahead(values), table.rounding(values)
    best = q[table.best_rows(q)]
    slack = max(rounding, min(100 * rounding, tolerance * (1 - table.gamma) / 2))
    rows = first_of_tied(table, q, best, slack)
    residual = max((best - values).max(), (values - q[rows]).max())
    bound = float(residual + rounding) / (1 - table.gamma)
    if bound > 1000 * tolerance and table.terminal.any():
        # Near gamma 1, episodes end long before the discount does.
        errors = replace(table, R=table.step_errors(values, rows))
        _, collected, doubt = _exactly(errors, rows, np.inf)
        bound = min(bound, float(collected.max()) + doubt)
    return rows, values, bound
