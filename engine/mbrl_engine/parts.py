"""The register of models, planners and explorers.

A part is a NamedTuple that owns its few arrays and has ordinary methods:

- a model has `estimate(counts, s, a)`, which gives the pair's (reward, weight, spread) in the
  terms of `table.Table`;
- a planner has `update(learner, s)`, called after each step with the state just left;
- an explorer has `choose(learner, s, q, rng)`, which returns an action.

It may also have a class method `build(world, **parameters)`, and any of the members that the
`_...Defaults` classes below describe. Without `build`, its fields are its parameters.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from mbrl_engine.jit import Class, expose
from mbrl_engine.learner import Learner
from mbrl_engine.spec import Parameter
from mbrl_engine.table import Table

ROLES = ("model", "planner", "explorer")


class _ModelDefaults:
    start_value = 0.0  # U before any planning
    known_at = 1.0  # the tries that make a pair known
    spreads = False  # whether `estimate` can give a spread above zero
    plain = True  # False if it holds hopes or priors that a reported policy should not act on


class _PlannerDefaults:
    has_horizon = False  # True if it looks a fixed way ahead, so that gamma 1 needs no end

    def catch_up(self, learner: Learner) -> None:
        """Called once after a switch of parts, when any state's value may be out of date."""

    def prepare(self, learner: Learner, s: int) -> None:
        """Called before the explorer chooses in s."""

    def action_value(self, learner: Learner, s: int, a: int) -> float:
        """The Q(s, a) that the explorer sees."""
        return learner.lookahead(s, a)

    def fitted(self, learner: Learner) -> Self:
        """Not a kernel: this planner with buffers large enough for the counts' present size."""
        return self

    def effort(self, learner: Learner) -> float:
        """Not a kernel: roughly the most Q values that one step works out."""
        return 0.0

    def planned_on(self, learner: Learner) -> Table:
        """Not a kernel: the table that its backups read."""
        return learner.table


class _ExplorerDefaults:
    def reason(self, learner: Learner) -> str:
        """Not a kernel: why it made the latest choice, from the clock's `draw` and `level`."""
        return "the explorer's choice"


_REQUIRED = {"model": "estimate", "planner": "update", "explorer": "choose"}
_DEFAULTS = {"model": _ModelDefaults, "planner": _PlannerDefaults, "explorer": _ExplorerDefaults}


@dataclass(frozen=True)
class PartKind:
    role: str
    name: str
    summary: str
    parameters: tuple[Parameter, ...]
    cls: Any
    needs: str | None  # the one model that it works with, if it is particular


PARTS: dict[str, dict[str, PartKind]] = {role: {} for role in ROLES}


def _registrar(role: str) -> Callable[..., Callable[[Class], Class]]:
    def register(
        name: str, *parameters: Parameter, needs: str | None = None
    ) -> Callable[[Class], Class]:
        def decorate(cls: Class) -> Class:
            if not (hasattr(cls, "_fields") and hasattr(cls, _REQUIRED[role])):
                raise TypeError(f"a {role} is a NamedTuple with a method {_REQUIRED[role]!r}")
            if name in PARTS[role]:
                raise TypeError(f"there is already a {role} named {name!r}")
            for member, default in vars(_DEFAULTS[role]).items():
                if not member.startswith("_") and not hasattr(cls, member):
                    setattr(cls, member, default)
            summary = (inspect.getdoc(cls) or "").partition("\n")[0]
            declared = parameters or _inferred(getattr(cls, "build", cls))
            PARTS[role][name] = PartKind(role, name, summary, declared, cls, needs)
            return cls

        return decorate

    return register


def _inferred(build: Callable[..., Any]) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(name, argument.default, "")
        for name, argument in inspect.signature(build).parameters.items()
        if type(argument.default) in (int, float, str)
    )


model, planner, explorer = map(_registrar, ROLES)
expose(_PlannerDefaults)
