"""Tabular model-based reinforcement learning: `import mbrl_engine as mb`.

Names load on first use, so that importing one module does not import them all.
"""

import importlib
from typing import TYPE_CHECKING, Any

from mbrl_engine.solve import Solution, evaluate, solve

if TYPE_CHECKING:
    from mbrl_engine.agent import Agent as Agent
    from mbrl_engine.errors import InputError as InputError
    from mbrl_engine.run import Move as Move
    from mbrl_engine.run import Run as Run
    from mbrl_engine.world import World as World

_HOMES = {
    "Agent": "agent",
    "InputError": "errors",
    "Method": "methods",
    "Move": "run",
    "Parameter": "spec",
    "Run": "run",
    "Timeline": "timeline",
    "World": "world",
    "compiled": "jit",
    "explorer": "parts",
    "load_world": "worlds",
    "model": "parts",
    "planner": "parts",
}
__all__ = ["Solution", "evaluate", "solve"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
