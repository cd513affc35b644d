"""Adding up a trial's rows, so that neither the batches' sizes nor their order can show."""

import threading
from typing import NamedTuple

import numpy as np

from mbrl_engine.arrays import Floats, Ints
from mbrl_engine.experiments.trial import Batch, Trial


class Summary(NamedTuple):
    seeds: Ints  # [run]
    kept: Floats  # [run, column]: the trial's leading columns
    mean: Floats  # [column]: over the runs, for all columns
    stderr: Floats  # NaN for a single run


class Tally:
    """Running sums, so that curves take the same memory for any number of runs."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.count = 0
        self.learning = 0.0  # seconds, over all workers
        self.early: dict[int, Batch] = {}  # by first seed: batches that wait for those before
        self._kept = np.empty((0, 1 + trial.kept))  # the seed, and then the kept columns
        # Sums are taken about the first row, so that squaring large totals loses no digits.
        self._origin, self._sum, self._squares = np.zeros((3, trial.width))
        self._lock = threading.Lock()

    def add(self, batch: Batch) -> None:
        self.early[batch.seeds.start] = batch
        while (following := self.trial.seeds.start + self.count) in self.early:
            self._fold(self.early.pop(following))

    def close(self) -> None:
        """After a stop, count the batches that were waiting for one that will not come."""
        for seed in sorted(self.early):
            self._fold(self.early.pop(seed))

    def summary(self) -> Summary:
        """The runs so far. It is safe to call this from another thread."""
        with self._lock, np.errstate(invalid="ignore", divide="ignore"):
            n, kept = self.count, self._kept[: self.count]
            spread = np.maximum(self._squares - self._sum**2 / n, 0)
            stderr = np.sqrt(spread / (n - 1) / n)
            return Summary(
                kept[:, 0].astype(np.int64), kept[:, 1:], self._origin + self._sum / n, stderr
            )

    def _fold(self, batch: Batch) -> None:
        rows, count = batch.rows, self.count + len(batch.rows)
        with self._lock, np.errstate(invalid="ignore"):
            if count > len(self._kept):
                self._kept = np.resize(self._kept, (2 * count, self._kept.shape[1]))
            self._kept[self.count : count, 0] = batch.seeds
            self._kept[self.count : count, 1:] = rows[:, : self.trial.kept]
            if not self.count:
                self._origin = np.where(np.isfinite(rows[0]), rows[0], 0)
            offsets = rows - self._origin
            sums = _added_in_turn(self._sum, offsets), _added_in_turn(self._squares, offsets**2)
            self._sum, self._squares, self.count = *sums, count
            self.learning += batch.learning


def _added_in_turn(start: Floats, rows: Floats) -> Floats:
    """Unlike `sum`, `cumsum` promises the order of its additions, and so their rounding."""
    total: Floats = np.cumsum(np.vstack([start, rows]), axis=0)[-1].copy()
    return total
