"""Running trials to the end: cut their seeds into batches, and keep the workers fed."""

import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress

from mbrl_engine.errors import InputError
from mbrl_engine.experiments.pool import LocalPool, Pool
from mbrl_engine.experiments.tally import Tally
from mbrl_engine.experiments.trial import Batch, Trial, perform

_LARGEST_BATCH = 250  # runs
_POLL = 0.05  # seconds
_PROCESSES_PAY = 1.5  # seconds that they must promise to save, since each loads numba afresh


class Gathering:
    """The trials' tallies, which `run` fills. Another thread may watch them, or call `stop`."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.tallies = [Tally(trial) for trial in trials]
        self.wanted = sum(len(trial.seeds) for trial in trials)
        self.overlap = 1.0  # how many workers were busy, on average
        self._stopping = threading.Event()

    @property
    def finished(self) -> int:
        return sum(tally.count for tally in self.tallies)

    def stop(self) -> None:
        """Make `run` return soon, with the runs that have finished."""
        self._stopping.set()

    def run(
        self,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: Callable[[], object] = lambda: None,
    ) -> None:
        """Work on `jobs` cores (all by default) or on a Dask cluster, calling `progress` often."""
        if scheduler is None:
            pool: Pool = LocalPool(jobs)
        elif jobs is not None:
            raise InputError("give jobs or a scheduler, not both")
        else:
            from mbrl_engine.experiments.cluster import ClusterPool

            pool = ClusterPool(scheduler)
        try:
            self._feed(pool, progress)
        finally:
            for tally in self.tallies:
                tally.close()
            pool.abandon({tally.trial.key for tally in self.tallies})

    def _feed(self, pool: Pool, progress: Callable[[], object]) -> None:
        supplies = [_Supply(tally) for tally in self.tallies]
        sent: dict[Future[Batch], _Supply] = {}
        returned: queue.SimpleQueue[Future[Batch]] = queue.SimpleQueue()
        began, busy = time.perf_counter(), 0.0
        while self.finished < self.wanted and not self._stopping.is_set():
            while len(sent) < 2 * pool.size and (supply := _next_in_turn(supplies, pool)):
                future = pool.submit(perform, pool.share(supply.trial), supply.take(pool))
                sent[future] = supply
                future.add_done_callback(returned.put)
            with suppress(queue.Empty):
                future = returned.get(timeout=_POLL)
                if future.cancelled():
                    raise InputError("the cluster went away before the work was done")
                batch = future.result()
                sent.pop(future).receive(batch)
                busy += batch.preparing + batch.working
                self.overlap = max(busy / (time.perf_counter() - began), 1.0)
                if sum(supply.waiting_ahead for supply in supplies) > _PROCESSES_PAY * pool.size:
                    pool.use_processes()
            progress()


class _Supply:
    """One trial's seeds, and what its runs have cost so far."""

    def __init__(self, tally: Tally) -> None:
        self.tally, self.trial = tally, tally.trial
        self.left = self.trial.seeds
        self._runs, self._working, self._computing = 0, 0.0, 0.0

    def take(self, pool: Pool) -> range:
        """The next batch. Batches start small to show something soon, and end small to share."""
        fitting = pool.batch_seconds * self._runs / max(self._working, 1e-9)
        size = math.ceil(min(fitting, 3 * self._runs, len(self.left) / pool.size, _LARGEST_BATCH))
        seeds, self.left = self.left[: size or 1], self.left[size or 1 :]
        return seeds

    def receive(self, batch: Batch) -> None:
        self.tally.add(batch)
        self._runs += len(batch.seeds)
        self._working += batch.working
        self._computing += batch.computing

    @property
    def waiting_ahead(self) -> float:
        """The seconds that threads will spend waiting for the GIL, once there is enough to tell."""
        if self._working < 0.3:
            return 0.0
        return (self._working - self._computing) / self._runs * len(self.left)


def _next_in_turn(supplies: list[_Supply], pool: Pool) -> _Supply | None:
    """The trial that is furthest behind, so that all fill in together.

    One that has run far past a slow batch waits for it, which bounds the rows held back.
    """
    ready = (s for s in supplies if s.left and len(s.tally.early) < 16 * pool.size)
    return max(ready, key=lambda s: len(s.left) / len(s.trial.seeds), default=None)
