"""A sample of partitioned data that is small enough for memory, and yet shows all that an encoding
learns about its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.categories import MOST_CATEGORIES
from latentia.data.missing import without_codes
from latentia.data.partition_types import comparable_ids
from latentia.data.partitions import PLACE, Partitions, compute, delayed, unit_hashes

PILOT_CELLS, MOST_PILOT_ROWS, FEWEST_PILOT_UNITS = 10_000_000, 500_000, 100


def draw_pilot(partitions: Partitions, weights: Sequence[str], missing: Any) -> pd.DataFrame:
    """A random part of the units; for each value of a column that has few, a unit with it; and for
    each column that varies within some unit, such a unit.

    Those witnesses have positive `weights` and few gaps or `missing` codes where they can, so that
    they count when levels are learned.
    """
    n_rows, n_units = partitions.sizes.sum(axis=0)
    rows = min(MOST_PILOT_ROWS, PILOT_CELLS // len(partitions.source.columns))
    share = max(rows / n_rows, FEWEST_PILOT_UNITS / max(n_units, 1))
    choice = _Choice(partitions.unit, weights, missing)
    task = delayed(choice.drawn)
    drawn = compute(task(part, share, seed) for seed, part in enumerate(partitions.parts))
    filled = [part for part, _ in drawn if len(part)]  # an empty one may have other types
    frame: pd.DataFrame = pd.concat(filled, ignore_index=True)
    kept = choice.with_witnesses(frame, np.concatenate([random for _, random in drawn]))
    return frame[kept].drop(columns=PLACE, errors="ignore")


@dataclass(frozen=True)
class _Choice:
    unit: str | None
    weights: Sequence[str]
    missing: Any

    def drawn(self, frame: pd.DataFrame, share: float, seed: int) -> tuple[pd.DataFrame, Array]:
        """A partition's part of the pilot, and which of those rows were drawn at random."""
        if self.unit is None:
            random = np.random.default_rng(seed).spawn(1)[0].random(len(frame)) < share
        else:
            random = unit_hashes(frame[self.unit]) % 1_000_003 < share * 1_000_003
        kept = self.with_witnesses(frame, random)
        return frame[kept], random[kept]

    def with_witnesses(self, frame: pd.DataFrame, rows: Array) -> Array:
        """These rows and the witnesses, in whole units."""
        answers = frame.drop(columns=[self.unit, PLACE], errors="ignore")
        clean = without_codes(answers, self.missing, answers.columns.difference([*self.weights]))
        rows = rows | _of_values(answers, self._faults(clean))
        if self.unit is None or not len(frame):
            return rows
        units = pd.factorize(comparable_ids(frame[self.unit]))[0]
        for _, series in clean.items():
            changed = series.notna() & (series != series.groupby(units).transform("first"))
            rows[np.flatnonzero(changed.fillna(False))[:1]] = True
        return np.isin(units, units[rows])

    def _faults(self, frame: pd.DataFrame) -> Array:
        faults = np.zeros(len(frame), np.int32)
        for name, series in frame.items():
            faults += series.isna().to_numpy()
            if name in self.weights:
                faults[series.isin([0]).to_numpy()] += frame.shape[1]
        return faults


def _of_values(frame: pd.DataFrame, faults: Array) -> Array:
    """For each value of a column that has few, the row with it that has the fewest faults."""
    worst_first, found = np.argsort(-faults, kind="stable"), np.zeros(len(frame), bool)
    for _, series in frame.items():
        if series.iloc[: 4 * MOST_CATEGORIES].nunique() <= MOST_CATEGORIES:
            codes, values = pd.factorize(series, use_na_sentinel=False)
            best = np.empty(len(values), np.int64)
            best[codes[worst_first]] = worst_first
            found[best[: MOST_CATEGORIES + 2]] = True
    return found
