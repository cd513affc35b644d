"""The belief screen: a Dirichlet's marginals, and five probability vectors drawn from it."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from mbrl_engine.belief import Belief
from mbrl_tui.draw.canvas import Canvas, cells, shorten
from mbrl_tui.draw.plot import MARKERS, Plot, Series, draw_plot
from mbrl_tui.draw.prose import Span, bar, hints, wrapped, write
from mbrl_tui.text import tally
from mbrl_tui.widgets import Picture

SAMPLES = 5
BY_HAND = Belief(("up", "stay", "slip"), (0, 0, 0), (1, 1, 1), 1.0)
_PRIORS = (0.0001, 0.001, 0.01, 0.03, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0)
_HINTS = [("↑↓", "outcome"), ("←→", "count"), ("+ -", "prior"), ("space", "draw")]


class BeliefScreen(Screen[int]):
    """In a lesson, it is dismissed with the number of pages to turn."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,d,q,ctrl+c", "dismiss", priority=True),
        Binding("up,k", "outcome(-1)", priority=True),
        Binding("down,j", "outcome(1)", priority=True),
        Binding("left,h", "count(-1)", priority=True),
        Binding("right,l", "count(1)", priority=True),
        Binding("pagedown", "count(-10)", priority=True),
        Binding("pageup", "count(10)", priority=True),
        Binding("plus,equals_sign", "prior(1)", priority=True),
        Binding("minus", "prior(-1)", priority=True),
        Binding("space", "draw", priority=True),
        Binding("enter", "dismiss(1)", priority=True),
        Binding("backspace", "dismiss(-1)", priority=True),
        Binding("tab", "swap", priority=True),
        Binding("0", "clear", priority=True),
    ]

    def __init__(self, real: Belief | None, pair: str, caption: str = "") -> None:
        """`real` is None where the selected state offers no action."""
        super().__init__()
        self._real, self._pair, self._caption = real, pair, caption
        self._on_real = real is not None
        self.belief, self._outcome, self._seed = real or BY_HAND, 0, 0
        self._picture = Picture(self._paint)

    def compose(self) -> ComposeResult:
        yield self._picture

    def _set(self, belief: Belief) -> None:
        self.belief = belief
        self._picture.redraw()

    def action_outcome(self, by: int) -> None:
        self._outcome = (self._outcome + by) % len(self.belief.names)
        self._picture.redraw()

    def action_count(self, by: int) -> None:
        counts = list(self.belief.counts)
        counts[self._outcome] = max(counts[self._outcome] + by, 0)
        self._set(replace(self.belief, counts=tuple(counts)))

    def action_clear(self) -> None:
        self._set(replace(self.belief, counts=(0,) * len(self.belief.counts)))

    def action_prior(self, by: int) -> None:
        beyond = [prior for prior in _PRIORS[::by] if (prior - self.belief.prior) * by > 0]
        self._set(replace(self.belief, prior=beyond[0] if beyond else self.belief.prior))

    def action_draw(self) -> None:
        self._seed += 1
        self._picture.redraw()

    def action_swap(self) -> None:
        self._on_real, self._outcome = not self._on_real and self._real is not None, 0
        self._set(self._real if self._real and self._on_real else BY_HAND)

    def _paint(self, canvas: Canvas) -> None:
        belief = self.belief
        real = self._on_real and self._real and belief.counts == self._real.counts
        about = (
            f"where ({self._pair}) leads, from the run's counts" if real else "counts set by hand"
        )
        write(canvas, 1, 0, [Span("Belief  ", "accent", True), about])
        parameters = ", ".join(f"{alpha:.4g}" for alpha in belief.alpha)
        write(
            canvas,
            1,
            1,
            [
                f"Dirichlet({parameters})",
                Span(f" = counts + prior {belief.prior:.3g} a state", "faint"),
            ],
        )
        caption = wrapped([Span(self._caption, bold=True)], canvas.width - 2) * bool(self._caption)
        for y, line in enumerate(caption, canvas.height - 1 - len(caption)):
            write(canvas, 1, y, line)
        rows, bottom = len(belief.names) + 2, canvas.height - 1 - len(caption)
        plot = Canvas(canvas.width - 2, bottom - rows - 3, canvas.palette)
        draw_plot(plot, _marginals(belief))
        canvas.paste(plot, 1, 2)
        table = Canvas(canvas.width - 2, rows, canvas.palette)
        self._draw_table(table)
        canvas.paste(table, 1, bottom - rows)
        swap = [("tab", "a plain example" if self._on_real else "real counts")] * bool(self._real)
        keys = [("enter", "next page")] * bool(caption) + [*_HINTS, *swap, ("0", "clear")]
        footer = hints([*keys, ("esc", "close")], canvas.width - 2)
        write(canvas, 1, canvas.height - 1, footer)

    def _draw_table(self, canvas: Canvas) -> None:
        belief, palette = self.belief, canvas.palette
        rng = np.random.default_rng(self._seed)
        samples = [belief.draw(rng) for _ in range(SAMPLES)]
        names = min(max(7, *(len(cells(name)) for name in belief.names)), 14)
        left = names + 17
        each = (canvas.width - left) // SAMPLES
        canvas.text(3, 0, f"{'outcome':<{names}} count  mean", palette.faint)
        for n in range(SAMPLES):
            canvas.text(left + n * each, 0, shorten(f"sample {n + 1}", each - 1), palette.faint)
        for i, name in enumerate(belief.names):
            ink, chosen = palette.series[i % len(palette.series)], i == self._outcome
            canvas.text(
                0,
                i + 1,
                f"{'▸' if chosen else ' '}{MARKERS[i]} {shorten(name, names)}",
                ink,
                bold=chosen,
            )
            count = tally(belief.counts[i], 4)
            count = f"[{count}]" if chosen else f"{count} "
            canvas.text(names + 3, i + 1, f"{count:>7} {belief.mean[i]:.2f}", bold=chosen)
            for n, sample in enumerate(samples):
                x = canvas.text(left + n * each, i + 1, f"{sample[i]:.2f}")
                canvas.text(x + 1, i + 1, bar(round(sample[i], 2), each - 6), ink)


def _marginals(belief: Belief) -> Plot:
    # The means are among the points, so that a sharp peak is not missed.
    x = np.unique(np.concatenate([np.linspace(0, 1, 400), belief.mean]).clip(0.002, 0.998))
    series = [Series(name, x, belief.density(i, x)) for i, name in enumerate(belief.names)]
    inner = (x > 0.02) & (x < 0.98)  # a density may run off to infinity at either end
    top = max(float(np.asarray(line.y)[inner].max()) for line in series)
    return Plot(
        series,
        "probability",
        "density",
        x_range=(0, 1),
        y_range=(0, 1.1 * max(top, 1)),
        marks_peaks=True,
    )
