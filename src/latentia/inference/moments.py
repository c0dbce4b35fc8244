"""Grand centring and scaling use estimated means and SDs, whose own error inference must carry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from latentia.arrays import Array
from latentia.data.layout import Encoded
from latentia.data.numbers import Measure
from latentia.data.sample import Sample


@dataclass(frozen=True)
class GrandMoments:
    """Coordinates for the transform of each column: a shift in SDs, and the log of a divisor."""

    measures: Sequence[Measure]
    center: bool
    scale: bool
    sums: Array
    """Units by columns by powers 0, 1 and 2 of the unit's standardised raw values."""

    @classmethod
    def of(
        cls,
        encoded: Encoded,
        raw: dict[str, Array],
        center: bool,
        scale: bool,
        known: Mapping[str, tuple[float, float]] | None = None,
    ) -> "GrandMoments":
        """From the continuous indicators' untransformed values in each row. Where these are only
        some of the rows, `known` has each column's mean and SD in all of them."""
        measures = encoded.encoding.indicators.of_kind("continuous")
        sums = np.empty((encoded.sample.n_units, len(measures), 3))
        for i, measure in enumerate(measures):
            used = (encoded.case_of_row >= 0) & ~np.isnan(raw[measure.name])
            values, units = raw[measure.name][used], encoded.unit_of_row[used]
            if known is None:
                weights = encoded.sample.weights[units]
                mean = np.average(values, weights=weights)
                sd = np.sqrt(np.average((values - mean) ** 2, weights=weights))
            else:
                mean, sd = known[measure.name]
            values = (values - mean) / sd
            for power in range(3):
                sums[:, i, power] = np.bincount(units, values**power, len(sums))
        return cls(measures, center, scale, sums)

    @cached_property
    def _free(self) -> Array:
        return np.repeat([self.center, self.scale], len(self.measures))

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return int(self._free.sum())

    def influence(self, weights: Array) -> Array:
        """Units by coordinates, per unit of these weights."""
        counts, sums, squares = self.sums.T
        both = np.array([sums, (squares - counts) / 2]) / (counts @ weights)[:, None]
        return np.asarray(np.vstack(list(both))[self._free].T)

    def steps(self, weights: Array) -> Array:
        """The coordinates of the transform that these weights would have given."""
        counts, sums, squares = self.sums.T @ weights
        means = sums / counts
        return np.concatenate([means, np.log(squares / counts - means**2) / 2])[self._free]

    def moved(self, sample: Sample, steps: Array) -> Sample:
        """The sample under the transform at these coordinates."""
        whole, cases = np.zeros(len(self._free)), dict(sample.cases)
        whole[self._free] = steps
        for measure, shift, log in zip(self.measures, *np.split(whole, 2), strict=True):
            if shift or log:
                cases[measure.name] = (cases[measure.name] - shift * measure.sd) * np.exp(-log)
        return replace(sample, cases=cases)
