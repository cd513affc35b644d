import json

import pytest
from click.testing import CliRunner

from mbrl_tui.cli import main


def mbrl(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sovle hex", "did you mean 'solve'?"),
        ("Run hex", "did you mean 'run'?"),
        ("solve", "Missing argument 'WORLD'"),
        ("solve hex --gama 1", "--gamma"),
        ("solve hex --gamma nan", "gamma must be a number from 0 up to 1"),
        ("run hex --steps 0", "steps must be a whole number"),
        ("bot --games -1", "--games"),
    ],
)
def test_a_wrong_argument_gets_one_line(arguments, cause):
    result = mbrl(*arguments.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr


def test_a_log_that_ends_in_a_trap_is_still_fitted(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("s,a,r,sp\nA,go,-5,end\nA,jump,-1,pit\npit,jump,-1,pit\n")
    document = json.loads(mbrl("fit", log, "--gamma", 1, "--json").stdout)
    assert document["values"] == {"A": -5, "pit": None, "end": 0}
    assert document["policy"]["A"] == "go" and "'jump' in 'pit'" in document["trap"]


def test_a_value_and_an_action_on_each_line_is_a_policy(tmp_path):
    world, policy = tmp_path / "world.csv", tmp_path / "solution.txt"
    world.write_text("s,a,sp,p,r\n0,0,1,1,1\n0,1,1,1,3\n")
    policy.write_text("1.000000 0\n0.000000 -1\n")
    document = json.loads(mbrl("solve", world, "--policy", policy, "--json").stdout)
    assert (document["start_value"], document["optimal_start_value"]) == (1, 3)
