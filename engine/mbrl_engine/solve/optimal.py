"""The best values of a world, and a policy that attains them."""

from dataclasses import dataclass

from mbrl_engine.arrays import Floats, Ints
from mbrl_engine.errors import InputError
from mbrl_engine.solve.discounted import TOLERANCE, solve_discounted
from mbrl_engine.solve.table import dot, table_of
from mbrl_engine.solve.threads import one_thread
from mbrl_engine.solve.undiscounted import Loop, solve_undiscounted
from mbrl_engine.world import World


class Unbounded(InputError):
    """At gamma 1, a loop leaves some state with no finite value. The message names the loop."""


@dataclass(frozen=True)
class Solution:
    """The best values, and a policy that attains them."""

    values: Floats  # [s]
    policy: Ints  # [s]: an action; -1 at terminal states
    start_value: float
    error_bound: float  # neither the true U* nor the policy's true value is further from `values`


@one_thread
def solve(world: World, tolerance: float = TOLERANCE) -> Solution:
    """Solve the world to within `tolerance`, or as closely as floating point allows."""
    if not tolerance >= 0:
        raise InputError(f"the tolerance must be 0 or more, not {tolerance}")
    table = table_of(world)
    if world.gamma < 1:
        rows, values, bound = solve_discounted(table, tolerance)
    else:
        try:
            rows, values, bound = solve_undiscounted(table)
        except Loop as loop:
            raise _unbounded(world, loop) from None
    policy = rows - table.first_rows
    values[world.terminal], policy[world.terminal] = 0, -1
    values += 0.0  # turns -0.0 into 0.0
    return Solution(values, policy, dot(world.start, values), bound)


def _unbounded(world: World, loop: Loop) -> Unbounded:
    pairs = [divmod(int(row), world.n_actions) for row in loop.rows[:6]]
    steps = ", ".join(f"{world.actions[a]!r} in {world.states[s]!r}" for s, a in pairs)
    if len(loop.rows) > len(pairs):
        steps += f" and {len(loop.rows) - len(pairs):,} more"
    return Unbounded(
        f"at gamma 1 the value is unbounded: the loop of {steps} {loop.fault}; use a gamma below 1"
    )
