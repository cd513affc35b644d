"""A learner for your own loop: you supply the world."""

import operator

import numpy as np

from mbrl_engine.arrays import Floats, Ints
from mbrl_engine.errors import InputError
from mbrl_engine.methods import Method
from mbrl_engine.run import Move, Run
from mbrl_engine.world import World, check_size


class Agent:
    """Call `act` for an action, and `observe` with what came of it.

    Optimistic and Bayesian methods need `reward_range`, the least and most that one step pays.
    """

    def __init__(
        self,
        n_states: int,
        n_actions: int,
        method: str | Method = "mbie",
        gamma: float = 0.95,
        reward_range: tuple[float, float] | None = None,
        seed: int = 0,
    ) -> None:
        n_states, n_actions = _index(n_states, "n_states"), _index(n_actions, "n_actions")
        check_size(n_states, n_actions)
        if reward_range is not None and not -np.inf < reward_range[0] <= reward_range[1] < np.inf:
            raise InputError("reward_range is (lowest, highest), both finite")
        # One more state stands for "terminated": the state that the caller reaches may be an
        # ordinary one at other times. The table is never used, as every step is dictated.
        s, a = np.divmod(np.arange(n_states * n_actions), n_actions)
        world = World.from_outcomes(
            *(s, a, np.full(len(s), n_states), np.ones(len(s)), np.zeros(len(s))),
            states=n_states + 1,
            actions=n_actions,
            gamma=gamma,
            name="this agent",
            reward_range=reward_range or (0.0, 1.0),
        )
        self._begin(Run(world, method, seed), n_states)
        self._end: int | None = n_states

    @classmethod
    def for_world(cls, world: World, method: str | Method = "mbie", seed: int = 0) -> "Agent":
        """An agent that knows what a learner in `world` knows in advance, such as its terminals."""
        agent = cls.__new__(cls)
        agent._begin(Run(world, method, seed), world.n_states)
        agent._end = None
        return agent

    def _begin(self, run: Run, n_states: int) -> None:
        self.run, self.n_states = run, n_states

    def act(self, s: int) -> int:
        """The action to take in state s."""
        return self.run.ask(self._state(s))

    def observe(
        self, s: int, a: int, r: float, s2: int, terminated: bool = False, truncated: bool = False
    ) -> None:
        """Learn from one step. Only termination ends the value; truncation ends just the episode."""
        low, high = self.run.world.reward_range
        slack = 1e-6 * (abs(low) + abs(high))  # rewards often come as 32-bit floats
        if not self.run.learner.model.plain and not low - slack <= r <= high + slack:
            raise InputError(
                f"the reward {r:g} is outside reward_range=({low:g}, {high:g}), which "
                f"{self.run.method} relies on; give the Agent the true range"
            )
        reached = self._end if terminated and self._end is not None else self._state(s2)
        ended = bool(terminated or truncated)
        self.run.take(Move(_index(a, "an action"), self._state(s), float(r), reached, ended))

    @property
    def values(self) -> Floats:
        """U(s), the planner's values."""
        return self.run.values[: self.n_states]

    @property
    def policy(self) -> Ints:
        """The action learned for each state, without optimism or priors."""
        return self.run.policy[: self.n_states]

    def _state(self, s: int) -> int:
        number = _index(s, "a state")
        if not 0 <= number < self.n_states:
            raise InputError(f"a state is a number from 0 to {self.n_states - 1}, not {number}")
        return number


def _index(value: int, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"{what} must be a whole number, not {value!r}") from None
