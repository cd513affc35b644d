"""Tabular model-based reinforcement learning: `import mbrl_engine as mb`.

Names load on first use, so that importing one module does not import them all.
"""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mbrl_engine.agent import Agent as Agent
    from mbrl_engine.errors import InputError as InputError
    from mbrl_engine.experiments.experiment import experiment as experiment
    from mbrl_engine.explorers.picking import pick_any as pick_any
    from mbrl_engine.explorers.picking import pick_best as pick_best
    from mbrl_engine.fit import fit as fit
    from mbrl_engine.gym import make_env as make_env
    from mbrl_engine.jit import compiled as compiled
    from mbrl_engine.methods import Method as Method
    from mbrl_engine.parts import explorer as explorer
    from mbrl_engine.parts import model as model
    from mbrl_engine.parts import planner as planner
    from mbrl_engine.plugins import load_plugin as load_plugin
    from mbrl_engine.run import Move as Move
    from mbrl_engine.run import Run as Run
    from mbrl_engine.saves import load as load
    from mbrl_engine.saves import save as save
    from mbrl_engine.solve import Solution as Solution
    from mbrl_engine.solve import evaluate as evaluate
    from mbrl_engine.solve import solve as solve
    from mbrl_engine.spec import Parameter as Parameter
    from mbrl_engine.timeline import Timeline as Timeline
    from mbrl_engine.world import World as World
    from mbrl_engine.worlds import load_world as load_world
    from mbrl_engine.worlds import register_world as register_world

_HOMES = {
    name: module
    for module, names in {
        "agent": "Agent",
        "errors": "InputError",
        "experiments": "experiment",
        "explorers.picking": "pick_any pick_best",
        "fit": "fit",
        "gym": "make_env",
        "jit": "compiled",
        "methods": "Method",
        "parts": "explorer model planner",
        "plugins": "load_plugin",
        "run": "Move Run",
        "saves": "load save",
        "solve": "Solution evaluate solve",
        "spec": "Parameter",
        "timeline": "Timeline",
        "world": "World",
        "worlds": "load_world register_world",
    }.items()
    for name in names.split()
}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = vars(self)[name] = getattr(
            importlib.import_module(f".{_HOMES[name]}", __name__), name
        )
        return found

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the module `solve` or `fit` would hide the function of that name.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *_HOMES})


if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)
sys.modules[__name__].__class__ = _Package
