"""The full update: solve the estimated model again."""

from typing import NamedTuple, Self

from mbrl_engine.jit import compiled
from mbrl_engine.learner import Learner
from mbrl_engine.parts import planner
from mbrl_engine.planners.iteration import TOLERANCE, TYPICAL_SWEEPS, ValueIteration
from mbrl_engine.planners.schedule import EVERY, PER, Schedule
from mbrl_engine.world import World


@planner("full", TOLERANCE, EVERY, PER)
@compiled
class Full(NamedTuple):
    """Value iteration over every state, to convergence."""

    iteration: ValueIteration
    schedule: Schedule

    @classmethod
    def build(cls, world: World, tol: float, every: int, per: str) -> Self:
        return cls(ValueIteration.of(world, tol), Schedule.of(world, every, per))

    def effort(self, learner: Learner) -> float:
        return float(TYPICAL_SWEEPS * learner.table.reward.size)

    def update(self, learner: Learner, s: int) -> None:
        if self.schedule.due(learner.clock["ended"]):
            self.catch_up(learner)

    def catch_up(self, learner: Learner) -> None:
        self.iteration.converge(learner, learner.table, False)
