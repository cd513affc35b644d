"""Exact answers about a known world: the best values, a policy's values, and the best totals."""

from mbrl_engine.solve.evaluation import action_values, evaluate, start_value
from mbrl_engine.solve.grading import Grade, Mistake, grade
from mbrl_engine.solve.optimal import Solution, Unbounded, solve
from mbrl_engine.solve.totals import BestTotals, best_episode_total, best_totals

__all__ = [
    "BestTotals",
    "Grade",
    "Mistake",
    "Solution",
    "Unbounded",
    "action_values",
    "best_episode_total",
    "best_totals",
    "evaluate",
    "grade",
    "solve",
    "start_value",
]
