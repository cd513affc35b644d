"""The root of a Bayes-adaptive search, for the queue pane and for Why."""

import math

from mbrl_engine.planners.search import RootReport
from mbrl_tui.draw.canvas import Canvas, shorten
from mbrl_tui.draw.prose import Line, Pieces, Span, bar, write, write_paragraphs
from mbrl_tui.panes.counts import short_action
from mbrl_tui.text import figure, number, plural, tally
from mbrl_tui.view import Moment


def report(moment: Moment) -> RootReport | None:
    planner = moment.run.machine.planner
    return planner.root_report(moment.learner) if hasattr(planner, "root_report") else None


def draw_root(canvas: Canvas, moment: Moment) -> None:
    root = report(moment)
    if root is None:
        advice = "This planner searches before each choice. The root's actions will show here."
        write_paragraphs(canvas, [[Span(advice, "faint")]])
        return
    width = min(max(canvas.width // 4, 6), 14)
    name = shorten(f"at {moment.state(root.state)}", width).ljust(width)
    write(canvas, 0, 0, [Span(f"{name}  value {'beliefs' if root.exact else ' visits'}", "faint")])
    ranked = sorted(root.actions, key=lambda row: -row.value if row.visits else math.inf)
    most = max(row.visits for row in ranked) or 1
    for y, row in enumerate(ranked, 1):
        name = shorten(short_action(moment.action(row.action)), width).ljust(width)
        numbers = f"{name} {number(row.value):>6} {tally(row.visits, 7):>7} "
        write(
            canvas,
            0,
            y,
            [numbers, Span(bar(row.visits / most, canvas.width - len(numbers)), "accent")],
        )


def progress(moment: Moment) -> Line:
    root, event = report(moment), moment.latest
    if not (root and event):
        return []
    action, worth = moment.action(int(event.x)), figure(event.y)
    ahead = f"{plural(root.horizon, 'step')} ahead of {moment.state(root.state)}"
    if root.exact:
        counted = f"action {root.done} of {root.total}"
        return [f"{counted}: over every belief {ahead}, {action} is worth {worth}"]
    counted = f"simulation {root.done:,} of {root.total:,}"
    return [f"{counted}, {ahead}: it began with {action} and returned {worth}"]


def beyond_the_mean(moment: Moment) -> list[Line]:
    """Each action's value to an agent that will learn from it, against its posterior mean."""
    root = report(moment)
    if root is None:
        return []
    line: Pieces = ["value = posterior mean + the rest:  "]
    for row in sorted((row for row in root.actions if row.visits), key=lambda row: -row.value)[:8]:
        gain = row.value - row.mean_value
        sum_ = f" {figure(row.value)} = {figure(row.mean_value)} "
        beyond = Span(f"{'+' if gain >= 0 else '−'} {figure(abs(gain))}  ", "accent", True)
        line += [Span(moment.action(row.action), "agent"), sum_, beyond]
    meaning = (
        "what learning is worth"
        if root.exact
        else "learning's worth, less the search's own detours"
    )
    return [[*line, Span(f"(the rest is {meaning})", "faint")]]
