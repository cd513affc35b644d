"""An experiment's results as a plot and as rows of text, for the command line and the app."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mbrl_engine.experiments import Experiment, Result
from mbrl_engine.experiments.experiment import mean
from mbrl_engine.experiments.intervals import margin
from mbrl_engine.experiments.lag import lag_marks
from mbrl_engine.experiments.learning import late_start
from mbrl_tui.draw.palette import Palette
from mbrl_tui.draw.plot import Plot, Series

HEADER = ("method", "total", "regret", "learned", "policy", "backups", "seconds")
MOST_CURVES = 8  # the palette's colours


def figure(value: float) -> str:
    """A number to about four figures, or a dash if it is unknown."""
    size = abs(value)
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(value)
    if size >= 1e12 or 0 < size < 1e-3:
        return f"{value:.2e}"
    for scale, suffix in ((1e9, "G"), (1e6, "M")):
        if size >= scale:
            return f"{value / scale:.4g}{suffix}"
    decimals = 3 - max(math.floor(math.log10(size)), 0) if size else 0
    return f"{value:z.{max(decimals, 0)}f}"


def with_error(value: float, error: float) -> str:
    """`value ± error`, or the value alone if its error is unknown."""
    if math.isnan(error):
        return figure(value)
    short = f"{error:.2g}" if error < 10 else f"{error:.0f}" if error < 1e6 else figure(error)
    return f"{figure(value)} ± {short}"


def percent(share: float) -> str:
    """A share that is not quite none or all does not show as 0% or 100%."""
    if math.isnan(share):
        return "-"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.02 else f"{share:.0%}"


def result_row(result: Result) -> list[str]:
    return [
        result.method,
        with_error(result.mean_total, result.stderr),
        figure(0 if abs(result.regret) < 1e-12 * abs(result.mean_total) else result.regret),
        percent(result.share_learned),
        figure(mean(result.policy_values)),
        figure(result.backups_per_step),
        f"{result.seconds:.2f}" if result.seconds >= 0.01 else f"{result.seconds:.4f}",
    ]


def best_row(experiment: Experiment) -> list[str]:
    best = experiment.best
    return ["best possible", figure(best.curve[-1]), "", "", figure(best.policy_value), "", ""]


def learned_means(experiment: Experiment) -> str:
    unit, last = experiment.unit, experiment.length - late_start(experiment.length)
    article = "an" if experiment.by_episode else "a"
    return f"over {experiment.best.bar:.4g} {article} {unit} in the last {last:,}"


def _banded(result: Result, marks: ArrayLike) -> Series:
    """The mean curve, with its 95% confidence band."""
    reach = margin(result.curve_stderr, result.runs)
    return Series(
        result.method, marks, result.curve, band=(result.curve - reach, result.curve + reach)
    )


def lag_range(series: Sequence[Series]) -> tuple[float, float]:
    """Four powers of ten. A planner that is exact runs along the bottom edge."""
    top = max(float(np.nanmax(line.y, initial=1e-3)) for line in series)
    return top / 1e4, top


def lags_plot(experiment: Experiment, results: Sequence[Result]) -> Plot:
    series = [_banded(result, lag_marks(experiment.length)) for result in results]
    return Plot(series, "step", "U's lag", log_x=True, log_y=True, y_range=lag_range(series))


def curves_plot(experiment: Experiment, results: Sequence[Result], palette: Palette) -> Plot:
    marks, best = experiment.marks, experiment.best.curve
    series = [_banded(result, marks) for result in results[:MOST_CURVES]]
    if np.isfinite(best[1:]).any():
        series.append(Series("best", marks, best, palette.faint, dashed=True))
    return Plot(series, experiment.unit, "total reward")
