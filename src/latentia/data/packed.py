"""An encoded partition as it rests on a worker between passes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from latentia.arrays import Array
from latentia.data.sample import Sample


@dataclass(frozen=True)
class Packed:
    """A sample at rest, with each array in the smallest type that holds it exactly."""

    sample: Sample
    types: list[Any]

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """The sample made small."""
        types = list[Any]()

        def shrunk(values: Array) -> Array:
            types.append(values.dtype)
            with np.errstate(invalid="ignore", over="ignore"):
                tries = (values.astype(kind) for kind in (np.int8, np.int16, np.float32))
                return next((v for v in tries if np.array_equal(v, values, equal_nan=True)), values)

        return cls(_converted(sample, shrunk), types)

    def unpacked(self, factor: float) -> Sample:
        """The sample as it was, with its weights multiplied by `factor`."""
        types = iter(self.types)
        sample = _converted(self.sample, lambda values: values.astype(next(types), copy=False))
        return sample.with_weights(sample.weights * factor)

    def __sizeof__(self) -> int:
        """Dask reads this to decide what to spill to disk."""
        own = self.sample
        arrays = [own.weights, *own.cases.values(), *own.units.values(), *own.rows.values()]
        spans = [own.case_starts, own.row_starts, own.repeats]
        return sum(values.nbytes for values in arrays + spans if values is not None)


def _converted(sample: Sample, convert: Callable[[Array], Array]) -> Sample:
    levels: dict[str, Any] = {
        level: {name: convert(values) for name, values in getattr(sample, level).items()}
        for level in ("cases", "units", "rows")
    }
    return replace(sample, weights=convert(sample.weights), **levels)
