"""One plug-in of each kind. Copy this file, change it, and try:

mbrl-tui corridor --plugin example.py --method dyna:planner=backward,explorer=curious
"""

from typing import NamedTuple

import numpy as np

import mbrl_engine as mb


@mb.planner
@mb.compiled
class Backward(NamedTuple):
    """Backs up the states just visited, newest first."""

    trace: np.ndarray  # a ring of the latest states

    @classmethod
    def build(cls, world, depth=8):
        return cls(np.zeros(depth, int))

    def update(self, learner, s):
        step, depth = learner.clock["step"], len(self.trace)
        self.trace[step % depth] = s
        for back in range(min(step + 1, depth)):
            learner.backup(self.trace[(step - back) % depth])


@mb.explorer
@mb.compiled
class Curious(NamedTuple):
    """The best action, after a bonus for those that are little tried."""

    bonus: float = 2.0

    def choose(self, learner, s, q, rng):
        return mb.pick_best(q + self.bonus / (1 + learner.counts.tries[s]), rng)


@mb.model
@mb.compiled
class Wary(NamedTuple):
    """Maximum likelihood, less a penalty that fades as a pair is tried."""

    penalty: float = 0.1

    def estimate(self, counts, s, a):
        n = counts.tries[s, a]
        if n == 0:
            return 0.0, 0.0, 0.0
        return (counts.rho[s, a] - self.penalty) / n, 1 / n, 0.0


@mb.register_world
def corridor(length=6, slip=0.1):
    """A slippery corridor with a prize at the far end."""
    rows = []
    for s in range(length):
        for action, move in enumerate((-1, 1)):
            for chance, s2 in ((1 - slip, max(s + move, 0)), (slip, s)):
                rows.append((s, action, s2, chance, float(s2 == length)))
    return mb.World.from_outcomes(
        *zip(*rows, strict=True),
        states=length + 1,  # the last has no rows, so it is terminal
        actions=["left", "right"],
        gamma=0.95,
        start=[1] + [0] * length,
    )
