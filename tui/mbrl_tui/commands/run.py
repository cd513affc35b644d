"""`mbrl-tui run`: several methods, many runs of each, with no screen."""

from functools import partial
from typing import TYPE_CHECKING

import click

from mbrl_tui.commands.plugin_option import plugin_option
from mbrl_tui.commands.working import blaming_plugins, jobs_option, scheduler_option

if TYPE_CHECKING:
    from mbrl_engine.experiments import Experiment


@click.command("run")
@click.argument("world", metavar="WORLD")
@click.option("--method", "methods", metavar="M", multiple=True, help="Repeat it to compare.")
@click.option("--steps", metavar="N", help="Steps in each run; 2000 by default.")
@click.option("--episodes", metavar="N", help="Episodes in each run, in place of steps.")
@click.option("--runs", metavar="K", default="1", help="Runs of each method; 1 by default.")
@click.option("--seed", metavar="N", default="0", help="The first run's seed; the rest count up.")
@click.option("--gamma", metavar="G", help="The discount, from 0 to 1, in place of the world's.")
@click.option(
    "--sweep", metavar="m=1,3,10", multiple=True, help="Try each value. Repeat for a grid."
)
@jobs_option
@scheduler_option
@click.option("--csv", metavar="FILE", help="Write one row for each run here.")
@click.option("--curves", metavar="FILE", help="Write the mean curves here, as CSV.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@plugin_option
@blaming_plugins()
def command(
    world: str,
    methods: tuple[str, ...],
    steps: str | None,
    episodes: str | None,
    runs: str,
    seed: str,
    gamma: str | None,
    sweep: tuple[str, ...],
    jobs: int | None,
    scheduler: str | None,
    csv: str | None,
    curves: str | None,
    as_json: bool,
) -> None:
    """Let methods learn in a world, and compare them.

    For example: mbrl-tui run trail --method egreedy --method rmax --sweep m=3,10 --runs 20

    Ctrl-C stops the work and reports the runs that have finished.
    """
    from mbrl_engine.experiments.experiment import EPISODES, RUNS, STEPS, Experiment
    from mbrl_engine.experiments.sweep import read_sweep
    from mbrl_engine.methods import DEFAULT
    from mbrl_engine.spec import GAMMA, SEED
    from mbrl_tui.commands.working import work_and_report

    _check_outputs(world, csv, curves)
    experiment = Experiment(
        world,
        methods or DEFAULT,
        steps=None if steps is None else int(STEPS.read(steps)),
        episodes=None if episodes is None else int(EPISODES.read(episodes)),
        runs=int(RUNS.read(runs)),
        seed=int(SEED.read(seed)),
        gamma=None if gamma is None else float(GAMMA.read(gamma)),
        sweep=read_sweep(sweep),
    )
    work_and_report(
        experiment.gathering,
        partial(experiment.run, jobs, scheduler),
        partial(_report, experiment, csv, curves, as_json),
    )


def _check_outputs(world: str, csv: str | None, curves: str | None) -> None:
    from os.path import isfile, realpath

    from mbrl_engine.errors import InputError
    from mbrl_engine.formats.export import check_writable
    from mbrl_engine.plugins import loaded

    taken = {
        realpath(path): "which this command reads"
        for path in (world, *map(str, loaded()))
        if isfile(path)
    }
    for option, path in (("--csv", csv), ("--curves", curves)):
        if path is not None:
            check_writable(path)
            if realpath(path) in taken:
                raise InputError(f"{option} would overwrite {path}, {taken[realpath(path)]}")
            taken[realpath(path)] = f"which {option} writes"


def _report(experiment: "Experiment", csv: str | None, curves: str | None, as_json: bool) -> None:
    from mbrl_engine.experiments import records
    from mbrl_tui.commands.output import print_json

    # A closed pipe must not cost the files, nor a full disk the printed results.
    try:
        if csv is not None:
            records.write_runs(experiment, csv)
        if curves is not None:
            records.write_curves(experiment, curves)
    finally:
        if as_json:
            print_json(records.document(experiment))
        else:
            from mbrl_tui.commands.run_report import print_results

            print_results(experiment)
