"""Planners: each keeps the values U up with a table that changes at every step."""

from mbrl_engine.planners import bamcp, exact, full, prioritized, randomized, sampling

__all__ = ["bamcp", "exact", "full", "prioritized", "randomized", "sampling"]
