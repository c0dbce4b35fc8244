"""Pools of starts: how many there are, which rows they come from, and when they are enough."""

from functools import partial

import numpy as np

from latentia.arrays import Array
from latentia.engine.batch import LocalSource, Source
from latentia.engine.model import Model
from latentia.engine.race import race
from latentia.engine.runners import Goal, Runners
from latentia.engine.screening import Finalists, subsample
from latentia.engine.standings import at_best, ranking
from latentia.engine.starts import make_starts

_LABELS_AT_ONCE = 4_000_000


def default_starts(model: Model, n_cases: int) -> int:
    """The size of one pool: it grows with the class counts, and small problems get more."""
    n_latent = model.n_classes + model.structure.n_group_classes - 1
    if n_latent == 1:
        return 1
    per_class = max(block.starts_per_class for block in model.blocks)
    affordable = int(2e7 / ((n_cases + 100) * model.size))
    least = max(block.least_starts_per_class for block in model.blocks)
    return max(least * n_latent, min(affordable, per_class * (n_latent - 1)))


class Starter:
    """Makes pools of starts and races them. A given `start` also supplies what is held fixed."""

    def __init__(
        self, model: Model, n_starts: int | None, rng: np.random.Generator, start: Array | None
    ) -> None:
        self._model, self._n_starts, self._rng = model, n_starts, rng
        self._base = _neutral(model) if start is None else start
        self.lone = start is not None and self._count(0) == 1
        """Whether the given start is the only one."""

    def _count(self, n_cases: int) -> int:
        return self._n_starts or default_starts(self._model, n_cases)

    def screen(self, local: LocalSource, size: int) -> LocalSource:
        """About that many of the cases, as one batch."""
        if size < local.sample.n_cases:
            one_maximum = self.lone or self._model.n_classes == 1
            sample = subsample(local, size, None if one_maximum else self._base, self._rng)
        elif len(local.batches) == 1:
            return local
        else:
            sample = local.sample
        return LocalSource(self._model, sample, local.threads, whole=True)

    def race(
        self, source: Source, screen: LocalSource, size: int, ahead: Finalists, goal: Goal,
        most: int,
    ) -> Runners:  # fmt: skip
        """Race up to `most` pools on `source`. The starts that are `ahead` come first, and the
        others from `screen`, which was drawn to have `size` cases."""
        pool = partial(self._pool, source, screen, self._count(size), goal)
        runners = pool(ahead.thetas, ahead.origins)
        for _ in range(most - 1):
            if self.content(runners, goal):
                break
            runners = Runners.merged([runners, pool(ahead.thetas[:0], ahead.origins[:0])])
        return runners

    def _pool(
        self, source: Source, screen: LocalSource, count: int, goal: Goal, firsts: Array,
        origins: Array,
    ) -> Runners:  # fmt: skip
        """Of `firsts` with one origin only the best is kept, lest a start replicate itself."""
        (batch,), threads, wanted = screen.batches, screen.threads, count - len({*origins})
        at_once = max(6, _LABELS_AT_ONCE // batch.sample.n_cases)
        fresh = [
            make_starts(batch, self._base, min(at_once, wanted - done), self._rng, threads)
            for done in range(0, wanted, at_once)
        ]
        runners = Runners(source, batch, np.concatenate([firsts, *fresh]), threads)
        race(runners, goal)
        if len(firsts) < 2:
            return runners
        origins = np.append(origins, origins.max() + 1 + np.arange(wanted))
        order = ranking(runners.runs)
        return Runners.merged([runners], order[np.unique(origins[order], return_index=True)[1]])

    def content(self, runners: Runners, goal: Goal) -> bool:
        """Whether these starts are enough: as many as were asked for, or two agree on the best."""
        asked = self._n_starts is not None or len(runners.paths) == 1
        return asked or at_best(runners.runs, goal.n_cells).sum() > 1


def _neutral(model: Model) -> Array:
    shares = model.structure.from_shares(np.ones(model.n_classes))
    return np.concatenate([*(block.initial() for block in model.blocks), shares])
