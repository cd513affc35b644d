"""Planners: each keeps the values U up with a table that changes at every step."""

from mbrl_engine.planners import full, prioritized, randomized, sampling

__all__ = ["full", "prioritized", "randomized", "sampling"]
