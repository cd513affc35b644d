"""The best total reward in a number of steps."""

import math
from functools import cache

import numpy as np
import pytest
from pytest import approx

from mbrl_engine.solve import BestTotals, best_episode_total, best_totals, totals
from mbrl_engine.worlds import load_world
from small_worlds import drawn, written


@pytest.mark.parametrize(
    ("name", "steps", "total"),
    [
        ("trail", 2000, 1700.97),
        ("chain", 1000, 3665.83),
        ("loop", 1000, 400),
        ("loop", 10**9 + 4, 4e8),
        ("grid", 1000, 92.10),
        ("grid:size=10", 2000, 86.90),
        ("maze", 14 * 10**8 + 13, 10**8),
    ],
)
def test_known_optima(name, steps, total):
    assert best_totals(load_world(name), [steps]) == approx([total], abs=0.005)


def by_recursion(world, steps):
    @cache
    def afresh(left):
        return sum(p * best(s, 0, left) for s, p in enumerate(world.start) if p)

    @cache
    def best(s, age, left):
        if left == 0:
            return 0
        if world.terminal[s] or 0 < world.time_limit == age:
            return afresh(left)
        age += world.time_limit > 0
        spans = (world.outcomes(s, a) for a in np.flatnonzero(world.offered[s]))
        return max(
            sum(
                world.probability[k] * (world.reward[k] + best(world.next_state[k], age, left - 1))
                for k in range(span.start, span.stop)
            )
            for span in spans
        )

    return [afresh(left) for left in range(steps)]


@pytest.mark.parametrize("time_limit", [0, 1, 3])
def test_against_recursion(time_limit):
    for seed in range(25):
        world = drawn(seed, 0.9, time_limit=time_limit)
        expected, yardstick = by_recursion(world, 250), BestTotals(world)
        assert yardstick(np.arange(10)) == approx(expected[:10], abs=1e-7)
        assert yardstick(np.arange(250)) == approx(expected, abs=1e-7)


def test_a_richer_loop_behind_a_toll_wins_in_the_end():
    rows = ("A", "stay", "A", 1, 1), ("A", "go", "B", 1, -100), ("B", "stay", "B", 1, 1.125)
    assert best_totals(written(0.9, *rows), [500, 8001]) == approx([500, 8900])


def test_when_the_work_runs_out(monkeypatch):
    grid = load_world("grid:size=10")
    exact = best_totals(grid, 10**6)
    monkeypatch.setattr(totals, "MOST_WORK", 3e7)
    assert best_totals(grid, 10**6) == approx(exact, rel=1e-3)
    monkeypatch.setattr(totals, "MOST_WORK", 0)
    assert best_totals(grid, [16, 10**6]) == approx([0, math.nan], nan_ok=True)


def test_one_episode():
    assert best_episode_total(load_world("riverswim:variant=osband")) == approx(3.397264)
    assert best_episode_total(load_world("421")) == approx(332.475166)
    assert best_episode_total(load_world("maze")) == approx(1)
    assert math.isnan(best_episode_total(load_world("trail")))
